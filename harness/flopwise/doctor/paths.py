"""Judges the paths that data takes: between a node's GPUs, between nodes, and in flopwise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from flopwise.base.units import format_seconds
from flopwise.doctor.facts import TRIAL_STEP, Copy, Facts, Transport
from flopwise.doctor.findings import Finding, Severity, a_few, unexpected_end
from flopwise.doctor.mpi import describe_message

# On PCIe a direct copy can be no faster than the driver's own pipelined staging.
_SLOWER_THAN_STAGING = 0.8
_IOMMU_FIX = (
    "Ask the administrator to turn off PCIe ACS, and to turn the IOMMU off or boot with iommu=pt. "
    "Until then use --transport staged, and NCCL_P2P_DISABLE=1 in other applications."
)


class Route(StrEnum):
    LOCAL = "local"
    DIRECT = "direct"
    SLOW = "slow"
    """Peer access is reported, and is slower than going through the host."""
    HOST = "host"
    BROKEN = "broken"


@dataclass(frozen=True)
class PeerPath:
    source: int
    target: int
    route: Route
    link: str
    peer_access: bool
    bytes_per_second: float
    staged_bytes_per_second: float

    def __str__(self) -> str:
        link = f" ({self.link})" if self.link else ""
        speeds = f"{self.staged_bytes_per_second / 1e9:.1f} GB/s through the host"
        if self.peer_access:
            speeds = (
                f"peer access reported, {self.bytes_per_second / 1e9:.1f} GB/s against {speeds}"
            )
        else:
            speeds = f"no peer access, {speeds}"
        return f"GPU {self.source} to {self.target}{link}: {speeds}"


def peer_paths(facts: Facts) -> list[PeerPath]:
    pairs: dict[tuple[int, int], dict[str, Copy]] = {}
    for copy in facts.copies:
        pairs.setdefault((copy.source, copy.target), {})[copy.method] = copy
    failure = facts.failures.get("peers")
    paths = []
    for (source, target), copies in pairs.items():
        staged = copies["host"]
        direct = copies.get("copy engine", staged)
        stuck = failure and failure.step.startswith(f"copying from GPU {source} to GPU {target} ")
        if stuck or not all(copy.verified for copy in copies.values()):
            route = Route.BROKEN
        elif staged.peer_access and "kernel read" not in copies:
            continue  # Time ran out in the middle of this pair.
        elif source == target:
            route = Route.LOCAL
        elif not staged.peer_access:
            route = Route.HOST
        elif direct.bytes_per_second < _SLOWER_THAN_STAGING * staged.bytes_per_second:
            route = Route.SLOW
        else:
            route = Route.DIRECT
        link = facts.links.get(f"{min(source, target)}-{max(source, target)}", "")
        speeds = direct.bytes_per_second, staged.bytes_per_second
        paths.append(PeerPath(source, target, route, link, staged.peer_access, *speeds))
    return paths


def judge(facts: Facts) -> Iterator[Finding]:
    yield from _broken_copies(facts)
    yield from _peers(facts, peer_paths(facts))
    yield from _between_nodes(facts)
    yield from _transports(facts)


def _broken_copies(facts: Facts) -> Iterator[Finding]:
    evidence = a_few(
        f"GPU {copy.source} to {copy.target} by {copy.method}: wrong bytes"
        for copy in facts.copies
        if not copy.verified
    )
    failure = facts.failures.get("peers")
    if failure and failure.step:
        evidence.append(f"{failure.step}: {failure.cause}")
    else:
        yield from unexpected_end(facts, "peers", "Look for Xid in dmesg.")
    if not evidence:
        return
    if facts.ranks and facts.ranks[0].iommu_units:
        evidence.append(f"an IOMMU is on ({facts.ranks[0].iommu_units[0]})")
    message = "Copies between GPUs deliver wrong data, or never end."
    yield Finding("peer-broken", Severity.ERROR, message, evidence, _IOMMU_FIX)


def _peers(facts: Facts, paths: Sequence[PeerPath]) -> Iterator[Finding]:
    def on(route: Route) -> list[str]:
        return a_few((str(path) for path in paths if path.route is route), most=4)

    if direct := on(Route.DIRECT):
        sound = sum(path.route in (Route.LOCAL, Route.DIRECT) for path in paths)
        every = sound == len(facts.gpus) ** 2
        yield Finding(
            "peer-direct",
            Severity.OK,
            f"GPUDirect peer copies work between {'the' if every else 'some of the'} GPUs, "
            "with the bytes verified by copy engine and by kernel.",
            direct,
        )
    if slow := on(Route.SLOW):
        yield Finding(
            "peer-slow",
            Severity.WARNING,
            "Some peer copies are slower than going through the host.",
            slow,
            "Keep ranks that exchange much on GPUs of one NUMA node, and check that ACS is off.",
        )
    if host := on(Route.HOST):
        yield Finding(
            "peer-through-host",
            Severity.WARNING,
            "GPUDirect is not in use between some GPUs: CUDA silently copies through the host.",
            host,
            "The driver offers no peer access on these GeForce cards. Overlap exchange with work."
            if any("GeForce" in gpu.name for gpu in facts.gpus)
            else "Keep ranks that exchange much on GPUs under one PCIe root (nvidia-smi topo -m).",
        )


def _between_nodes(facts: Facts) -> Iterator[Finding]:
    nodes = {name: ranks[0] for name, ranks in facts.ranks_by_node().items()}
    fabric = {name: rank for name, rank in nodes.items() if rank.rdma_devices}
    if not facts.gpus or (len(nodes) < 2 and not fabric):
        return
    dma_buf = all(gpu.dma_buf for gpu in facts.gpus)
    evidence = a_few(
        f"{name}: RDMA devices {', '.join(rank.rdma_devices) or 'none'}; "
        f"{rank.peer_memory_module or 'no nvidia_peermem'}"
        for name, rank in nodes.items()
    )
    evidence.append(f"the driver {'offers' if dma_buf else 'does not offer'} dma-buf")
    evidence += [describe_message(message) for message in facts.messages if not message.same_node]
    if "CUDA_NIC_INTEROP" in facts.settings:
        evidence.append("CUDA_NIC_INTEROP is set, and has had no effect since CUDA 4.0")
    fix = (
        "Load nvidia_peermem on every node, or use the open kernel driver, which has dma-buf. "
        "Until then UCX_IB_GPU_DIRECT_RDMA=no stages through the host."
    )
    near, far = (facts.message("device", same_node=same) for same in (True, False))
    failure = facts.failures.get("mpi")
    crashed = failure is not None and failure.step == f"{TRIAL_STEP} between nodes"
    if near and near.verified and (crashed or (far and not far.verified)):
        if failure and crashed:
            evidence.append(f"a trial between nodes: {failure.cause}")
        message = "MPI takes GPU memory within a node, but fails with it between nodes."
        yield Finding("rdma-broken", Severity.ERROR, message, evidence, fix)
    elif not fabric:
        message = "The nodes have no RDMA devices, so GPU data between them goes through the host."
        yield Finding("rdma-absent", Severity.INFO, message, evidence)
    elif not all(gpu.gpudirect_rdma for gpu in facts.gpus):
        message = "These GPUs lack GPUDirect RDMA, so data between nodes goes through the host."
        yield Finding("rdma-absent", Severity.INFO, message, evidence)
    elif dma_buf or all(rank.peer_memory_module for rank in fabric.values()):
        message = "What GPUDirect RDMA needs is there."
        if far and far.verified:
            yield Finding("rdma-ready", Severity.OK, message, evidence)
        else:
            how = 'Try it with flopwise doctor --launcher "srun -N 2 --gpus-per-node=2" --ranks 4.'
            yield Finding(
                "rdma-ready", Severity.INFO, f"{message} It was not tried.", evidence, how
            )
    else:
        message = "GPUDirect RDMA is not set up: a node has neither nvidia_peermem nor dma-buf."
        yield Finding("rdma-missing", Severity.WARNING, message, evidence, fix)


def _describe_transport(transport: Transport) -> str:
    if transport.refusal:
        reason = transport.refusal.partition(": ")[2] or transport.refusal
        return f"{transport.name}: refused: {reason}"
    return (
        f"{transport.name}: {transport.bytes >> 20} MiB from each rank to the next in "
        f"{format_seconds(transport.seconds)}, "
        f"{'bytes verified' if transport.verified else 'WRONG BYTES'}"
    )


def _transports(facts: Facts) -> Iterator[Finding]:
    evidence = [_describe_transport(each) for each in facts.transports if each.name != "auto"]
    failure = facts.failures.get("transports")
    # NCCL is optional, and on a large node it can take longer to start than the probe is given.
    if failure and failure.hung and failure.step.endswith("nccl"):
        evidence.append(f"nccl: {failure.cause}")
    else:
        yield from unexpected_end(facts, "transports", "Choose another one with --transport.")
    if detour := next((each.detour for each in facts.transports if each.detour), ""):
        message = f"Staging GPU data through the host is slower than it could be: {detour}."
        fix = "Run a node's ranks in one container, and check kernel.shmmax and `ulimit -l`."
        yield Finding("staging-slow", Severity.WARNING, message, evidence, fix)
    chosen = next((each.used for each in facts.transports if each.name == "auto"), "")
    if wrong := [each.name for each in facts.transports if not each.verified]:
        message = f"Transport {wrong[0]} delivers wrong bytes."
        yield Finding("transport", Severity.ERROR, message, evidence, _IOMMU_FIX)
    elif chosen == "staged" and facts.ranks_share_a_gpu() and not facts.mps:
        message = "flopwise stages GPU data through the host while ranks take turns on one GPU."
        fix = "Start MPS, or give each rank a GPU, and it takes the best transport that works."
        yield Finding("transport", Severity.INFO, message, evidence, fix)
    elif chosen == "staged":
        message = "flopwise stages GPU data through the host here, since no direct transport works."
        fix = "See the refusals above; CUDA IPC needs ranks on one node that see each other's GPUs."
        yield Finding("transport", Severity.WARNING, message, evidence, fix)
    elif chosen:
        message = f"flopwise exchanges GPU data over `{chosen}` here."
        yield Finding("transport", Severity.OK, message, evidence)
