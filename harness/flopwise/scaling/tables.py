"""Curves as tables of text, and how well the model has predicted them."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise.base.groups import collected
from flopwise.base.units import percent, rounded, si
from flopwise.base.words import count, listed, one_line
from flopwise_plots.curves import Curve, CurvePoint

_LONGEST_NAME = 120


@dataclass(frozen=True, kw_only=True)
class ModelCheck:
    on: str
    """What the measured times were spread over."""
    points: int
    in_range: int
    median_error: float
    worst_error: float
    """Both without their signs."""

    @staticmethod
    def of(curves: Sequence[Curve]) -> "ModelCheck | None":
        found = [p.prediction for curve in curves for p in curve.points if p.prediction]
        if not found:
            return None
        errors = [abs(prediction.error) for prediction in found]
        checked = (curve for curve in curves if any(point.prediction for point in curve.points))
        return ModelCheck(
            on=listed(dict.fromkeys(curve.axis_name for curve in checked)),
            points=len(found),
            in_range=sum(prediction.in_range for prediction in found),
            median_error=statistics.median(errors),
            worst_error=max(errors),
        )

    def __str__(self) -> str:
        return (
            f"The model against these {count(self.points, 'time')} on {self.on}: median error "
            f"{percent(self.median_error)}, worst {percent(self.worst_error)}, "
            f"{self.in_range} within its range."
        )


def notes(group: Sequence[Curve]) -> list[str]:
    """What is to be said below the table of these curves."""
    names = collected((c.limit, one_line(c.name, _LONGEST_NAME)) for c in group if c.limit)
    limits = [one_line(f"{listed(some)}: {limit}.") for limit, some in names.items()]
    if any(point.best_depth for curve in group for point in curve.points):
        limits.append(
            "Best depth: the steps for each exchange (1 is plain), and a step's time then. Within "
            "10% is a tie. --filter depth:4 gives that depth's own curve and range."
        )
    return limits + ([str(check)] if (check := ModelCheck.of(group)) else [])


def by_title(curves: Iterable[Curve]) -> dict[tuple[str, str], list[Curve]]:
    """The curves that share a figure, by its title and subtitle."""
    curves = list(curves)
    files = collected(((c.scaling, c.axis), Path(c.file).name) for c in curves if c.file)
    groups: dict[tuple[str, str], list[Curve]] = {}
    for curve in curves:
        title = f"{curve.scaling} scaling over {curve.axis_name}"
        subtitle = f"Measured on {one_line(curve.machine, _LONGEST_NAME)}"
        if curve.file:
            subtitle = one_line(f"From {listed(dict.fromkeys(files[curve.scaling, curve.axis]))}")
        elif curve.projected:
            title = f"projection: {title}"
            device = one_line(curve.device, _LONGEST_NAME)
            subtitle = f"Not measured. From one {device}; {curve.cluster}"
        elif not curve.scales:
            over = "GPU ranks" if curve.axis == "gpus" else curve.axis_name
            title = f"times without a speed-up: {curve.scaling} cases on several {over}"
        title += f", {one_line(curve.precision.upper(), 8)}" * (not curve.file)
        groups.setdefault((title[0].upper() + title[1:], subtitle), []).append(curve)
    return groups


def cells(group: Sequence[Curve], *, brief: bool = False) -> tuple[list[str], list[list[str]]]:
    """Headings and rows, without empty columns. `brief` thins a long projection out."""
    projected = group[0].projected
    headings = ["Case", "N", "Time", "ns/day", "Speed-up", "Range", "Effic.", "Comm.", "Memory"]
    headings += ["Best depth", "Model", "Error", "Note"]
    if projected:
        headings[2] = "Projected time"
    rows = []
    for curve in group:
        points = list(curve.points)
        if brief and projected and len(points) > 6:
            points = [*points[:-1:2], points[-1]]
        names = [one_line(curve.name, _LONGEST_NAME), *[""] * (len(points) - 1)]
        rows += [[name, *_cells(point)] for name, point in zip(names, points, strict=True)]
    used = [i for i in range(len(headings)) if any(row[i] for row in rows)]
    return [headings[i] for i in used], [[row[i] for i in used] for row in rows]


def _cells(point: CurvePoint) -> list[str]:
    def ratio(value: float | None) -> str:
        return "" if value is None else f"{value:.2f}" if value < 99.5 else f"{value:.0f}"

    def share(value: float | None) -> str:
        return "" if value is None else percent(value)

    spread = point.speedup_low != point.speedup_high
    predicted, deep = point.prediction, point.best_depth_seconds
    return [
        str(point.count),
        si(point.seconds, "s") if point.seconds else "",
        rounded(point.ns_per_day, 3) if point.ns_per_day else "",
        ratio(point.speedup),
        f"{ratio(point.speedup_low)}–{ratio(point.speedup_high)}" * spread,
        share(point.efficiency),
        share(point.communication_share),
        si(point.memory_bytes, "B") if point.memory_bytes else "",
        f"{point.best_depth}: {si(deep, 's')}" if deep else "",
        si(predicted.seconds, "s") if predicted else "",
        f"{predicted.error:+.0%}" if predicted else "",
        point.caveat or "in cache" * point.fits_in_cache,
    ]
