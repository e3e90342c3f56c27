"""What a proposal for computing time asks of a study: times, hours, and how far it scales."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from flopwise.base.sheets import Sheet
from flopwise.base.units import format_duration, rounded
from flopwise.base.words import count, one_line
from flopwise_plots.curves import UNIT_NAMES, Curve, CurvePoint

USUAL_EFFICIENCY = 0.7


@dataclass(frozen=True, kw_only=True)
class ProposalRow:
    count: int
    source: str
    runs: int | None
    value: float | None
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

    @staticmethod
    def of(point: CurvePoint, source: str, work: float) -> "ProposalRow":
        def hours(seconds: float | None, devices: int | None) -> float | None:
            return seconds and devices and seconds * work * devices / 3600

        return ProposalRow(
            count=point.count,
            source=source,
            runs=point.runs,
            value=point.value,
            seconds_to_solution=point.seconds and point.seconds * work,
            speedup=point.speedup,
            efficiency=point.efficiency,
            efficiency_low=point.efficiency_low,
            efficiency_high=point.efficiency_high,
            hours=hours(point.seconds, point.count),
            hours_low=hours(point.fastest_seconds, point.count),
            hours_high=hours(point.slowest_seconds, point.count),
            node_hours=hours(point.seconds, point.nodes),
        )


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """For one measured curve and its projection."""

    curve: Curve
    law: str
    work: float
    efficiency: float
    rows: Sequence[ProposalRow]

    def largest(self, source: str, end: str = "") -> int | None:
        """The largest count that keeps the efficiency. `end` is that of a projection's range."""
        keeping = [
            row.count
            for row in self.rows
            if source in (row.source, "projected")
            and getattr(row, f"efficiency{end * (row.source == 'projected')}")
            >= self.efficiency - 1e-9
        ]
        return max(keeping) if source == "measured" or self.law else None

    def facts(self) -> dict[str, object]:
        shared = ("name", "label", "scaling", "axis", "file", "column", "unit")
        return {name: getattr(self.curve, name) for name in shared} | {
            "work": self.work,
            "kept_efficiency": self.efficiency,
            "largest_measured_count": self.largest("measured"),
            "largest_projected_count": self.largest("projected"),
            "law": self.law,
        }

    def records(self) -> Sheet:
        return [self.facts() | asdict(row) for row in self.rows]

    @property
    def title(self) -> str:
        curve = self.curve
        return f"{one_line(curve.label, 120)}: {curve.scaling} scaling over {curve.axis_name}"

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows, without empty columns."""
        curve, noun = self.curve, UNIT_NAMES[self.curve.axis]
        noun = noun[0].upper() + noun[1:]
        headings = [f"{noun}s", one_line(curve.column, 24), "Time to solution", "Speed-up"]
        headings += ["Efficiency", f"{noun}-hours", "Node-hours", "Source"]
        rows = [
            [
                f"{row.count:,}",
                _ranged(row.value if curve.shows_values else None, _three),
                _ranged(row.seconds_to_solution, format_duration),
                _ranged(row.speedup, _three),
                _ranged(row.efficiency, "{:.0%}".format, row.efficiency_low, row.efficiency_high),
                _ranged(row.hours, _three, row.hours_low, row.hours_high),
                _ranged(row.node_hours if curve.axis != "nodes" else None, _three),
                count(row.runs, "run") if row.runs and row.runs > 1 else row.source,
            ]
            for row in self.rows
        ]
        used = [i for i in range(len(headings)) if any(row[i] for row in rows)]
        return [headings[i] for i in used], [[row[i] for i in used] for row in rows]

    def sentences(self) -> list[str]:
        said = [self._reach(), self._basis()]
        if self.law:
            said.append(f"Projected rows are not measured. They follow the fit {self.law}.")
        return [
            one_line(s)
            for s in said + [f"{self.curve.limit.capitalize()}."] * bool(self.curve.limit)
        ]

    def _reach(self) -> str:
        noun, measured = UNIT_NAMES[self.curve.axis], self.largest("measured") or 0
        text = f"Largest count that keeps {self.efficiency:.0%} efficiency: "
        text += f"{count(measured, noun)}, measured."
        if self.law and measured == self.curve.points[-1].count:
            likely, low, high = (self.largest("projected", e) for e in ("", "_low", "_high"))
            last = self.rows[-1].count
            words = [f"{n}{' or more' * (n == last)}" for n in (likely, low, high)]
            text += f" Projected: {words[0]}" + f" (range {words[1]} to {words[2]})" * (low != high)
            text += "."
        return text

    def _basis(self) -> str:
        curve, first = self.curve, self.rows[0]
        text = f"Efficiency is relative to {count(first.count, UNIT_NAMES[curve.axis])}. "
        if first.hours is None:
            return text + f"For hours, give {curve.column!r} a unit, as in `time (s)` or `steps/s`."
        unit = curve.unit or "run"
        plural = "s" * (self.work != 1 and unit.isalpha() and len(unit) > 2 and unit[-1] != "s")
        text += f"Times and hours are for {self.work:,.10g} {unit}{plural}"
        return text + (": --work sets the job's length." if self.work == 1 else ".")


def _three(value: float) -> str:
    return rounded(value, 3)


def _ranged(value: float | None, show: Callable[[float], str], *ends: float | None) -> str:
    texts = [show(end) for end in ends if end is not None]
    spread = f" ({'–'.join(texts).replace('%–', '–')})" * (len(set(texts)) > 1)
    return "" if value is None else show(value) + spread


def proposals(curves: Sequence[Curve], work: float, efficiency: float) -> list[Proposal]:
    continued = {(c.name, c.scaling, c.axis): c for c in curves if c.law}
    found = []
    for curve in (curve for curve in curves if curve.file and not curve.law):
        parts = [curve, *filter(None, [continued.get((curve.name, curve.scaling, curve.axis))])]
        rows = [ProposalRow.of(point, part.source, work) for part in parts for point in part.points]
        found.append(
            Proposal(curve=curve, law=parts[-1].law, work=work, efficiency=efficiency, rows=rows)
        )
    return found
