"""Several cards of one model in one machine, dividing one problem over the links that they have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from flopwise.advice.cards import Card
from flopwise.advice.estimates import Estimate
from flopwise.scaling.model import Link, predict
from flopwise_plots.tables import Measurement

MAX_COUNT = 8

_WIRE_SECONDS = 2e-6
_PCIE_3_LANE_BYTES_PER_SECOND = 8e9 * 128 / 130 / 8


@dataclass(frozen=True, kw_only=True)
class Together:
    items_per_second: float
    low: float
    high: float
    communication_share: float
    memory_bytes: float
    """On the fullest card."""
    measured: bool = False


def as_measured(row: Measurement) -> Together:
    talking = row.stages.get("communication", 0) / (sum(row.stages.values()) or 1)
    return Together(
        items_per_second=row.items_per_second,
        low=row.low,
        high=row.high,
        communication_share=talking,
        memory_bytes=row.memory_bytes,
        measured=True,
    )


def link_of(card: Card, count: int) -> tuple[str, Link]:
    """Its name and its figures. Each card is taken to have a slot with all its lanes."""
    if card.nvlink_bytes_per_second:
        return "NVLink", Link(_WIRE_SECONDS, card.nvlink_bytes_per_second)
    if card.bridge_bytes_per_second and count == 2:
        return "an NVLink bridge", Link(_WIRE_SECONDS, card.bridge_bytes_per_second)
    rate = _PCIE_3_LANE_BYTES_PER_SECOND * 2 ** (card.pcie_generation - 3) * card.pcie_lanes
    name = f"PCIe {card.pcie_generation}.0 x{card.pcie_lanes}"
    staged = not card.peer_copies
    return name + " through the host" * staged, Link(_WIRE_SECONDS, rate, staged=staged)


def together(
    one: Estimate, card: Card, count: int, *, definition: str, sizes: Sequence[Measurement]
) -> Together:
    """Raises TooManyRanksError where the kernel cannot divide the problem so."""
    link = link_of(card, count)[1]
    step = predict(one.row, count, link, weak=False, definition=definition, sizes=sizes)
    rate = one.row.items / step.seconds

    def spread(of_card: float, of_links: float) -> float:
        """The two errors have nothing to do with each other."""
        return math.exp(math.hypot(math.log(of_card), math.log(of_links)))

    return Together(
        items_per_second=rate,
        low=rate / spread(one.items_per_second / one.low, step.slowest_seconds / step.seconds),
        high=rate * spread(one.high / one.items_per_second, step.seconds / step.fastest_seconds),
        communication_share=step.communication_share,
        memory_bytes=step.memory_bytes,
    )
