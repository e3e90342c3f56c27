"""Projects one rank's measured step to many ranks. Pure: it reads no file and runs nothing.

A kernel's model says what its busiest rank computes and sends, `messages` how long that travels,
and this one what of it is hidden. docs/validation.md says what it has been checked against.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from flopwise.hardware.cards import Card
from flopwise.hardware.links import Fabric, Link, link_of
from flopwise.models.kernels import model_of
from flopwise.models.load import Exchange, ScalingQuery
from flopwise.models.messages import MessageTimes
from flopwise.results.fields import RANK_MEMORY_BYTES
from flopwise.results.measurement import Measurement, Rows

_MOST_RANKS_TRIED = 8


@dataclass(frozen=True, kw_only=True)
class ProjectedStep:
    """One projected iteration on all ranks."""

    seconds: float
    fastest_seconds: float
    slowest_seconds: float
    communication_share: float
    """Of `seconds`: packing, and the travel that no computing hides."""
    memory_bytes: float
    """On the fullest rank."""


@dataclass(frozen=True, kw_only=True)
class _Assumptions:
    compute: float
    fixed: float
    overlap: float
    nominal_share: float
    latency: float
    host: float


_LIKELY = _Assumptions(compute=1, fixed=1, overlap=1, nominal_share=0.8, latency=1, host=1)
_BEST = _Assumptions(compute=0.95, fixed=0.6, overlap=1, nominal_share=0.95, latency=0.5, host=1.5)
_WORST = _Assumptions(compute=1.15, fixed=1.5, overlap=0, nominal_share=0.5, latency=2, host=0.5)


def predict(
    one: Measurement,
    ranks: int,
    links: Link | Fabric,
    *,
    weak: bool | None = None,
    sizes: Rows = (),
    options: Mapping[str, str] | None = None,
    slowdown: float = 1.0,
) -> ProjectedStep:
    """The step of `ranks` devices, each like the one that ran `one` on one rank.

    A plain `Link` joins all ranks on one node. `weak` gives every rank the work of `one`, and
    defaults to the row's own scaling. `sizes` and `options` are as in `ScalingQuery`.
    `slowdown` is for ranks that each compute that much slower than `one` did.

    Raises TooManyRanksError where the kernel would refuse.
    """
    if ranks == 1:
        return ProjectedStep(
            seconds=one.seconds,
            fastest_seconds=one.seconds,
            slowest_seconds=one.seconds,
            communication_share=0.0,
            memory_bytes=one.memory_bytes,
        )
    query = ScalingQuery(
        one=one,
        ranks=ranks,
        weak=one.scaling == "weak" if weak is None else weak,
        sizes=sizes,
        options=options or {},
    )
    load, fabric = model_of(one).load(query), Fabric(links) if isinstance(links, Link) else links
    # Which neighbours are on other nodes differs among the ranks of a node.
    first = load.busiest_rank - load.busiest_rank % fabric.ranks_per_node
    on_node = range(first, min(first + min(fabric.ranks_per_node, _MOST_RANKS_TRIED), ranks))
    plans = {rank: load.exchanges(rank) for rank in {load.busiest_rank, *on_node}}

    def under(assumed: _Assumptions) -> tuple[float, float]:
        messages = MessageTimes(
            fabric,
            query.on_gpu,
            assumed.nominal_share,
            assumed.latency,
            assumed.host,
            assumed is _WORST,
        )
        cover = assumed.overlap * load.cover_seconds * slowdown
        travel = max(_exposed(messages, rank, plan, cover) for rank, plan in plans.items())
        travel /= load.steps_per_exchange
        talk = travel + (load.packing_seconds * slowdown + load.launching_seconds) * assumed.fixed
        work = load.compute_seconds * slowdown * assumed.compute
        return work + load.fixed_seconds * assumed.fixed + talk, talk

    (seconds, talk), (fastest, _), (slowest, _) = map(under, (_LIKELY, _BEST, _WORST))
    if query.weak:  # No rank gains a cache's help, as it may from a smaller share.
        fastest = min(max(fastest, one.seconds * min(slowdown, 1)), seconds)
    if not model_of(one).knows_traffic:
        slowest = max(slowest, one.seconds * query.growth)
    return ProjectedStep(
        seconds=seconds,
        fastest_seconds=fastest,
        slowest_seconds=slowest,
        communication_share=talk / seconds,
        memory_bytes=load.memory_bytes,
    )


def _exposed(
    messages: MessageTimes, rank: int, plan: Sequence[Exchange], cover_seconds: float
) -> float:
    times = [(exchange.overlaps, messages.seconds(rank, exchange.sends)) for exchange in plan]
    hideable = sum(seconds for overlaps, seconds in times if overlaps)
    return sum(seconds for _, seconds in times) - min(hideable, cover_seconds)


def on_several(one: Measurement, card: Card, count: int, sizes: Rows) -> Measurement:
    """`one` divided among cards in one machine. Raises TooManyRanksError where it cannot be."""
    step = predict(one, count, link_of(card, count)[1], weak=False, sizes=sizes)
    rate, talking = one.items / step.seconds, step.communication_share * step.seconds

    def spread(of_card: float, of_links: float) -> float:
        """The two errors have nothing to do with each other."""
        return math.exp(math.hypot(math.log(of_card), math.log(of_links)))

    return replace(
        one,
        seconds=step.seconds,
        items_per_second=rate,
        low=rate / spread(one.items_per_second / one.low, step.slowest_seconds / step.seconds),
        high=rate * spread(one.high / one.items_per_second, step.seconds / step.fastest_seconds),
        stages={"communication": talking, "compute": step.seconds - talking},
        values={**one.values, RANK_MEMORY_BYTES.name: step.memory_bytes},
    )
