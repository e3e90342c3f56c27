"""What the probes found, before any judgement. A test describes a machine by filling these in."""

from dataclasses import dataclass, field

from flopwise.base.groups import grouped
from flopwise.launch.probe import ProbeFailure

TRIAL_STEP = "sending device memory"
"""How the probe announces that it is about to hand GPU memory to MPI."""


@dataclass(frozen=True, kw_only=True)
class Gpu:
    index: int
    name: str
    uuid: str
    architecture: str
    built_for: str
    toolkit: str = ""
    compute_mode: str = "default"
    dma_buf: bool = False
    gpudirect_rdma: bool = False
    fp32_flops_per_second: float = 0.0
    fp64_flops_per_second: float = 0.0
    error: str = ""
    wrong_architecture: bool = False
    remedy: str = ""
    """For the wrong architecture."""


@dataclass(frozen=True, kw_only=True)
class Triad:
    """One loop over `size` doubles, on the first GPU and on the CPU."""

    size: int
    gpu_seconds: float
    cpu_seconds: float


@dataclass(frozen=True, kw_only=True)
class Rank:
    """GPUs go by UUID."""

    node: str
    gpu: str = ""
    visible: tuple[str, ...] = ()
    contexts: tuple[str, ...] = ()
    local_rank_variable: str = ""
    rdma_devices: tuple[str, ...] = ()
    peer_memory_module: str = ""
    iommu_units: tuple[str, ...] = ()
    cpus: tuple[int, ...] = ()
    """The hardware threads that it drives its GPU from."""
    cpus_near_gpu: tuple[int, ...] = ()
    """Those nearest its GPU. Empty where the system does not say."""


@dataclass(frozen=True, kw_only=True)
class Library:
    """What MPI says of itself. None where it does not say."""

    version: str = "MPI"
    gpu_unavailable: str = ""
    claims_cuda: bool | None = None
    built_with_cuda: bool | None = None
    cuda_switched_on: bool | None = None
    ipc_switched_on: bool | None = None


@dataclass(frozen=True, kw_only=True)
class TimedMessage:
    """From one rank's GPU to another's. MPI was handed `device` memory, or a `host` copy."""

    memory: str
    same_node: bool = True
    bytes: int
    seconds: float
    verified: bool = True


@dataclass(frozen=True, kw_only=True)
class Face:
    """A cube's face sent between GPUs, `packed` by a kernel or as a `strided` datatype."""

    method: str
    axis: str
    seconds: float
    verified: bool = True


@dataclass(frozen=True, kw_only=True)
class Copy:
    """From one GPU to another, by `host`, `copy engine`, `kernel write` or `kernel read`."""

    source: int
    target: int
    method: str
    peer_access: bool
    bytes_per_second: float
    verified: bool = True


@dataclass(frozen=True, kw_only=True)
class Transport:
    name: str
    refusal: str = ""
    used: str = ""
    detour: str = ""
    bytes: int = 0
    seconds: float = 0.0
    verified: bool = True


@dataclass(kw_only=True)
class Facts:
    gpus: list[Gpu] = field(default_factory=list)
    no_gpu: str = ""
    """Why the probe saw none."""
    cards_in_driver: int = 0
    """How many GPUs NVML counts, whether or not this build can use them."""
    gpu_processes: dict[str, int] = field(default_factory=dict)
    """How many other processes hold each GPU, by UUID."""
    links: dict[str, str] = field(default_factory=dict)
    """The route between two GPUs, by `I-J` with I below J."""
    mps: bool = False
    partial_gpu: str = ""
    triads: list[Triad] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)

    ranks: list[Rank] = field(default_factory=list)
    library: Library = field(default_factory=Library)
    settings: dict[str, str] = field(default_factory=dict)
    """The environment variables that bear on MPI and GPUs, as rank 0 had them."""
    ucx_has_cuda: bool | None = None
    messages: list[TimedMessage] = field(default_factory=list)
    late_messages: list[TimedMessage] = field(default_factory=list)
    """The same, with no CUDA context at MPI_Init."""
    faces: list[Face] = field(default_factory=list)
    transports: list[Transport] = field(default_factory=list)

    failures: dict[str, ProbeFailure] = field(default_factory=dict)
    """By probe: `gpus`, `peers`, `ranks`, `mpi`, `late-context` or `transports`."""
    not_tried: list[str] = field(default_factory=list)
    """The probes that time ran out for, before or while they ran."""

    def message(self, memory: str, *, same_node: bool, late: bool = False) -> TimedMessage | None:
        messages = self.late_messages if late else self.messages
        return next((m for m in messages if (m.memory, m.same_node) == (memory, same_node)), None)

    def gpu_label(self, uuid: str) -> str:
        index = next((gpu.index for gpu in self.gpus if gpu.uuid == uuid), None)
        return uuid[:12] if index is None else f"GPU {index}"

    def ranks_by_node(self) -> dict[str, list[Rank]]:
        return grouped(self.ranks, lambda rank: rank.node)

    def hides_peers(self) -> bool:
        """Whether some rank cannot see the GPU of another on its node."""
        return any(
            other.gpu and rank.gpu and other.gpu not in rank.visible
            for ranks in self.ranks_by_node().values()
            for rank in ranks
            for other in ranks
        )

    def ranks_share_a_gpu(self) -> bool:
        taken = [rank.gpu for rank in self.ranks if rank.gpu]
        return len(set(taken)) < len(taken)
