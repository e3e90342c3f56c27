"""Projects one rank's measured step to many ranks. Pure: it reads no file and runs nothing.

A kernel's module says what its busiest rank computes and sends, `links` how long that travels,
and this one what of it is hidden. docs/scaling.md says what it has been checked against.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flopwise.scaling import avalanche, halo, pme
from flopwise.scaling.links import Fabric, Link, Message, Wires
from flopwise.scaling.load import Exchange, Load, Question, TooManyRanksError
from flopwise_plots.tables import Measurement

__all__ = ["Fabric", "Link", "Step", "TooManyRanksError", "is_modelled", "load_of", "predict"]

_KERNELS: dict[str, Callable[[Question], Load]] = {
    "avalanche": avalanche.load,
    "halo": halo.load,
    "pme": pme.load,
}
_MOST_RANKS_TRIED = 8


@dataclass(frozen=True, kw_only=True)
class Step:
    """One projected iteration on all ranks."""

    seconds: float
    fastest_seconds: float
    slowest_seconds: float
    communication_share: float
    """Of `seconds`: packing, and the travel that no computing hides."""
    memory_bytes: float
    """On the fullest rank."""


@dataclass(frozen=True, kw_only=True)
class _Outlook:
    compute: float
    fixed: float
    overlap: float
    nominal_share: float
    latency: float
    host: float


_LIKELY = _Outlook(compute=1, fixed=1, overlap=1, nominal_share=0.8, latency=1, host=1)
_BEST = _Outlook(compute=0.95, fixed=0.6, overlap=1, nominal_share=0.95, latency=0.5, host=2.5)
_WORST = _Outlook(compute=1.15, fixed=1.5, overlap=0, nominal_share=0.5, latency=2, host=0.8)


def is_modelled(kernel: str) -> bool:
    """Any other kernel is taken to divide evenly, and its range reaches down to no gain at all."""
    return kernel in _KERNELS


def predict(
    one: Measurement,
    ranks: int,
    links: Link | Fabric,
    *,
    weak: bool | None = None,
    definition: str = "",
    sizes: Sequence[Measurement] = (),
    dedicated: bool = False,
    slowdown: float = 1.0,
) -> Step:
    """The step of `ranks` devices, each like the one that ran `one` on one rank.

    A plain `Link` joins all ranks on one node. `weak` gives every rank the work of `one`, and
    defaults to the row's own scaling. `definition` is the case's, which holds PME's box and grid.
    `sizes` are one-rank rows of the same avalanche with other numbers of electrons. `dedicated` is
    PME's other split. `slowdown` is for ranks that each compute that much slower than `one` did.

    Raises TooManyRanksError where the kernel would refuse.
    """
    if ranks == 1:
        return Step(
            seconds=one.seconds,
            fastest_seconds=one.seconds,
            slowest_seconds=one.seconds,
            communication_share=0.0,
            memory_bytes=one.memory_bytes,
        )
    question = Question(
        one=one,
        ranks=ranks,
        weak=one.scaling == "weak" if weak is None else weak,
        definition=definition,
        sizes=sizes,
        dedicated=dedicated,
    )
    load, fabric = load_of(question), Fabric(links) if isinstance(links, Link) else links
    # Which neighbours are on other nodes differs among the ranks of a node.
    first = load.busiest_rank - load.busiest_rank % fabric.ranks_per_node
    on_node = range(first, min(first + min(fabric.ranks_per_node, _MOST_RANKS_TRIED), ranks))
    plans = {rank: load.exchanges(rank) for rank in {load.busiest_rank, *on_node}}

    def under(outlook: _Outlook) -> tuple[float, float]:
        wires = Wires(fabric, question.on_gpu, outlook.nominal_share, outlook.latency, outlook.host)
        cover = outlook.overlap * load.cover_seconds * slowdown
        travel = max(_exposed(wires, rank, plan, cover) for rank, plan in plans.items())
        talk = travel + (load.packing_seconds * slowdown + load.launching_seconds) * outlook.fixed
        work = load.compute_seconds * slowdown * outlook.compute
        return work + load.fixed_seconds * outlook.fixed + talk, talk

    (seconds, talk), (fastest, _), (slowest, _) = map(under, (_LIKELY, _BEST, _WORST))
    if question.weak:  # No rank gains a cache's help, as it may from a smaller share.
        fastest = min(max(fastest, one.seconds * min(slowdown, 1)), seconds)
    if not is_modelled(one.kernel):
        slowest = max(slowest, one.seconds * question.growth)
    return Step(
        seconds=seconds,
        fastest_seconds=fastest,
        slowest_seconds=slowest,
        communication_share=talk / seconds,
        memory_bytes=load.memory_bytes,
    )


def load_of(question: Question) -> Load:
    return _KERNELS.get(question.one.kernel, _even_load)(question)


def _exposed(wires: Wires, rank: int, plan: Sequence[Exchange], cover_seconds: float) -> float:
    times = [(exchange.overlaps, wires.seconds(rank, exchange.sends)) for exchange in plan]
    hideable = sum(seconds for overlaps, seconds in times if overlaps)
    return sum(seconds for _, seconds in times) - min(hideable, cover_seconds)


def _even_load(question: Question) -> Load:
    """Work that divides evenly, and one sum over all ranks."""
    part, ranks = question.growth / question.ranks, question.ranks
    distances = [2**level for level in range(math.ceil(math.log2(ranks)))]
    return Load(
        compute_seconds=question.one.seconds * part,
        memory_bytes=question.one.extras.get("working_set_bytes", 0.0) * part,
        exchanges=lambda rank: [Exchange([Message((rank + d) % ranks, 8)]) for d in distances],
    )
