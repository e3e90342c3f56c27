"""The data model: one checked case on one machine, or the reason why there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from flopwise.base.units import SECONDS_A_DAY
from flopwise.results import fields
from flopwise.results.fields import Field

_Value = TypeVar("_Value")
DYNAMICS = "md"


@dataclass(frozen=True, kw_only=True)
class Size:
    """How large a case is, as its binary states it."""

    value: int
    unit: str
    """What `value` counts, such as `starting electrons` or `cells along an edge`."""
    family: str
    """Cases of one kernel and family are the same problem at different sizes."""
    option: str = ""
    """The option of the case's name that gives `value`. Empty where the workload fixes it."""
    dimensions: int = 1
    """The work grows as this power of `value`."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """`row[FIELD]` gives a declared field of its rows, its parameters or its limits."""

    machine: str
    """Label of the result file's machine. Files that are to be told apart need different labels."""
    device: str
    """The CPU or GPU model that did the work."""
    own: bool = False
    """Whether this is the user's own run, and not a bundled one."""
    file: str = ""
    supporting: bool = False
    """Whether it was measured only as another case's ceiling or baseline."""
    projected: bool = False
    """Whether it is a model's figure. `low` and `high` are then the model's range."""

    case: str
    """The whole case name, without Google Benchmark's suffixes."""
    kernel: str
    workload: str
    precision: str
    backend: str
    ranks: int = 1
    options: Mapping[str, str] = field(default_factory=dict)
    """The key:value parts of the case name that follow `ranks`, in their order."""
    scaling: str = ""
    """`weak` or `strong`: whether the work grows with the ranks. Empty where it is not known."""

    size: Size | None = None
    baseline: str = ""

    threads: int = 1
    oversubscribed: bool = False
    """Whether a thread had no core of its own."""
    gpus: int = 0
    """Distinct devices. Fewer than `ranks` means that ranks shared a GPU."""

    unit: str
    """What an item is, in the plural: `atoms`, `cells`."""
    items_per_second: float
    low: float
    high: float
    """`low` and `high` are the slowest and the fastest sample of `items_per_second`."""
    seconds: float
    """Time of one iteration."""

    ceiling: str = ""
    ceiling_fraction: float | None = None
    check_error: float | None = None
    check_limit: float | None = None
    fits_in_cache: bool = False
    cache_bytes: float = 0
    """The device's last cache. 0 if the file does not state it."""

    definition_hash: str = ""
    revision: int | None = None

    partial_gpu: str = ""
    """Such as `25% of SMs`, if the run had only part of the card."""
    mps: bool = False
    """Whether ranks could use one GPU at once, and did not have to take turns."""
    runs: int = 1
    """Above 1, this is the middle one of so many runs, and `low` and `high` span them all."""
    above_ceiling: bool = False
    """Whether it beat its ceiling by more than noise, and so has no share of it."""
    within_noise: bool = False
    """Whether the cost of its communication is too small to tell from the samples' spread."""
    other_load: float = 0.0
    """The share of the machine's cores that other programs took during the run."""

    stages: Mapping[str, float] = field(default_factory=dict)
    """Seconds per iteration by stage: NAME for each `stage_NAME_seconds`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The other fields of its rows. A number is the median of the samples."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The workload's parameters and limits."""

    def __getitem__(self, wanted: Field[_Value]) -> _Value:
        value: _Value = self.values.get(wanted.name, self.parameters.get(wanted.name))
        return value if wanted.accepts(value) else wanted.default

    def __contains__(self, wanted: Field[Any]) -> bool:
        return wanted.accepts(self.values.get(wanted.name, self.parameters.get(wanted.name)))

    @property
    def items(self) -> float:
        """In one iteration, over all ranks."""
        return self.items_per_second * self.seconds

    @property
    def extent(self) -> int:
        """Its size, or the items of an iteration where its binary states none."""
        return self.size.value if self.size else max(round(self.items), 1)

    @property
    def ns_per_day(self) -> float:
        """0 unless it is molecular dynamics."""
        return self[fields.STEP_FS] * 1e-6 * SECONDS_A_DAY / self.seconds if self.seconds else 0.0

    @property
    def job(self) -> str:
        """What a buyer calls it: its kernel, or `md`. Empty for a case with any other option."""
        others = self.other_options
        return DYNAMICS if others == {"step": DYNAMICS} else "" if others else self.kernel

    @property
    def spread(self) -> float:
        """Half the range of the samples, over their median."""
        return (self.high - self.low) / (2 * self.items_per_second)

    @property
    def communication_share(self) -> float:
        return self.stages.get("communication", 0) / (sum(self.stages.values()) or 1)

    @property
    def real_bytes(self) -> int:
        return 4 if self.precision == "fp32" else 8

    @property
    def memory_bytes(self) -> float:
        """On the fullest rank."""
        return self[fields.RANK_MEMORY_BYTES] or self[fields.WORKING_SET_BYTES]

    @property
    def shares_gpu(self) -> bool:
        return self.backend != "cpu" and 0 < self.gpus < self.ranks

    @property
    def crowding(self) -> str:
        """Why its ranks or threads did not each have a device. Empty if they had."""
        return "ranks share a GPU" if self.shares_gpu else "oversubscribed" * self.oversubscribed

    @property
    def shares(self) -> str:
        """The shares of a weak case's work that each rank has."""
        return self.options.get("times", "1")

    @property
    def nodes(self) -> int:
        return max(int(self[fields.NODES]), 1)

    @property
    def is_task_graph(self) -> bool:
        return "scheduler" in self.options

    @property
    def other_options(self) -> dict[str, str]:
        """Those that do not give its size. A plain case has none."""
        sizing = self.size and self.size.option
        return {key: value for key, value in self.options.items() if key != sizing}


Rows = Sequence[Measurement]


@dataclass(frozen=True, kw_only=True)
class Omission:
    """A case that gave no timing."""

    machine: str
    case: str
    reason: str
    failed: bool = False
    """Whether it was wrong or crashed, and not merely skipped."""
    outdated: bool = False
    """Whether it has timings, which a later run of other work under the same name replaced."""
