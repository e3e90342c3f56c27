"""What the model is asked, and what each kernel's part of it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from flopwise.models.messages import Message
from flopwise.results.measurement import Measurement, Rows

_GPU_LAUNCH_SECONDS = 4.3e-6  # `ceiling/launch` on an H100. The host sets it, more than the card.
_CPU_LAUNCH_SECONDS_PER_THREAD = 0.4e-6  # An OpenMP region: about 4 µs on 8 threads, 6 µs on 16.


class TooManyRanksError(ValueError):
    """The kernel cannot divide this work among so many. The message says why."""


@dataclass(frozen=True, kw_only=True)
class ScalingQuery:
    one: Measurement
    ranks: int
    weak: bool
    sizes: Rows = ()
    """One-rank rows of the same problem at other sizes."""
    options: Mapping[str, str] = field(default_factory=dict)
    """Those of the case on `ranks` ranks, which may choose how it is divided."""

    @property
    def growth(self) -> int:
        """The work of all ranks, over that of `one`."""
        return self.ranks if self.weak else 1

    @property
    def on_gpu(self) -> bool:
        return self.one.backend != "cpu"

    @property
    def launch_seconds(self) -> float:
        if self.on_gpu:
            return _GPU_LAUNCH_SECONDS
        return _CPU_LAUNCH_SECONDS_PER_THREAD * self.one.threads


@dataclass(frozen=True)
class Exchange:
    """One rank's part in a round of messages. It may send to itself."""

    sends: Sequence[Message]
    overlaps: bool = False
    """Whether the device has other work meanwhile."""


@dataclass(frozen=True, kw_only=True)
class Load:
    """One step on the busiest rank, but for the time that its messages travel."""

    compute_seconds: float
    fixed_seconds: float = 0.0
    """What more ranks do not shorten."""
    packing_seconds: float = 0.0
    launching_seconds: float = 0.0
    """Of the kernels that pack and unpack."""
    cover_seconds: float = 0.0
    """The part of `compute_seconds` behind which exchanges can hide."""
    memory_bytes: float
    exchanges: Callable[[int], Sequence[Exchange]] = lambda _rank: ()
    steps_per_exchange: int = 1
    """The steps that share the time of `exchanges`."""
    busiest_rank: int = 0
