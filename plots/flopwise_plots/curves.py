"""The curves that the scaling page is drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

UNIT_NAMES = {"threads": "thread", "ranks": "rank", "gpus": "GPU", "cores": "core", "nodes": "node"}
"""What each axis counts."""


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """What the model makes of a measured point, from one rank's time and the links."""

    seconds: float
    fastest_seconds: float
    slowest_seconds: float
    communication_share: float
    error: float
    """The predicted time over the measured one, less 1."""
    in_range: bool


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    count: int
    ideal: float
    """The speed-up of perfect scaling."""
    case: str = ""
    threads: int | None = None
    nodes: int | None = None
    seconds: float | None
    """None where a user's column names no unit of time."""
    fastest_seconds: float | None = None
    slowest_seconds: float | None = None
    items_per_second: float | None
    value: float | None = None
    """As in the user's column: the median of `runs`, or what is projected."""
    value_low: float | None = None
    value_high: float | None = None
    runs: int | None = None
    ns_per_day: float | None = None
    speedup: float | None = None
    """Throughput over that of the curve's first point. None where there is a caveat."""
    speedup_low: float | None = None
    speedup_high: float | None = None
    efficiency: float | None = None
    efficiency_low: float | None = None
    efficiency_high: float | None = None
    communication_share: float | None = None
    memory_bytes: float | None = None
    best_depth: int | None = None
    """The halo's steps for each exchange that are projected to be fastest."""
    best_depth_seconds: float | None = None
    fits_in_cache: bool = False
    """For a kernel that memory bounds, whose speed-up may then exceed the ideal."""
    caveat: str = ""
    """Why this is not scaling."""
    prediction: Prediction | None = None

    def with_speedup(self, *figures: float | None) -> "CurvePoint":
        """The value, its low end and its high end. The efficiencies follow from them."""
        changes: dict[str, Any] = {}
        for end, figure in zip(("", "_low", "_high"), figures, strict=True):
            changes |= {f"speedup{end}": figure, f"efficiency{end}": figure and figure / self.ideal}
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True)
class Curve:
    name: str
    label: str
    """In a figure's key."""
    kernel: str = ""
    precision: str = ""
    machine: str = ""
    device: str = ""
    axis: str
    """A key of `UNIT_NAMES`."""
    scaling: str
    """`strong` or `weak`."""
    source: str
    """`measured` or `projected`."""
    unit: str
    cluster: str = ""
    """What a projection is for."""
    limit: str = ""
    """Where a projection ends early, or what it lacks."""
    file: str = ""
    column: str = ""
    """With `file`, where a user's own timings are from."""
    is_rate: bool = False
    """Whether that column has throughputs."""
    points: Sequence[CurvePoint]
    law: str = ""
    further: Sequence[CurvePoint] = ()
    """The points by which `law` continues a user's timings."""

    def parts(self) -> list["Curve"]:
        """What was measured and what is projected, each as a curve with its own `source`."""
        if not self.further:
            return [self]
        measured = replace(self, law="", further=())
        return [measured, replace(measured, source="projected", law=self.law, points=self.further)]

    @property
    def axis_name(self) -> str:
        return "CPU " * (self.axis == "ranks" and not self.file) + f"{UNIT_NAMES[self.axis]}s"

    @property
    def shows_values(self) -> bool:
        """Whether the user's column says something that the times do not."""
        return self.is_rate or self.points[0].seconds is None

    @property
    def projected(self) -> bool:
        return self.source == "projected"

    @property
    def drawn_points(self) -> list[CurvePoint]:
        return [point for point in self.points if point.speedup is not None]

    @property
    def all_drawn_points(self) -> list[CurvePoint]:
        return [*self.drawn_points, *self.further]

    @property
    def scales(self) -> bool:
        return len(self.drawn_points) > 1
