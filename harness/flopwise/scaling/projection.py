"""One-rank timings, projected to a cluster that nobody has measured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from flopwise.base.errors import InputError
from flopwise.base.groups import grouped
from flopwise.base.units import si
from flopwise.base.words import count, listed
from flopwise.hardware.links import INTERCONNECTS, NODE_LINKS, Fabric, Link
from flopwise.models.depths import Depths, plain_of
from flopwise.models.estimates import MEASURED, Estimate, Estimator
from flopwise.models.kernels import model_of
from flopwise.models.kernels.halo import depth_of
from flopwise.models.load import TooManyRanksError
from flopwise.models.ranks import predict
from flopwise.models.sizes import at_size, extent_of, is_same_problem, parse_size
from flopwise.results.fields import RANK_MEMORY_BYTES, STEP_FS, TRANSPORT
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import CEILING_KERNEL
from flopwise.running.steps import doubling
from flopwise.running.sweep_request import Axis, Choice
from flopwise.scaling.curves import can_model
from flopwise.scaling.labels import label_of
from flopwise.scaling.timings import curve_name, family_of, measured_fabric, sizes_of
from flopwise_plots.curves import Curve, CurvePoint

_USUAL_MOST, _USELESS = 4096, 0.25
_ANY_SCALING = {"scaling": ""}


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """The fields are named as the options are. None leaves the choice to flopwise."""

    project: int | None = None
    size: str | None = None
    interconnect: str | None = None
    latency_us: float | None = None
    bandwidth_gbs: float | None = None
    node_link: str | None = None
    gpus_per_node: int | None = None
    staged: bool = False

    def __post_init__(self) -> None:
        for flag, name, known in (
            ("--interconnect", self.interconnect, INTERCONNECTS),
            ("--node-link", self.node_link, NODE_LINKS),
        ):
            if name is not None and name not in known:
                raise InputError(f"{flag} takes {', '.join(known)}, not {name!r}")
        if self.size is not None and not parse_size(self.size.strip()):
            raise InputError(f"--size takes a number such as 4096 or 50M, not {self.size!r}")

    @property
    def is_asked_for(self) -> bool:
        return replace(self, gpus_per_node=None) != Cluster()

    def network(self, *, on_gpu: bool) -> tuple[str, Link]:
        name = self.interconnect or "ndr"
        link = INTERCONNECTS[name]
        if self.latency_us or self.bandwidth_gbs:
            name = "as given" if self.latency_us and self.bandwidth_gbs else f"{name}, altered"
        return name, Link(
            self.latency_us * 1e-6 if self.latency_us else link.latency_seconds,
            self.bandwidth_gbs * 1e9 if self.bandwidth_gbs else link.bytes_per_second,
            staged=on_gpu and (self.staged or link.staged),
        )


def projected_curves(
    timings: Rows, choice: Choice, cluster: Cluster, memories: Mapping[str, float] | None = None
) -> list[Curve]:
    """Those of GPUs. Where there are none and a projection was asked for, those of CPU ranks."""
    alone = [
        one
        for one in timings
        if (one.ranks, one.shares, one.crowding) == (1, "1", "")
        and choice.holds(one.case)
        and not one.supporting
        and can_model(one)
    ]
    on_gpus = [one for one in alone if one.backend == "gpu"]
    starts = on_gpus or (alone if cluster.is_asked_for else [])
    strong, weak = (
        sorted(_chosen(starts, timings, choice, weak=each), key=curve_name)
        for each in (False, True)
    )
    if cluster.size and len(kernels := sorted({one.kernel for one in strong})) > 1:
        raise InputError(f"--size is that of one kernel: give --kernel {listed(kernels, 'or')}")
    cards = Estimator((), memories)
    curves = [_curve(one, timings, cluster, cards, weak=False) for one in strong]
    if cluster.size:
        # A case's timed sizes all lead to the same curve.
        return list({(c.machine, c.device, c.name): c for c in curves}.values())
    return curves + [_curve(one, timings, cluster, cards, weak=True) for one in weak]


def _resized(one: Measurement, timings: Rows, size: str) -> Measurement:
    """What one device would take, if it had the memory."""
    if not (one.size and (typed := parse_size(size.strip()))):
        raise InputError(f"--size cannot be used: the files state no size for {one.case}")
    extent = extent_of(typed[0], one, cubed=typed[1])
    family = {
        other.extent: Estimate(source=MEASURED, fits_in_memory=True, row=other, limits={})
        for other in (*timings, one)
        if (other.machine, other.backend, other.kernel) == (one.machine, one.backend, one.kernel)
        and other.other_options | _ANY_SCALING == one.other_options | _ANY_SCALING
        and (other.ranks, other.shares, other.threads) == (1, "1", one.threads)
        and is_same_problem(other, one)
    }
    row = at_size([family[each] for each in sorted(family)], extent).row
    if row.extent in family or one.size.option:
        return row
    # The workload's name stood for the size that was measured.
    return replace(
        row, workload=f"{'' if one.workload.isdecimal() else one.size.family.split()[-1]}{extent}"
    )


def _chosen(alone: Rows, timings: Rows, choice: Choice, *, weak: bool) -> Iterator[Measurement]:
    """Each kernel's largest plain case that has run on several ranks, or all of --filter's."""
    spread = {family_of(one) for one in timings if one.ranks > 1}
    groups = grouped(
        alone,
        lambda r: (
            r.machine,
            curve_name(r) if choice.filter else r.kernel,
            r.precision,
            r[STEP_FS],
        ),
    )

    def fitness(one: Measurement) -> tuple[bool, bool, bool, int, float]:
        plain = set(one.other_options) <= {"scaling", "step"}
        threads = one.threads if one.backend == "cpu" else 0
        return (
            plain,
            (one.scaling == "weak") == weak,
            family_of(one) in spread,
            -threads,
            one.seconds,
        )

    return (max(reversed(group), key=fitness) for group in groups.values())


def _fabric(one: Measurement, timings: Rows, cluster: Cluster) -> tuple[Fabric, str]:
    """With its description. CPU ranks are taken to be one to a node."""
    on_gpu = one.backend == "gpu"
    network_name, network = cluster.network(on_gpu=on_gpu)
    per_node = (cluster.gpus_per_node or 4) if on_gpu else 1
    name = cluster.node_link or "nvlink"
    within = replace(NODE_LINKS[name], staged=cluster.staged)
    if not cluster.node_link and not cluster.staged and (found := _node_link(one, timings)):
        name, within = "measured", found
    if per_node == 1:
        unit = "GPU" if on_gpu else f"rank of {count(one.threads, 'thread')}"
        words = f"one {unit} a node; between nodes: "
    else:
        words = f"{per_node} GPUs a node: {_described(name, within)}; between nodes: "
    return Fabric(within, network, per_node), words + _described(network_name, network)


def _node_link(one: Measurement, timings: Rows) -> Link | None:
    """That of the transport which the machine took by itself, and so the same for every kernel."""
    peers = [
        other
        for other in reversed(timings)
        if (other.machine, other.backend) == (one.machine, one.backend)
        and other.kernel != CEILING_KERNEL
        and other.ranks > 1
        and (other.nodes, other.crowding) == (1, "")
    ]
    peers.sort(key=lambda other: (not other[TRANSPORT], "transport" in other.options))
    fabrics = (measured_fabric(other, timings) for other in peers)
    return next((fabric.within for fabric in fabrics if fabric), None)


def _described(name: str, link: Link) -> str:
    figures = f"{si(link.latency_seconds, 's')}, {si(link.bytes_per_second, 'B/s')}"
    return f"{name} ({figures}{', through the host' * link.staged})"


def _curve(
    timed: Measurement, timings: Rows, cluster: Cluster, cards: Estimator, *, weak: bool
) -> Curve:
    """It starts at the fewest devices that hold the problem."""

    def sized(row: Measurement) -> Measurement:
        return _resized(row, timings, cluster.size) if cluster.size and not weak else row

    # Every depth starts from the plain step, so that it has one time in whichever curve it shows.
    plain = plain_of(timed, timings)
    one = sized(timed)
    basis = one if plain is timed else sized(plain)
    sizes, depths = sizes_of(plain, timings), Depths(plain, timings)
    fabric, description = _fabric(one, timings, cluster)
    points: list[CurvePoint] = []
    limits = [] if model_of(one).knows_traffic else ["no model of what this kernel sends"]
    most = cluster.project or _USUAL_MOST
    for ranks in doubling(most):
        try:
            step = predict(basis, ranks, fabric, weak=weak, sizes=sizes)
        except TooManyRanksError as reason:
            limits.append(f"stops before {ranks}: {reason}")
            break
        by_depth = depths.steps(basis, ranks, fabric, step.memory_bytes, weak=weak)
        if plain is not timed:
            step = by_depth.get(depth_of(one)) or predict(one, ranks, fabric, weak=weak)
        held = replace(one, values={**one.values, RANK_MEMORY_BYTES.name: step.memory_bytes})
        if one is not timed and not points and not cards.fits(one.device, held):
            continue
        growth, first = ranks if weak else 1, points[0] if points else None
        point = CurvePoint(
            count=ranks,
            ideal=ranks / first.count if first else 1,
            case=one.case,
            threads=one.threads,
            nodes=-(-ranks // fabric.ranks_per_node),
            seconds=step.seconds,
            fastest_seconds=step.fastest_seconds * (one.items_per_second / one.high),
            slowest_seconds=step.slowest_seconds * (one.items_per_second / one.low),
            items_per_second=one.items * growth / step.seconds,
            ns_per_day=one.ns_per_day * one.seconds / step.seconds or None,
            communication_share=step.communication_share,
            memory_bytes=step.memory_bytes,
        )
        if by_depth:
            depth, best = min(by_depth.items(), key=lambda each: each[1].seconds)
            point = replace(point, best_depth=depth, best_depth_seconds=best.seconds)
        if not (first and first.seconds):
            points.append(point.with_speedup(1, 1, 1))
            continue
        times = (step.seconds, step.slowest_seconds, step.fastest_seconds)
        points.append(point.with_speedup(*(first.seconds * growth / seconds for seconds in times)))
        if not cluster.project and ranks < most and (points[-1].efficiency or 0) < _USELESS:
            larger = "" if weak or cluster.size else ". --size projects a larger problem"
            limits.append(f"stops once the efficiency is under {_USELESS:.0%}{larger}")
            break
    if not points:
        cause = limits[-1] if limits else f"{most} of them cannot hold it"
        raise InputError(f"--size {cluster.size} is too large for the {one.device}: {cause}")
    if depths and (blank := [point for point in points if not point.best_depth]):
        side = "within" if depths.in_cache(blank[0].memory_bytes or 0) else "beyond"
        limits.append(f"no best depth for blocks {side} the cache, where no depths were timed")
    return Curve(
        name=curve_name(one),
        label=label_of(one),
        kernel=one.kernel,
        precision=one.precision,
        machine=one.machine,
        device=one.device,
        axis=(Axis.GPUS if one.backend == "gpu" else Axis.RANKS).value,
        scaling="weak" if weak else "strong",
        source="projected",
        unit=one.unit,
        cluster=description,
        limit="; ".join(limits),
        points=points,
    )
