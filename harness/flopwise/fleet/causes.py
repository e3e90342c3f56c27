"""Why a GPU is slower than its peers, from what was recorded beside its timings."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flopwise.base.words import listed
from flopwise.fleet.gpus import FleetGpu
from flopwise.results.fields import (
    GPU_CLOCK_MHZ,
    GPU_MEMORY_CLOCK_MHZ,
    GPU_POWER_WATTS,
    GPU_THROTTLE_REASONS,
    GPU_THROTTLED,
    Field,
)
from flopwise.results.measurement import Measurement
from flopwise.results.noise import MOST_OTHER_LOAD

_LEAST_DROP = 0.015
_POWER_CAP = "power cap"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Cause:
    kind: str
    """`link`, `power limit`, `throttling`, `clock` or `unknown`."""
    evidence: str


def _lower(own: Iterable[float], others: Iterable[float], unit: str) -> str:
    """Such as `400 W against 700 W`, if the one is lower. Figures of 0 were not recorded."""
    mine, theirs = (statistics.median([v for v in some if v] or [0]) for some in (own, others))
    is_lower = 0 < mine < (1 - _LEAST_DROP) * theirs
    return f"{mine:,.0f}{unit} against {theirs:,.0f}{unit}" * is_lower


def cause_of(gpu: FleetGpu, peers: Sequence[FleetGpu], cases: Sequence[str]) -> Cause:
    """`cases` are those of one kernel that it is slow in."""
    rows = [gpu.rows[case] for case in cases]
    others = [peer.rows[case] for peer in peers for case in cases if case in peer.rows]

    def reading(field: Field[float], unit: str) -> str:
        return _lower((row[field] for row in rows), (row[field] for row in others), unit)

    def setting(name: str, unit: str) -> str:
        return _lower(
            [getattr(gpu.settings, name)], (getattr(p.settings, name) for p in peers), unit
        )

    if all(row.workload.startswith("link-") or row.ranks > 1 for row in rows):
        narrow = setting("pcie_lanes", " lanes") or setting("pcie_generation", ".0")
        return Cause("link", f"PCIe {narrow}" if narrow else "only its copies are slow")
    clock = reading(GPU_CLOCK_MHZ, " MHz")
    at = f", and the clock is {clock}" * bool(clock)
    if limit := setting("power_limit_watts", " W"):
        return Cause("power limit", f"it is set to {limit}{at}")
    own = {reason for row in rows for reason in _reasons(row)}
    unusual = sorted({reason for case in cases for reason in _unusual_reasons(gpu, peers, case)})
    if others_than_power := [reason for reason in unusual if reason != _POWER_CAP]:
        return Cause("throttling", f"the driver reports {listed(others_than_power)}{at}")
    if _POWER_CAP in own and (unusual or clock):
        watts = reading(GPU_POWER_WATTS, " W")
        return Cause("power limit", f"it is held at its cap{f', at {watts}' * bool(watts)}{at}")
    if memory := reading(GPU_MEMORY_CLOCK_MHZ, " MHz"):
        return Cause("clock", f"its memory runs at {memory}{at}")
    if clock:
        return Cause("clock", f"it runs at {clock}")
    if (load := max(row.other_load for row in rows)) > MOST_OTHER_LOAD:
        return Cause(UNKNOWN, f"other programs took {load:.0%} of the node's cores")
    if not any(row[GPU_CLOCK_MHZ] for row in rows):
        return Cause(UNKNOWN, "its file has no clock readings")
    return Cause(UNKNOWN, "its clocks are normal, so look for another program on the card")


def _unusual_reasons(gpu: FleetGpu, peers: Sequence[FleetGpu], case: str) -> list[str]:
    """Healthy cards reach their power limit in some cases, so only what most peers lack counts."""
    others = [peer.rows[case] for peer in peers if case in peer.rows]
    usual = Counter(reason for row in others for reason in _reasons(row))
    return [reason for reason in _reasons(gpu.rows[case]) if 2 * usual[reason] < len(others)]


def _reasons(row: Measurement) -> list[str]:
    named = row[GPU_THROTTLE_REASONS]
    return named.split(", ") if named else ["throttling"] * bool(row[GPU_THROTTLED])
