"""Measured speed-up, with the model's prediction beside it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flopwise.models.kernels import model_of
from flopwise.models.load import TooManyRanksError
from flopwise.models.ranks import predict
from flopwise.results.comparable import comparable
from flopwise.results.fields import EXPOSED_SECONDS, TRANSPORT
from flopwise.results.measurement import Measurement, Rows
from flopwise.running.sweep_request import Axis, Choice
from flopwise.scaling.labels import label_of
from flopwise.scaling.timings import (
    ceiling_beside,
    curve_name,
    family_of,
    measured_fabric,
    sizes_of,
)
from flopwise_plots.curves import Curve, CurvePoint, Prediction


def can_model(row: Measurement) -> bool:
    known = model_of(row)
    covered = {"scaling", "transport", *known.modelled_options}
    return not known.knows_traffic or covered.issuperset(row.other_options)


def measured_curves(timings: Rows, choice: Choice) -> list[Curve]:
    """Of rows that were measured twice, the later counts."""
    baselines = {t.baseline for t in timings}
    families: dict[tuple[str, ...], dict[tuple[str, int, int], Measurement]] = defaultdict(dict)
    for row in timings:
        is_baseline = row.case in baselines or row.options.get("exchange") == "none"
        if choice.holds(row.case) and not row.supporting and not is_baseline:
            families[family_of(row)][row.case, _threads(row), row.nodes] = row
    curves = []
    for family in families.values():
        members = list(family.values())
        curves += [*_over_threads(members), *_over_ranks(members, timings)]
    order = list(Axis)
    return sorted(curves, key=lambda c: (c.machine, order.index(Axis(c.axis)), c.scaling, c.name))


def _threads(row: Measurement) -> int:
    return row.threads if row.backend == "cpu" else 0


def _over_threads(family: Rows) -> Iterator[Curve]:
    alone = [t for t in family if t.ranks == 1 and t.backend == "cpu"]
    # A weak case's work grows with the ranks. It grows with the threads only if it says so.
    weak = any(row.shares != "1" for row in alone)
    steps = {t.threads: t for t in alone if not weak or t.shares == str(t.threads)}
    if len(steps) > 1:
        base = steps[min(steps)]
        points = [
            _point(steps[n], base, n, n / min(steps), _caveat(steps[n], base))
            for n in sorted(steps)
        ]
        yield _curve(base, base, Axis.THREADS, points, weak=weak)


def _over_ranks(family: Rows, timings: Rows) -> Iterator[Curve]:
    bases = {_threads(t): t for t in family if t.ranks == 1 and t.shares == "1"}
    groups: dict[tuple[str, int], list[Measurement]] = defaultdict(list)
    for row in sorted(family, key=lambda row: row.ranks):
        if bases and row.ranks > 1 and row.shares == "1":
            threads = _threads(row) if _threads(row) in bases else max(bases)
            groups[curve_name(row), threads].append(row)
    for (_, threads), group in groups.items():
        base = bases[threads]
        points = [_point(base, base, 1, 1, _caveat(base, base))]
        for row in group:
            ranks, caveat = row.ranks, _caveat(row, base)
            if not caveat and _threads(row) != _threads(base):
                same = ranks * _threads(row) == _threads(base)
                caveat = "ranks divide the same cores" if same else "other threads per rank"
            point = _point(row, base, ranks, ranks, caveat)
            share, prediction = _communication(row), _prediction(row, base, timings)
            points.append(replace(point, communication_share=share, prediction=prediction))
        axis = Axis.RANKS if base.backend == "cpu" else Axis.GPUS
        yield _curve(group[0], base, axis, points, weak=base.scaling == "weak")


def _curve(
    row: Measurement, base: Measurement, axis: Axis, points: Sequence[CurvePoint], *, weak: bool
) -> Curve:
    if all(point.speedup is None for point in points[1:]):
        points = [points[0].with_speedup(None, None, None), *points[1:]]
    return Curve(
        name=curve_name(row),
        label=label_of(replace(row, size=base.size)),
        kernel=row.kernel,
        precision=row.precision,
        machine=row.machine,
        device=row.device,
        axis=axis.value,
        scaling="weak" if weak else "strong",
        source="measured",
        unit=row.unit,
        points=points,
    )


def _caveat(row: Measurement, base: Measurement) -> str:
    if not comparable(row, base):
        return "another definition or revision"
    return row.crowding or base.crowding


def _point(
    row: Measurement, base: Measurement, count: int, ideal: float, caveat: str
) -> CurvePoint:
    point = CurvePoint(
        count=count,
        ideal=ideal,
        case=row.case,
        threads=row.threads,
        nodes=row.nodes,
        seconds=row.seconds,
        fastest_seconds=row.items / row.high,
        slowest_seconds=row.items / row.low,
        items_per_second=row.items_per_second,
        ns_per_day=row.ns_per_day or None,
        fits_in_cache=row.fits_in_cache and row.ceiling == "triad",
        caveat=caveat,
    )
    if caveat:
        return point
    if row is base:
        return point.with_speedup(1, 1, 1)
    return point.with_speedup(
        row.items_per_second / base.items_per_second, row.low / base.high, row.high / base.low
    )


def _communication(row: Measurement) -> float | None:
    if "communication" in row.stages:
        return row.communication_share
    if EXPOSED_SECONDS in row:
        return 0.0 if row.within_noise else max(row[EXPOSED_SECONDS] / row.seconds, 0.0)
    return 0.0 if model_of(row).knows_traffic and not row[TRANSPORT] else None


def _slowdown(row: Measurement, base: Measurement, timings: Rows) -> float:
    """Of each rank's computing. Busy cores take bandwidth and arithmetic units from each other."""
    if row.backend != "cpu":
        return row.ranks / (row.gpus or 1)
    streams = row.ceiling == "triad" and not row.fits_in_cache
    ceiling = "triad" if streams else "fma"
    alone, together = (ceiling_beside(each, timings, ceiling) for each in (base, row))
    if not (alone and together and (streams or row.ranks * row.threads > base.threads)):
        return base.threads / row.threads
    # Two virtual cores may share a real one. Ranks that exchange messages all wait for those two.
    reached = together.low if row[TRANSPORT] and not streams else together.items_per_second
    return alone.items_per_second / (reached / row.ranks)


def _prediction(row: Measurement, base: Measurement, timings: Rows) -> Prediction | None:
    """From the one-rank row, the links and the ceilings: never from `row`'s own time."""
    fabric = measured_fabric(row, timings)
    # Ranks that take turns on a core or a card wait for time slices, which the model knows not.
    take_turns = row.crowding and not (row.shares_gpu and row.mps)
    if fabric is None or take_turns or not comparable(row, base) or not can_model(row):
        return None
    try:
        step = predict(
            base,
            row.ranks,
            fabric,
            sizes=sizes_of(base, timings),
            options=row.options,
            slowdown=_slowdown(row, base, timings),
        )
    except TooManyRanksError:
        return None
    return Prediction(
        seconds=step.seconds,
        fastest_seconds=step.fastest_seconds,
        slowest_seconds=step.slowest_seconds,
        communication_share=step.communication_share,
        error=step.seconds / row.seconds - 1,
        in_range=step.fastest_seconds <= row.seconds <= step.slowest_seconds,
    )
