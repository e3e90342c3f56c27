"""The scaling page: figures and tables for each study, each sweep and each projection."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from flopwise.base.groups import grouped
from flopwise.base.sheets import Sheet
from flopwise.scaling.proposal import Proposal
from flopwise.scaling.tables import by_title, cells, notes
from flopwise_plots.charts import MAX_LINES, PlateChart, ScalingChart
from flopwise_plots.curves import Curve
from flopwise_plots.pages import write_page
from flopwise_plots.scaling_panels import panels_of

_SAME_AXIS = {"cores": "threads"}


@dataclass(frozen=True, kw_only=True)
class _ScalingSection:
    chart: ScalingChart
    plates: Sequence[PlateChart]
    proposals: Sequence[Proposal]
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]


def write_scaling(
    curves: Sequence[Curve],
    proposals: Sequence[Proposal],
    remarks: Sequence[str],
    out_dir: Path,
    width_mm: float,
) -> Path:
    work = proposals[0].work if proposals else 1
    sections = [_section(chart, proposals, width_mm) for chart in _charts(curves, work)]
    # Tables of rows that are not scaling would push every figure out of sight.
    sections.sort(key=lambda section: not section.plates)
    sheets = {section.chart.name: _records(section.chart.curves) for section in sections}
    if proposals:
        sheets["proposal"] = [record for proposal in proposals for record in proposal.records()]
    figures = [figure for s in sections if s.plates for figure in (s.chart, *s.plates)]
    return write_page(
        "scale", out_dir, figures, sheets, remarks=remarks, sections=sections, width_mm=width_mm
    )


def _section(chart: ScalingChart, proposals: Sequence[Proposal], width: float) -> _ScalingSection:
    built_in = [curve for curve in chart.curves if not curve.file]
    headings, rows = cells(built_in) if built_in else ([], [])
    panels = panels_of(chart) if any(curve.scales for curve in chart.curves) else []
    return _ScalingSection(
        chart=chart,
        plates=[
            PlateChart(
                name=f"{chart.name}-{panel.key}",
                title=panel.name,
                subtitle="",
                curves=chart.curves,
                work=chart.work,
                panel=panel.key,
                width_mm=width,
            )
            for panel in panels
        ],
        proposals=[] if built_in else [p for p in proposals if p.curve in chart.curves],
        headings=headings,
        rows=rows,
        notes=notes(built_in),
    )


def _charts(curves: Sequence[Curve], work: float) -> Iterator[ScalingChart]:
    names: list[str] = []
    own = [curve for curve in curves if curve.file]
    for (title, subtitle), group in by_title(curves).items():
        first = group[0]
        kind = "projection" if first.projected else "scaling" if first.scales else "not-scaling"
        # A precision's name comes from a file, and must not choose a path.
        precision = first.precision if first.precision in ("fp32", "fp64") else "other"
        stem = f"{first.scaling}-{first.axis}"
        beside = _lines([] if first.file or kind == "not-scaling" else _alike(own, first))
        beside = beside[: MAX_LINES // 2]
        lines, room = _lines(group), MAX_LINES - len(beside)
        for start in range(0, len(lines), room):
            names.append(f"own-{stem}" if first.file else f"{kind}-{stem}-{precision}")
            number = names.count(names[-1])
            chart = ScalingChart(
                name=names[-1] + f"-{number}" * (number > 1),
                title=title,
                subtitle=subtitle + ". Your own timings are beside it" * bool(beside),
                curves=[curve for line in lines[start : start + room] + beside for curve in line],
            )
            yield replace(chart, work=work) if first.file else chart


def _alike(own: Sequence[Curve], other: Curve) -> list[Curve]:
    kind = other.scaling, other.axis
    return [
        curve for curve in own if (curve.scaling, _SAME_AXIS.get(curve.axis, curve.axis)) == kind
    ]


def _lines(curves: Sequence[Curve]) -> list[list[Curve]]:
    """A study and its projection are one line."""
    return list(grouped(curves, lambda curve: curve.name if curve.file else id(curve)).values())


def _records(curves: Sequence[Curve]) -> Sheet:
    records = []
    for curve in curves:
        shared = {name: value for name, value in vars(curve).items() if name != "points"}
        for point in curve.points:
            own = asdict(point)
            predicted = own.pop("prediction") or {}
            records.append(shared | own | {f"model_{name}": v for name, v in predicted.items()})
    return records
