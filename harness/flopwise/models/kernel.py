"""What Python can know of a kernel. A file in kernels/ overrides whatever it knows better."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flopwise.base.units import tiny
from flopwise.hardware.cards import Card
from flopwise.models.load import Exchange, Load, ScalingQuery
from flopwise.models.messages import Message
from flopwise.models.work import WHOLE, Work, arithmetic, moving
from flopwise.results import fields
from flopwise.results.measurement import Measurement, Rows, Size


@dataclass(frozen=True, kw_only=True)
class Fp32Error:
    """What FP32 loses in one case."""

    value: float
    brief: str
    meaning: str
    scale: str
    """What to hold it against."""
    sentence: str = ""
    """For a buyer. Empty where the figure would mean nothing to one."""


@dataclass(frozen=True, kw_only=True)
class Analogy:
    """What other programs' published speeds say of one card's time over another's, in FP32."""

    time_ratio: float
    spread: float
    """The logarithm of the factor by which it may be off."""
    sentence: str
    sources: Sequence[str]


@dataclass(frozen=True)
class PublishedRatio:
    """One card's speed over another's, in a program that is like the kernel."""

    value: float
    program: str
    source: str


class KernelModel:
    parameters: Sequence[fields.Field[Any]] = ()
    """Those that the methods need. A case without them gets this plain model."""
    usual_workload = ""
    """The one that cards are compared on. By default, the largest."""
    modelled_options: Collection[str] = ()
    """Options whose cases `load` covers, beside the size and the transport."""
    works_in_batches = False
    """Whether it runs in however little memory there is."""
    spans_cards = False
    """Whether people give one problem several cards, and do not run a problem on each."""
    tail = "its longest chain of work"
    """What a card waits for in `tail_seconds`."""

    @property
    def knows_traffic(self) -> bool:
        """If not, it is taken to divide evenly, and its range reaches down to no gain at all."""
        return type(self).load is not KernelModel.load

    def title(self, row: Measurement) -> str:
        """The kernel's name in a figure."""
        return row.kernel.capitalize()

    def stages(self, row: Measurement) -> dict[str, Work]:
        """The work of an iteration on one rank. Empty where the row does not say enough."""
        flops, moved = (
            row[fields.FLOPS_PER_SECOND] * row.seconds,
            row[fields.BYTES_PER_SECOND] * row.seconds,
        )
        footprint = row[fields.WORKING_SET_BYTES] or moved
        return {WHOLE: moving(arithmetic(row, flops, per_operation=1.5), moved, footprint, 1)}

    def analogy(self, row: Measurement, basis: Card, card: Card) -> Analogy | None:
        """For `card`'s time over `basis`'s. An AMD card is projected only where there is one."""
        return None

    def published_ratio(self, row: Measurement, other_card: str) -> PublishedRatio | None:
        """Of the row's card over the other, in FP32."""
        return None

    def tail_seconds(self, row: Measurement, others: Rows) -> float:
        """The time in which work is too scarce to fill the card. `others` are that card's cases."""
        return 0.0

    def resized(self, row: Measurement, size: Size, growth: float) -> Measurement:
        """The case with `growth` times the work. Its times are left to the caller."""
        grown = {
            f.name: row[f] * growth for f in (fields.WORKING_SET_BYTES, fields.RANK_MEMORY_BYTES)
        }
        options = row.other_options | ({size.option: str(size.value)} if size.option else {})
        return replace(row, size=size, options=options, values={**row.values, **grown})

    def load(self, query: ScalingQuery) -> Load:
        """Work that divides evenly, and one sum over all ranks."""
        part, ranks = query.growth / query.ranks, query.ranks
        distances = [2**level for level in range(math.ceil(math.log2(ranks)))]
        return Load(
            compute_seconds=query.one.seconds * part,
            memory_bytes=query.one[fields.WORKING_SET_BYTES] * part,
            exchanges=lambda rank: [Exchange([Message((rank + d) % ranks, 8)]) for d in distances],
        )

    def fp32_error(self, single: Measurement, double: Measurement) -> Fp32Error | None:
        """From one case in both precisions."""
        if single.check_error is None or double.check_error is None:
            return None
        return Fp32Error(
            value=single.check_error,
            brief=tiny(single.check_error),
            meaning="Error against the independent answer, in the units of the kernel's check",
            scale=f"FP64 has {tiny(double.check_error)}",
        )

    def swept_tasks(self, row: Measurement) -> float:
        """In an iteration of a task graph: the tasks whose size a sweep varies."""
        return row[fields.TASKS_PER_ITERATION]
