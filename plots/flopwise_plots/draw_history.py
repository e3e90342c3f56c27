"""Draws a history: a panel for each case, with its fitted course and its change points."""

import math

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from flopwise.base.units import si
from flopwise.base.words import one_line
from flopwise_plots import canvas
from flopwise_plots.canvas import COLOURS, GREY, HEADING, MARGIN, PANEL_TITLE, Canvas
from flopwise_plots.charts import HistoryChart, Panel
from flopwise_plots.series import Series, Shift

_COLUMNS = 2
_TICKS_WIDTH, _AXES_WIDTH, _AXES_HEIGHT, _AXIS_HEIGHT = 0.7, 4.1, 1.4, 0.4
_MOST_TICKS, _MOST_LABELS = 6, 8
_FEWEST_FITTED = 4
"""A shorter series gets a level fit, whatever its runs do."""
_SLOWER, _FASTER = COLOURS[1], COLOURS[2]
_NOTE = (
    "Dots: runs. Line: fit. Dashed: change point. Shaded: drift. Dotted: redefined. Ring: far off."
)


def draw(chart: HistoryChart) -> Canvas:
    group = chart.series
    cell_width = _TICKS_WIDTH + _AXES_WIDTH + 0.2
    cell_height = PANEL_TITLE + _AXES_HEIGHT + _AXIS_HEIGHT
    width = 2 * MARGIN + min(len(group), _COLUMNS) * cell_width
    drawn = Canvas(chart, width, cell_height * math.ceil(len(group) / _COLUMNS), [_NOTE])
    for index, series in enumerate(group):
        left = MARGIN + _TICKS_WIDTH + index % _COLUMNS * cell_width
        top = HEADING + PANEL_TITLE + index // _COLUMNS * cell_height
        change = f"{series.ratio - 1:+.1%} in all" if len(series.points) >= _FEWEST_FITTED else ""
        change = "too noisy to tell" if series.noise_hides else change
        clock = "CPU time" * (series.metric == "cpu")
        subtitle = "; ".join(filter(None, [change, clock, series.machine]))
        panel = Panel(series.name, subtitle, "s", ())
        _paint(drawn.axes(panel, (left, top, _AXES_WIDTH, _AXES_HEIGHT), _AXES_WIDTH), series)
    return drawn


def _paint(axes: Axes, series: Series) -> None:
    points = series.points
    seconds = [point.seconds for point in points]
    axes.plot(seconds, "o", ms=2.8, color=COLOURS[0], zorder=3)
    if series.newest_ratio:
        axes.plot(len(points) - 1, seconds[-1], "o", ms=7, mfc="none", color=_SLOWER)
    cuts = sorted({0, *series.redefined_at, *(step.index for step in series.change_points)})
    for start, stop in zip(cuts, [*cuts[1:], len(points)], strict=True):
        fitted = [point.fitted_seconds for point in points[start:stop]]
        axes.plot(range(start, stop), fitted, lw=1, color=GREY)
    for index in series.redefined_at:
        axes.axvline(index - 0.5, ls=":", lw=1, color=GREY)
    for step in series.change_points:
        axes.axvline(step.index - 0.5, ls="--", lw=1, color=_colour(step))
    for drift in series.drifts:
        axes.axvspan(drift.from_index, drift.index, color=_colour(drift), alpha=0.1, lw=0)
    labelled = [(s.index - 0.5, s, f"at {one_line(s.label, 12)}") for s in series.change_points]
    labelled += [((d.from_index + d.index) / 2, d, "drift") for d in series.drifts]
    for number, (x, shift, words) in enumerate(sorted(labelled, key=lambda item: item[0])):
        if len(labelled) <= _MOST_LABELS:
            axes.text(
                x,
                0.98 - 0.1 * (number % 2),
                f" {shift.size()} {words} ",
                transform=axes.get_xaxis_transform(),
                ha="right" if x > 0.7 * len(points) else "left",
                va="top",
                size=7.5,
                color=_colour(shift),
            )

    # At least a fifth of the time, so that noise does not fill the panel and pass for change.
    pad = max(0.15 * (max(seconds) - min(seconds)), 0.07 * min(seconds))
    low, high = max(0, min(seconds) - pad), max(seconds) + 2 * pad
    ticks = [float(tick) for tick in MaxNLocator(4).tick_values(low, high) if low <= tick <= high]
    canvas.set_ticks(axes.yaxis, [(tick, si(tick, "s")) for tick in ticks])
    axes.set_ylim(low, high)
    axes.yaxis.grid(visible=True)
    places = range(0, len(points), math.ceil(len(points) / _MOST_TICKS))
    canvas.set_ticks(axes.xaxis, [(place, one_line(points[place].label, 10)) for place in places])
    axes.set_xlim(-0.7, len(points) - 0.3)


def _colour(shift: Shift) -> str:
    return _SLOWER if shift.ratio > 1 else _FASTER
