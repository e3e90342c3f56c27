"""What a figure shows, apart from how it is drawn. Importing this loads no matplotlib."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from flopwise.base.sheets import Sheet
from flopwise.base.units import percent, si
from flopwise_plots.curves import Curve
from flopwise_plots.series import Series


class Source(Protocol):
    """What a drawing shows of the timing behind a mark."""

    @property
    def precision(self) -> str: ...
    @property
    def seconds(self) -> float: ...
    @property
    def runs(self) -> int: ...
    @property
    def fits_in_cache(self) -> bool: ...
    @property
    def shares_gpu(self) -> bool: ...
    @property
    def projected(self) -> bool: ...


@dataclass(frozen=True)
class Mark:
    source: Source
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
    projected: bool = False
    """Whether any figure that it rests on is projected."""
    published: bool = False
    """Whether it is another program's figure, drawn beside the mark of its row."""
    bound: str = ""
    """`>` or `≤`, where the value is only a limit."""
    within_noise: bool = False
    """Whether the value is a difference too small to tell, and stands for none."""


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    unit: str
    points: Sequence[Mark]
    x_ticks: Sequence[tuple[float, str]] = ()
    x_label: str = ""
    """In place of the chart's."""
    show: Callable[[float], str] | None = None
    """Writes a value, where an SI prefix would not suit."""
    reference: float | None = None
    """The value at which a dashed line is drawn."""

    @property
    def is_share(self) -> bool:
        return self.unit.startswith("share of ")

    def text(self, value: float) -> str:
        if self.show:
            return self.show(value)
        if self.unit == "ns/day":
            return f"{float(f'{value:.3g}'):,g}"
        return percent(value) if self.is_share else si(value, "s" if self.unit == "s" else "")


@dataclass(frozen=True, kw_only=True)
class Chart:
    name: str
    title: str
    caption: str = ""
    panels: Sequence[Panel] = ()
    spread: str = "Whiskers span the samples."
    notes: Sequence[str] = ()
    """Lines below the figure, for what it has to say when it stands alone."""
    records: Sheet = ()
    """The lines of its CSV, where it has no marks to give them."""

    @property
    def points(self) -> list[Mark]:
        return [point for panel in self.panels for point in panel.points]


@dataclass(frozen=True, kw_only=True)
class RowChart(Chart):
    """Named rows down the side, shared by the panels, with a mark for each precision."""

    rows: Sequence[tuple[str, str]]
    bars: bool = False
    """Bars from zero, each panel to its own scale, in place of dots on a shared log scale."""
    keyed: bool = True
    """Whether a mark's look stands for its precision."""


@dataclass(frozen=True, kw_only=True)
class StackChart(Chart):
    """Named rows down the side, each a bar of parts. A point's `line` names its part."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class RoofChart(Chart):
    """Rooflines. A point's `line` names a kernel or one of `ROOFS`, and `x` is flops per byte."""


@dataclass(frozen=True, kw_only=True)
class LineChart(Chart):
    """Lines on logarithmic axes."""

    x_label: str


@dataclass(frozen=True)
class Histogram:
    precision: str
    label: str
    bin_width: float
    counts: Sequence[float]


@dataclass(frozen=True, kw_only=True)
class GainChart(Chart):
    histograms: Sequence[Histogram]


Polyline = Sequence[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class TrackChart(Chart):
    """Electrons' tracks in a cut through a foil, in µm."""

    tracks: Sequence[Polyline]
    kapton: Sequence[Polyline]
    copper: Sequence[Polyline]


@dataclass(frozen=True, kw_only=True)
class ScalingChart(Chart):
    subtitle: str
    curves: Sequence[Curve]
    work: float = 1
    """How many of each point's `seconds` make a solution."""


@dataclass(frozen=True, kw_only=True)
class PlateChart(ScalingChart):
    """One panel of it alone, for a paper."""

    panel: str
    width_mm: float


@dataclass(frozen=True, kw_only=True)
class HistoryChart(Chart):
    series: Sequence[Series]


@dataclass(frozen=True, kw_only=True)
class FleetChart(Chart):
    strips: Mapping[str, Sequence[tuple[float, str]]]
    """By kernel, each GPU's extra time as a share, with its name if it is slow."""


SHARE = "share of the ceiling"
"""Fractions in this unit, and in any other "share of" something, are shown as percentages."""
MAX_LINES = 6
"""Named lines in one panel: as many as there are colours that everyone can tell apart."""
MAX_PARTS = 8
"""Parts of a stacked bar. Areas are easier to tell apart than lines."""
MEMORY_ROOF, COMPUTE_ROOF = ROOFS = "ceiling/triad", "ceiling/fma"
