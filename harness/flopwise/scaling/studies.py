"""An application's own timings as curves, continued by a fitted law."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from flopwise.inputs.study import Study
from flopwise.models.scaling_law import LEAST_COUNTS, ScalingLaw
from flopwise_plots.curves import Curve, CurvePoint

_USUAL_REACH = 4


def study_curves(
    studies: Sequence[Study], *, project: int | None, gpus_per_node: int | None
) -> list[Curve]:
    curves = []
    for study, name in zip(studies, _names(studies), strict=True):
        measured = _measured(study, name, gpus_per_node)
        last = measured.points[-1].count
        most = project or _USUAL_REACH * last
        if len(measured.points) < LEAST_COUNTS:
            curves.append(replace(measured, limit=f"a projection takes {LEAST_COUNTS} counts"))
        else:
            curves.append(
                _continued(study, measured, most, gpus_per_node) if most > last else measured
            )
    return curves


def _names(studies: Sequence[Study]) -> list[str]:
    """A series is named with its file where several files have it."""
    plain = [study.series or study.path.stem.replace("_", " ") for study in studies]
    files = Counter(name for name, _ in {(n, s.path) for n, s in zip(plain, studies, strict=True)})
    stems = Counter(path.stem for path in {study.path for study in studies})
    return [
        name
        if files[name] == 1
        else ", ".join(
            filter(None, [s.path.stem if stems[s.path.stem] == 1 else str(s.path), s.series])
        )
        for name, s in zip(plain, studies, strict=True)
    ]


def _total(study: Study, count: int, figure: float) -> float:
    """The work of all devices in a unit of time. In weak scaling, a step grows with them."""
    quantity = study.quantity
    rate = figure * (count if quantity.of_each else 1) if quantity.is_rate else 1 / figure
    return rate * (count if study.weak and not quantity.adds_up else 1)


def _nodes(study: Study, count: int, gpus_per_node: int | None) -> int | None:
    if count in study.nodes or study.axis == "nodes":
        return study.nodes.get(count, count)
    # Only a run on several nodes shows what a node holds.
    held = max((n // nodes for n, nodes in study.nodes.items() if nodes > 1), default=None)
    held = gpus_per_node if gpus_per_node and study.axis == "gpus" else held
    return -(-count // held) if held else None


def _point(study: Study, count: int, figures: Sequence[float], per_node: int | None) -> CurvePoint:
    """`figures` are the likely one, the least and the most."""
    quantity, start = study.quantity, min(study.figures)
    shares = count if quantity.of_each else 1
    unit = quantity.seconds and quantity.seconds / quantity.batch
    times = [unit and (unit / (f * shares) if quantity.is_rate else unit * f) for f in figures]
    fastest, slowest = reversed(times[1:]) if quantity.is_rate else times[1:]
    return CurvePoint(
        count=count,
        ideal=count / start,
        nodes=_nodes(study, count, per_node),
        seconds=times[0],
        fastest_seconds=fastest,
        slowest_seconds=slowest,
        items_per_second=times[0] and 1 / times[0],
        value=figures[0],
        value_low=figures[1],
        value_high=figures[2],
    )


def _with_speedup(study: Study, point: CurvePoint, figures: Sequence[float]) -> CurvePoint:
    start, first = next(iter(study.figures.items()))
    if point.count == start:
        return point.with_speedup(1, 1, 1)
    bases = [_total(study, start, figure) for figure in _spread(first)]
    totals = [_total(study, point.count, figure) for figure in figures]
    return point.with_speedup(
        totals[0] / bases[0], min(totals) / max(bases), max(totals) / min(bases)
    )


def _spread(runs: Sequence[float]) -> tuple[float, float, float]:
    return statistics.median(runs), min(runs), max(runs)


def _measured(study: Study, name: str, per_node: int | None) -> Curve:
    points = [
        replace(_point(study, count, _spread(runs), per_node), runs=len(runs))
        for count, runs in study.figures.items()
    ]
    return Curve(
        name=name,
        label=name,
        axis=study.axis,
        scaling="weak" if study.weak else "strong",
        source="measured",
        unit=study.quantity.work,
        file=str(study.path),
        column=study.column,
        is_rate=study.quantity.is_rate,
        points=[_with_speedup(study, p, _spread(study.figures[p.count])) for p in points],
    )


def _continued(study: Study, measured: Curve, most: int, per_node: int | None) -> Curve:
    counts = list(study.figures)
    law = ScalingLaw(counts, [1 / (point.efficiency or 1) for point in measured.points])
    last, anchors = counts[-1], _spread(study.figures[counts[-1]])
    doubled = {last * 2**power for power in range(1, (most // last).bit_length())}
    sign = 1 if study.quantity.is_rate else -1
    points = []
    for count in sorted(doubled | {most}):
        # What the column's figure is multiplied by, in perfect scaling.
        ideal = (count / last * _total(study, last, 1) / _total(study, count, 1)) ** sign
        likely, *ends = (ideal / rise**sign for rise in law.rise(count))
        figures = (anchors[0] * likely, anchors[1] * min(ends), anchors[2] * max(ends))
        points.append(_with_speedup(study, _point(study, count, figures, per_node), figures))
    return replace(measured, law=str(law), further=points)
