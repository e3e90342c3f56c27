"""How long a round of messages takes between ranks."""

from collections.abc import Iterable
from dataclasses import dataclass

from flopwise.base.groups import collected
from flopwise.hardware.links import Fabric

# What the transports cost in software, one way, between two ranks on one H100 under MPS.
_IPC_SECONDS, _CUDA_AWARE_MPI_SECONDS, _STAGED_SECONDS = 7.9e-6, 34e-6, 19e-6
# Within a node, staged data goes down and up in overlapping pieces. The card's PCIe link bounds it.
_STAGED_BYTES_PER_SECOND, _HOST_LINK_BYTES_PER_SECOND = 30e9, 54e9
_FURTHER_MESSAGE_SECONDS = 0.5e-6


@dataclass(frozen=True)
class Message:
    peer: int
    bytes: float


@dataclass(frozen=True)
class MessageTimes:
    """A fabric as one backend's transports use it, under one set of assumptions."""

    fabric: Fabric
    on_gpu: bool
    nominal_share: float
    """How much of a nominal bandwidth is reached."""
    latency_factor: float
    host_factor: float
    """How much faster than the measured host's the copies through host memory are."""
    at_worst: bool = False

    def seconds(self, rank: int, messages: Iterable[Message]) -> float:
        """Until all have arrived. Those within the node and those that leave it go at once."""
        sent = (message for message in messages if message.peer != rank)
        sizes = collected((self.fabric.same_node(rank, one.peer), one.bytes) for one in sent)
        return max((self._on_one_link(some, near=near) for near, some in sizes.items()), default=0)

    def _on_one_link(self, sizes: list[float], *, near: bool) -> float:
        link = self.fabric.within if near else self.fabric.between
        assert link is not None
        latency = link.latency_seconds + _FURTHER_MESSAGE_SECONDS * (len(sizes) - 1)
        rate = link.bytes_per_second * (1 if link.measured else self.nominal_share)
        if self.at_worst:
            rate = min(rate, link.least_bytes_per_second)
        if self.on_gpu and not link.measured:
            if link.staged:
                latency += _STAGED_SECONDS
                host = _STAGED_BYTES_PER_SECOND if near else _HOST_LINK_BYTES_PER_SECOND
                rate = min(rate, host * self.host_factor)
            else:
                latency += _IPC_SECONDS if near else _CUDA_AWARE_MPI_SECONDS
        return latency * self.latency_factor + sum(sizes) / rate
