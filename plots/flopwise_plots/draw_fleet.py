"""Draws a fleet: a strip for each kernel, with a dot for each GPU."""

from matplotlib.ticker import MaxNLocator

from flopwise_plots import canvas, side
from flopwise_plots.canvas import COLOURS, HEADING, MARGIN, Canvas
from flopwise_plots.charts import FleetChart, Panel

_NAMES_WIDTH, _AXES_WIDTH, _STRIP_HEIGHT = 1.7, 6.0, 0.42
_MOST_NAMED = 3
_GOLDEN = 0.618
"""Spreads the dots evenly over a strip's height."""


def draw(chart: FleetChart) -> Canvas:
    height, left = _STRIP_HEIGHT * len(chart.strips), MARGIN + _NAMES_WIDTH
    note = "A dot for each GPU. Those that are slow beyond the others' scatter are orange."
    drawn = Canvas(chart, left + _AXES_WIDTH + MARGIN, height + side.AXIS_HEIGHT, [note])
    axes = drawn.axes(Panel("", "", "", ()), (left, HEADING, _AXES_WIDTH, height), _AXES_WIDTH)
    values = [value for strip in chart.strips.values() for value, _ in strip]
    low, high = min(-0.02, *values), max(0.04, *values)
    low, high = low - 0.03 * (high - low), high + 0.25 * (high - low)
    axes.set_xlim(low, high)
    ticks = (float(tick) for tick in MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
    side.frame(
        drawn, axes, len(chart.strips), [(t, f"{t:+.0%}") for t in ticks if low <= t <= high]
    )
    side.dashed(axes, 0)
    for row, (kernel, strip) in enumerate(chart.strips.items()):
        name = canvas.fitted(kernel, _NAMES_WIDTH - 0.1, 8.5)
        drawn.text(left - 0.1, drawn.inches(axes, 0, row)[1], name, ha="right")
        fine = (value for value, node in strip if not node)
        places = (
            (value, row + 0.6 * (n * _GOLDEN % 1 - 0.5), False) for n, value in enumerate(fine)
        )
        canvas.marks(axes, places, color=COLOURS[0], marker="o", ms=3, mew=0, alpha=0.6)
        slow = sorted((pair for pair in strip if pair[1]), reverse=True)
        for number, (value, node) in enumerate(slow):
            y = row + (0, -0.3, 0.3)[number % _MOST_NAMED]
            canvas.marks(axes, [(value, y, False)], color=COLOURS[1], marker="o", ms=5)
            x, top = drawn.inches(axes, value, y)
            drawn.text(
                x + 0.08, top, canvas.fitted(node, 1.1, 7.5) * (number < _MOST_NAMED), size=7.5
            )
    label = "time beyond the median of the other GPUs"
    drawn.text(left + _AXES_WIDTH / 2, HEADING + height + 0.33, label, ha="center", size=8)
    return drawn
