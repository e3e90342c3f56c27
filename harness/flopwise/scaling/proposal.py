"""What a proposal for computing time asks of a study: times, hours, and how far it scales."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from flopwise.base.errors import InputError
from flopwise.base.sheets import Sheet
from flopwise.base.units import format_duration, rounded
from flopwise.base.words import count, listed, one_line
from flopwise_plots.curves import UNIT_NAMES, Curve, CurvePoint

_USUAL_EFFICIENCY = 70


@dataclass(frozen=True, kw_only=True)
class ProposalTerms:
    """The fields are named as the options are. None leaves the choice to flopwise."""

    work: float | None = None
    efficiency: float | None = None
    """In percent."""
    gpus_per_node: int | None = None


@dataclass(frozen=True, kw_only=True)
class ProposalRow:
    count: int
    source: str
    seconds_to_solution: float | None
    speedup: float | None
    efficiency: float | None
    efficiency_low: float | None
    efficiency_high: float | None
    hours: float | None
    """Of what the study counts: GPU-hours for GPUs."""
    hours_low: float | None
    hours_high: float | None
    node_hours: float | None
    gpu_hours: float | None


class Proposal:
    def __init__(self, curve: Curve, terms: ProposalTerms) -> None:
        self.curve, self.work = curve, terms.work or 1
        self._kept = (terms.efficiency or _USUAL_EFFICIENCY) / 100
        self._gpus_each = {"gpus": 1, "nodes": terms.gpus_per_node}.get(curve.axis)
        self.rows = [self._row(p, part.source) for part in curve.parts() for p in part.points]
        self.largest_measured = self._largest(curve.points, lambda point: point.efficiency) or 0
        self.largest_projected = self._largest(curve.further, lambda point: point.efficiency)
        """None unless a projected count keeps the efficiency."""

    def _row(self, point: CurvePoint, source: str) -> ProposalRow:
        def hours(seconds: float | None, devices: int | None) -> float | None:
            return seconds and devices and seconds * self.work * devices / 3600

        return ProposalRow(
            count=point.count,
            source=source,
            seconds_to_solution=point.seconds and point.seconds * self.work,
            speedup=point.speedup,
            efficiency=point.efficiency,
            efficiency_low=point.efficiency_low,
            efficiency_high=point.efficiency_high,
            hours=hours(point.seconds, point.count),
            hours_low=hours(point.fastest_seconds, point.count),
            hours_high=hours(point.slowest_seconds, point.count),
            node_hours=hours(point.seconds, point.nodes),
            gpu_hours=hours(point.seconds, self._gpus_each and self._gpus_each * point.count),
        )

    def _largest(
        self, points: Sequence[CurvePoint], efficiency: Callable[[CurvePoint], float | None]
    ) -> int | None:
        keeping = (p.count for p in points if (efficiency(p) or 0) >= self._kept - 1e-9)
        return max(keeping, default=None)

    def document(self) -> dict[str, object]:
        return self._names() | {
            "work": self.work,
            "unit": self.curve.unit,
            "kept_efficiency": self._kept,
            "largest_measured_count": self.largest_measured,
            "largest_projected_count": self.largest_projected,
            "kept_to_the_end": self.rows[-1].count
            in (self.largest_measured, self.largest_projected),
            "rows": list(map(asdict, self.rows)),
        }

    def _names(self) -> dict[str, object]:
        return {"label": self.curve.label, "scaling": self.curve.scaling, "axis": self.curve.axis}

    def records(self) -> Sheet:
        def short(value: object) -> object:
            return float(f"{value:.4g}") if isinstance(value, float) else value

        return [self._names() | {k: short(v) for k, v in vars(row).items()} for row in self.rows]

    @property
    def title(self) -> str:
        curve = self.curve
        return f"{one_line(curve.label, 120)}: {curve.scaling} scaling over {curve.axis_name}"

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows, without empty columns."""
        curve, noun = self.curve, UNIT_NAMES[self.curve.axis]
        noun = noun[0].upper() + noun[1:]
        headings = [f"{noun}s", one_line(curve.column, 24), "Time to solution", "Speed-up"]
        headings += ["Efficiency", f"{noun}-hours", "Node-hours", "GPU-hours", "Source"]
        rows = [
            [
                f"{row.count:,}",
                _ranged(point.value if curve.shows_values else None, _three),
                _ranged(row.seconds_to_solution, format_duration),
                _ranged(row.speedup, _three),
                _ranged(row.efficiency, "{:.0%}".format, row.efficiency_low, row.efficiency_high),
                _ranged(row.hours, _three, row.hours_low, row.hours_high),
                _ranged(row.node_hours if curve.axis != "nodes" else None, _three),
                _ranged(row.gpu_hours if curve.axis != "gpus" else None, _three),
                count(point.runs, "run") if point.runs and point.runs > 1 else row.source,
            ]
            for row, point in zip(self.rows, curve.all_drawn_points, strict=True)
        ]
        used = [i for i in range(len(headings)) if any(row[i] for row in rows)]
        return [headings[i] for i in used], [[row[i] for i in used] for row in rows]

    def sentences(self) -> list[str]:
        said = [self._reach(), self._basis()]
        if self.curve.law:
            said.append(f"Projected rows are not measured. They follow the fit {self.curve.law}.")
        if self.curve.limit:
            said.append(f"{self.curve.limit.capitalize()}.")
        return list(map(one_line, said))

    def _reach(self) -> str:
        largest = count(self.largest_measured, UNIT_NAMES[self.curve.axis])
        text = f"Largest count that keeps {self._kept * 100:g}% efficiency: {largest}, measured."
        if not (likely := self.largest_projected):
            return text
        least = self._largest(self.curve.further, lambda point: point.efficiency_low)
        text += f" Projected: {likely}{' or more' * (likely == self.rows[-1].count)}"
        worst = f", and {least or self.largest_measured} at the slow end of the range"
        return f"{text}{worst * (least != likely)}."

    def _basis(self) -> str:
        curve, first = self.curve, self.rows[0]
        text = f"Efficiency is relative to {count(first.count, UNIT_NAMES[curve.axis])}. "
        text += f"{curve.column!r} is read as a {'throughput' if curve.is_rate else 'time'}"
        if first.hours is None:
            return f"{text}. For hours, give it a unit, as in `time (s)` or `steps/s`."
        if self.work == 1:
            return f"{text}, and the job as 1 × {curve.unit or 'run'}: --work sets its length."
        return f"{text}, and the job as {self.work:,.10g} × {curve.unit or 'run'}."


def _three(value: float) -> str:
    return rounded(value, 3)


def _ranged(value: float | None, show: Callable[[float], str], *ends: float | None) -> str:
    texts = [show(end) for end in ends if end is not None]
    spread = f" ({'–'.join(texts).replace('%–', '–')})" * (len(set(texts)) > 1)
    return "" if value is None else show(value) + spread


def proposals(curves: Sequence[Curve], terms: ProposalTerms) -> list[Proposal]:
    own = [curve for curve in curves if curve.file]
    units = {(c.unit or "run").casefold().removesuffix("s"): repr(c.column) for c in own}
    if terms.work and len(units) > 1:
        raise InputError(f"--work cannot be in the units of {listed(units.values())} at once")
    return [Proposal(curve, terms) for curve in own]
