"""What a figure shows, apart from how it is drawn. A figure and its CSV come from one chart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from flopwise_plots.tables import Measurement


@dataclass(frozen=True)
class Point:
    source: Measurement
    value: float
    low: float
    high: float
    differs: bool
    """Whether another machine ran this case with another definition or revision."""
    row: tuple[str, str] = ("", "")
    """In a row chart: the row's name, and a second, smaller line."""
    line: str = ""
    x: float = 0.0
    """In a line chart: the line's name, and the place along it."""


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    unit: str
    points: Sequence[Point]
    x_ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True, kw_only=True)
class Chart:
    name: str
    title: str
    caption: str
    panels: Sequence[Panel]

    @property
    def points(self) -> list[Point]:
        return [point for panel in self.panels for point in panel.points]


@dataclass(frozen=True, kw_only=True)
class RowChart(Chart):
    """Named rows down the side, shared by the panels, with a mark for each precision."""

    rows: Sequence[tuple[str, str]]
    bars: bool = False
    """Bars from zero, each panel to its own scale, in place of dots on a shared log scale."""


@dataclass(frozen=True, kw_only=True)
class LineChart(Chart):
    """Lines on logarithmic axes."""

    x_label: str


@dataclass(frozen=True, kw_only=True)
class PaintedChart(Chart):
    """One panel of something other than timings, which brings its own drawing and its own table."""

    paint: Callable[[Axes], None]
    records: Sequence[Mapping[str, object]]


SHARE = "share of the ceiling"
"""Fractions in this unit, and in any other "share of" something, are shown as percentages."""
MAX_LINES = 6
"""Named lines in one panel: as many as there are colours that everyone can tell apart."""
