"""NVIDIA's management library, on machines that may lack it or any one of its readings."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

_P2P_NVLINK = 2
_P2P_OK = 0
# nvmlGpuTopologyLevel_t: the nearest thing that two cards have in common.
_ROUTES = {
    0: "same board",
    10: "PCIe switch",
    20: "PCIe switches",
    30: "PCIe host bridge",
    40: "same NUMA node",
    50: "across NUMA nodes",
}


@functools.cache
def _library() -> Any:
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return pynvml


def query(function: str, *arguments: object) -> Any:
    """What `nvmlFUNCTION(arguments)` returns, or None where it has no answer."""
    library = _library()
    if library is None or None in arguments or not hasattr(library, f"nvml{function}"):
        return None
    try:
        return getattr(library, f"nvml{function}")(*arguments)
    except library.NVMLError:
        return None


def card(uuid: str) -> Any:
    """A card's handle. NVML and CUDA number cards differently, so only the UUID is safe."""
    return query("DeviceGetHandleByUUID", uuid)


def driver_version() -> str:
    return str(query("SystemGetDriverVersion") or "")


def settings(uuid: str) -> dict[str, float]:
    """What an administrator or a bad slot can hold a card back by, as far as the driver says."""
    handle = card(uuid) if uuid else None
    found = {
        "power_limit_watts": (query("DeviceGetEnforcedPowerLimit", handle) or 0) / 1000,
        # The most that this slot allows. An idle card drops to the first generation.
        "pcie_generation": query("DeviceGetMaxPcieLinkGeneration", handle),
        "pcie_lanes": query("DeviceGetCurrPcieLinkWidth", handle),
    }
    return {name: value for name, value in found.items() if value}


def links(uuids: Sequence[str]) -> list[dict[str, Any]]:
    """How each pair of the cards is connected."""
    cards = list(enumerate(map(card, uuids)))
    return [
        {"gpus": [i, j], "link": _link(first, second)}
        for (i, first), (j, second) in itertools.combinations(cards, 2)
    ]


def _link(first: Any, second: Any) -> str:
    if query("DeviceGetP2PStatus", first, second, _P2P_NVLINK) == _P2P_OK:
        return "NVLink"
    return _ROUTES.get(query("DeviceGetTopologyCommonAncestor", first, second), "unknown")
