"""The scaling page: figures and tables for each study, each sweep and each projection."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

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
    # A figure with both kinds of curve has no tables: each kind has them under its own figure.
    own = [curve for curve in chart.curves if curve.file]
    built_in = [] if own else chart.curves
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
        proposals=[p for p in proposals if p.curve in own and own == chart.curves],
        headings=headings,
        rows=rows,
        notes=notes(built_in),
    )


def _charts(curves: Sequence[Curve], work: float) -> Iterator[ScalingChart]:
    names: list[str] = []

    def charts(
        name: str, title: str, subtitle: str, some: Sequence[Curve], beside: Sequence[Curve] = ()
    ) -> Iterator[ScalingChart]:
        for start in range(0, len(some), room := MAX_LINES - len(beside)):
            names.append(name)
            yield ScalingChart(
                name=name + f"-{names.count(name)}" * (names.count(name) > 1),
                title=title,
                subtitle=subtitle,
                curves=[*some[start : start + room], *beside],
                work=work if some[0].file else 1,
            )

    for (title, subtitle), group in by_title(curves).items():
        first = group[0]
        stem = f"{first.scaling}-{first.axis}"
        if first.file:
            yield from charts(f"own-{stem}", title, subtitle, group)
            continue
        kind = "projection" if first.projected else "scaling" if first.scales else "not-scaling"
        # A precision's name comes from a file, and must not choose a path.
        stem += f"-{first.precision if first.precision in ('fp32', 'fp64') else 'other'}"
        yield from charts(f"{kind}-{stem}", title, subtitle, group)
        alike = [
            curve
            for curve in curves
            if curve.file
            and first.scales
            and curve.scaling == first.scaling
            and first.axis == _SAME_AXIS.get(curve.axis, curve.axis)
        ]
        for start in range(0, len(alike), MAX_LINES // 2):
            own = alike[start : start + MAX_LINES // 2]
            beside = f"{title}, with your timings"
            yield from charts(
                f"beside-{kind}-{stem}", beside, f"flopwise's curves: {subtitle}", group, own
            )


def _records(curves: Sequence[Curve]) -> Sheet:
    records = []
    for curve in (part for whole in curves for part in whole.parts()):
        shared = {k: value for k, value in vars(curve).items() if k not in ("points", "further")}
        for point in curve.points:
            own = asdict(point)
            predicted = own.pop("prediction") or {}
            records.append(shared | own | {f"model_{name}": v for name, v in predicted.items()})
    return records
