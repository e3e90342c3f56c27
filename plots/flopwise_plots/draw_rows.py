"""Draws a row chart: dots on a logarithmic axis, or bars from zero."""

import math
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from flopwise_plots import canvas as parts
from flopwise_plots.canvas import GREY, HEADING, INK, MARGIN, PANEL_TITLE, Canvas, fitted
from flopwise_plots.charts import Panel, Point, RowChart
from flopwise_plots.text import one_line, percent, si

_COLUMNS = 3
_PANEL_WIDTH, _GAP, _ROW_HEIGHT, _AXIS_HEIGHT, _MAX_LABEL_WIDTH = 2.3, 0.22, 0.36, 0.5, 3.2
_TALL_ROWS = 12
"""With more rows the axis is out of sight, so the unit is given at the top as well."""
_VALUE_WIDTH = 0.7
"""Room to the right of the largest mark, for its figure."""


def draw(chart: RowChart) -> Canvas:
    # Four panels look better as two and two than as three and one.
    columns = math.ceil(len(chart.panels) / math.ceil(len(chart.panels) / _COLUMNS))
    panels = chart.panels
    if len(chart.rows) > _TALL_ROWS:
        panels = [replace(panel, subtitle=panel.subtitle or _quantity(panel)) for panel in panels]
    bands = [panels[i : i + columns] for i in range(0, len(panels), columns)]
    present = [{point.row for panel in band for point in panel.points} for band in bands]
    band_rows = [[row for row in chart.rows if row in rows] for rows in present]
    names = {
        row: (fitted(row[0], _MAX_LABEL_WIDTH, 8.5, bold=True), fitted(row[1], _MAX_LABEL_WIDTH, 7))
        for row in chart.rows
    }
    own = {p.row for p in chart.points if p.source.own and p.row[0].startswith(p.source.device)}
    label_width = max(
        max(parts.width_of(name, 8.5, bold=row in own), parts.width_of(detail, 7))
        for row, (name, detail) in names.items()
    )

    left = MARGIN + label_width + 0.1
    width = _PANEL_WIDTH * {1: 2, 2: 1.4}.get(columns, 1)
    title = PANEL_TITLE if any(panel.subtitle for panel in panels) else 0.25
    body = sum(title + len(rows) * _ROW_HEIGHT + _AXIS_HEIGHT for rows in band_rows)
    right = left + columns * (width + _GAP) - _GAP + MARGIN
    notes = parts.footnotes(chart)
    if any(point.source.shares_gpu for point in chart.points):
        notes.append("* Ranks share a GPU: not multi-GPU scaling.")
    canvas = Canvas(chart, right, body, notes)
    precisions = parts.precisions_of(chart)
    for index, precision in enumerate(reversed(precisions), start=1):
        colour, marker = parts.look(precision)
        label = one_line(precision.upper(), 5)
        canvas.key(
            canvas.width - 0.75 * index, 0.24, label, color=colour, marker=marker, lw=0, ms=5
        )

    top = HEADING + title
    for band, rows in zip(bands, band_rows, strict=True):
        height = len(rows) * _ROW_HEIGHT
        for index, row in enumerate(rows):
            name, detail = names[row]
            y = top + (index + 0.5) * _ROW_HEIGHT
            weight = "bold" if row in own else "normal"
            canvas.text(left - 0.1, y - 0.065 * bool(detail), name, ha="right", weight=weight)
            canvas.text(left - 0.1, y + 0.08, detail, ha="right", size=7, color=GREY)
        for column, panel in enumerate(band):
            x = left + column * (width + _GAP)
            axes = canvas.axes(panel, (x, top, width, height), width)
            if chart.bars:
                _linear_axis(axes, panel.unit, panel.points, width)
            else:
                alike = [p for each in chart.panels if each.unit == panel.unit for p in each.points]
                _log_axis(axes, panel.unit, alike, width)
            _stripes(axes, len(rows))
            _marks(canvas, axes, panel, rows, precisions, bars=chart.bars)
            label = fitted(_quantity(panel) + ("" if chart.bars else " (log scale)"), width, 8)
            canvas.text(x + width / 2, top + height + 0.33, label, ha="center", size=8)
        top += height + _AXIS_HEIGHT + title
    return canvas


def _is_share(unit: str) -> bool:
    return unit.startswith("share of ")


def _quantity(panel: Panel) -> str:
    return "time per iteration" if panel.unit == "s" else panel.unit


def _format(value: float, unit: str) -> str:
    return percent(value) if _is_share(unit) else si(value, "s" if unit == "s" else "")


def _log_axis(axes: Axes, unit: str, points: Sequence[Point], width: float) -> None:
    """The axis is linear in log10 of the value: matplotlib's own log scale is slower to set up."""
    high = math.log10(max(point.high for point in points))
    low = min(math.log10(min(point.low for point in points)), high - 0.7)
    per_inch = (high - low) / (width - _VALUE_WIDTH - 0.15)
    low, high = low - 0.15 * per_inch, high + _VALUE_WIDTH * per_inch
    ticks = parts.log_ticks(10**low, 10 ** (high - 0.15 * per_inch), int(width / 0.5))
    parts.set_ticks(axes.xaxis, [(math.log10(tick), _format(tick, unit)) for tick in ticks])
    axes.set_xlim(low, high)


def _linear_axis(axes: Axes, unit: str, points: Sequence[Point], width: float) -> None:
    low = min(0, *(point.low for point in points))
    high = max(1 if _is_share(unit) else 1e-9, *(point.high for point in points))
    if not any(point.low or point.high for point in points):
        high = 1
    found = MaxNLocator(int(width / 0.65), steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    ticks = [float(tick) for tick in found if low <= tick <= high]
    parts.set_ticks(axes.xaxis, [(tick, _format(tick, unit)) for tick in ticks])
    axes.set_xlim(low, low + (high - low) * width / (width - _VALUE_WIDTH))
    axes.axvline(1 if _is_share(unit) else 0, color=GREY, lw=0.8, ls=(0, (3, 2)), zorder=1)


def _boxes(corners: Sequence[tuple[float, float, float, float]]) -> list[list[tuple[float, float]]]:
    return [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, x1, y0, y1 in corners]


def _stripes(axes: Axes, rows: int) -> None:
    axes.set_ylim(rows - 0.5, -0.5)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.xaxis.grid(visible=True)
    stripes = _boxes([(*axes.get_xlim(), row - 0.5, row + 0.5) for row in range(0, rows, 2)])
    axes.add_collection(PolyCollection(stripes, fc="#f3f4f6", lw=0, zorder=0), autolim=False)


def _marks(
    canvas: Canvas,
    axes: Axes,
    panel: Panel,
    rows: Sequence[tuple[str, str]],
    precisions: Sequence[str],
    *,
    bars: bool,
) -> None:
    place = float if bars else math.log10
    beside = offset_copy(axes.transData, canvas.figure, x=5, units="points")
    pitch = 0.84 / len(precisions)
    for index, precision in enumerate(precisions):
        points = [point for point in panel.points if point.source.precision == precision]
        if not points:
            continue
        colour, marker = parts.look(precision)
        ys = [rows.index(p.row) + (index - (len(precisions) - 1) / 2) * pitch for p in points]
        pairs = list(zip(points, ys, strict=True))
        faces = ["white" if point.source.fits_in_cache else colour for point in points]
        if bars:
            boxes = _boxes([(0, p.value, y - 0.4 * pitch, y + 0.4 * pitch) for p, y in pairs])
            axes.add_collection(PolyCollection(boxes, fc=faces, ec=colour, zorder=2), autolim=False)
        else:
            xs = [place(point.value) for point in points]
            axes.scatter(xs, ys, s=22, marker=marker, facecolors=faces, edgecolors=colour, zorder=4)
        spans = [[(place(p.low), y), (place(p.high), y)] for p, y in pairs]
        whiskers = LineCollection(spans, colors=INK if bars else colour, lw=1, zorder=3)
        axes.add_collection(whiskers, autolim=False)
        for point, y in pairs:
            signs = "*" * point.source.shares_gpu + "‡" * point.differs
            figure = f"{_format(point.value, panel.unit)} {signs}".rstrip()
            # The figures keep clear of the dashed line.
            x = max(point.high, 1 if _is_share(panel.unit) else 0) if bars else place(point.high)
            axes.text(x, y, figure, transform=beside, va="center_baseline", size=7.5)
