"""Draws the panels of a scaling figure, side by side or each alone.

Measurements are filled marks with whiskers. Projections are hollow and dashed, in a band.
"""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from flopwise_plots.canvas import (
    COLOURS,
    GREY,
    HEADING,
    MARGIN,
    Canvas,
    Ticks,
    fitted,
    marks,
    segments,
    width_of,
)
from flopwise_plots.charts import Panel, PlateChart, ScalingChart
from flopwise_plots.curves import Curve, CurvePoint
from flopwise_plots.plate import EDGE, MM_AN_INCH, FlowedKey, KeyEntry, Plate
from flopwise_plots.scaling_panels import IDEAL, ScalingPanel, common_start, panels_of

_TICKS_WIDTH, _AXES_HEIGHT, _TOP, _AXIS_HEIGHT, _WIDTH = 0.55, 2.1, 0.4, 0.5, 10.2
_PLATE_SHAPE, _TALLEST_PLATE, _PLATE_AXIS_HEIGHT, _NAME_WIDTH = 0.6, 3.4, 0.38, 0.27
_TICK_SIZE, _TICK_GAP = 7.5, 0.08
_MARKERS = "osD^vP"


def draw(chart: ScalingChart) -> Canvas:
    curves, panels = [curve for curve in chart.curves if curve.scales], panels_of(chart)
    key = FlowedKey(_key(curves, panels[0]), _WIDTH - 2 * MARGIN)
    body = _TOP + _AXES_HEIGHT + _AXIS_HEIGHT + key.height + 0.1
    canvas = Canvas(chart, _WIDTH, body, [fitted(n, _WIDTH - 0.4, 7.5) for n in _notes(curves)])
    canvas.text(MARGIN, 0.45, fitted(chart.subtitle, _WIDTH - 0.4, 8), size=8, color=GREY)
    cell, bottom = (_WIDTH - 2 * MARGIN) / len(panels), HEADING + _TOP + _AXES_HEIGHT
    for index, panel in enumerate(panels):
        left, width = MARGIN + _TICKS_WIDTH + index * cell, cell - _TICKS_WIDTH - 0.05
        box = (left, HEADING + _TOP, width, _AXES_HEIGHT)
        axes = canvas.axes(Panel(panel.name, "", "", ()), box, width + 0.2)
        y_ticks = _fill(axes, curves, panel)
        canvas.frame(axes, _count_ticks(axes, curves, width), y_ticks)
        canvas.text(left + width / 2, bottom + 0.3, _count_name(curves), ha="center", size=8)
    key.draw(canvas, MARGIN, bottom + _AXIS_HEIGHT)
    return canvas


def draw_plate(chart: PlateChart) -> Canvas:
    curves = [curve for curve in chart.curves if curve.scales]
    panel = next(panel for panel in panels_of(chart) if panel.key == chart.panel)
    width = chart.width_mm / MM_AN_INCH
    key = FlowedKey(_key(curves, panel), width - 2 * EDGE)
    top, height = 2 * EDGE, min(_PLATE_SHAPE * max(width, 2.8), _TALLEST_PLATE)
    plate = Plate(width, top + height + _PLATE_AXIS_HEIGHT + key.height + EDGE)
    axes = plate.figure.add_axes((0, 0, 1, 1))
    y_ticks = _fill(axes, curves, panel)
    left = _NAME_WIDTH + max((width_of(label, _TICK_SIZE) for _, label in y_ticks), default=0)
    last = max(point.count for curve in curves for point in curve.all_drawn_points)
    across = width - left - width_of(str(last), _TICK_SIZE) / 2
    up = 1 - (top + height) / plate.height
    axes.set_position((left / width, up, across / width, height / plate.height))
    plate.frame(axes, _count_ticks(axes, curves, across), y_ticks)
    name = fitted(panel.name, height + top, 8)
    plate.text(EDGE + 0.05, top + height / 2, name, ha="center", rotation=90, size=8)
    plate.text(left + across / 2, top + height + 0.28, _count_name(curves), ha="center", size=8)
    key.draw(plate, EDGE, top + height + _PLATE_AXIS_HEIGHT)
    return plate


def _count_name(curves: Sequence[Curve]) -> str:
    name = curves[0].axis_name
    return name[0].upper() + name[1:]


def _look(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place], "marker": _MARKERS[place], "ms": 4}


def _key(curves: Sequence[Curve], panel: ScalingPanel) -> list[KeyEntry]:
    dashed, names_start = {"ls": "--", "mfc": "white"}, not common_start(curves)
    entries: list[KeyEntry] = [
        (
            curve.label
            + f", from {curve.drawn_points[0].count}"
            * (names_start and curve.drawn_points[0].count > 1)
            + ", projected" * curve.projected,
            _look(place) | {"lw": 1.1} | (dashed if curve.projected else {}),
        )
        for place, curve in enumerate(curves)
        if any(map(panel.span_of, curve.drawn_points))
    ]
    points = [point for curve in curves for point in curve.drawn_points]
    mark = {"color": GREY, "ls": "none", "ms": 4}
    if any(curve.further for curve in curves):
        entries.append(("Projected", {"color": GREY, "lw": 1.1} | dashed))
    if any(curve.further or curve.projected for curve in curves) and panel.key != "communication":
        entries.append(("Range", {"color": GREY, "alpha": 0.2, "lw": 6, "solid_capstyle": "butt"}))
    if any(panel.model_of(point) is not None for point in points):
        entries.append(("Model", mark | {"marker": "x"}))
    if any(point.fits_in_cache for point in points):
        entries.append(("Fits in cache", mark | {"marker": "o", "mfc": "white"}))
    return entries + [("Ideal", IDEAL)] * panel.has_ideal


def _notes(curves: Sequence[Curve]) -> list[str]:
    points = [point for curve in curves if not curve.projected for point in curve.points]
    left_out = ", ".join(dict.fromkeys(point.caveat for point in points if point.caveat))
    notes = {
        "Whiskers span the samples. For a speed-up, they span those of both timings.": any(
            point.speedup_low != point.speedup_high for point in points
        ),
        f"Not drawn: {left_out}.": bool(left_out),
    }
    return list(filter(None, ["  ".join(note for note, applies in notes.items() if applies)]))


def _fill(axes: Axes, curves: Sequence[Curve], panel: ScalingPanel) -> Ticks:
    for place, whole in enumerate(curves):
        for number, curve in enumerate(whole.parts()):
            _line(axes, curve, panel, _look(place), joint=whole.points[-1:] if number else ())
    return panel.finish(axes)


def _line(
    axes: Axes, curve: Curve, panel: ScalingPanel, look: dict[str, Any], joint: Sequence[CurvePoint]
) -> None:
    """`joint` is where a projection starts from."""
    shown = [(p, span) for p in (*joint, *curve.drawn_points) if (span := panel.span_of(p))]
    if len(shown) < 2:
        return
    colour, xs = look["color"], [math.log2(point.count) for point, _ in shown]
    values, lows, highs = zip(*(span for _, span in shown), strict=True)
    axes.plot(xs, values, color=colour, ls="--" if curve.projected else "-", lw=1.1)
    if curve.projected:
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.13, lw=0)
    else:
        whiskers = [[(x, low), (x, high)] for x, low, high in zip(xs, lows, highs, strict=True)]
        segments(axes, whiskers, color=colour, lw=0.9)
        axes.update_datalim([end for whisker in whiskers for end in whisker])
    hollow = [curve.projected or point.fits_in_cache for point, _ in shown]
    marks(axes, list(zip(xs, values, hollow, strict=True))[len(joint) :], **look)
    for x, (point, _) in zip(xs, shown, strict=True):
        if (predicted := panel.model_of(point)) is not None:
            axes.plot(x, predicted, "x", color=colour, ms=5.5, mew=1.1, zorder=5)


def _count_ticks(axes: Axes, curves: Sequence[Curve], width: float) -> Ticks:
    """At the last count, the first, and evenly in between."""
    counts = sorted({point.count for curve in curves for point in curve.all_drawn_points})
    span = math.log2(counts[-1] / counts[0])
    axes.set_xlim(math.log2(counts[0]) - 0.05 * span, math.log2(counts[-1]) + 0.05 * span)

    def has_room(one: int, other: int) -> bool:
        needed = (width_of(str(one), _TICK_SIZE) + width_of(str(other), _TICK_SIZE)) / 2
        return abs(math.log2(one / other)) * width / (1.1 * span) >= needed + _TICK_GAP

    # Every doubling, or every second or third, counted from the end.
    stride = next((n for n in range(1, 30) if has_room(counts[-1], counts[-1] >> n or 1)), 1)
    even = [n for n in counts if round(math.log2(counts[-1] / n)) % stride == 0]
    even.sort(key=lambda count: (count.bit_count() > 1, -count))
    kept: list[int] = []
    for count in (counts[-1], counts[0], *even):
        if all(has_room(count, other) for other in kept):
            kept.append(count)
    return [(math.log2(count), str(count)) for count in sorted(kept)]
