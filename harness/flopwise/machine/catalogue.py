"""The names that cards and processors go by, from those that their drivers report."""

import re

_NOISE = re.compile(r"\b(NVIDIA|GeForce|Tesla|Generation)\b| MIG .*| Blackwell Workstation Edition")
_SOCKET = re.compile(r"PCIe|SXM\d?", re.IGNORECASE)
_MEMORY = re.compile(r"\d+GB")
# Chips sold both as a board and as a module, and whether the memory size tells their models apart.
_NAMED_WITH_MEMORY = {"P100": True, "V100": False, "A100": True, "H100": False, "H200": False}
_MODULES_ONLY = ("B200", "B300")


def catalogue_name(reported: str) -> str:
    """Such as `H100 SXM` for `NVIDIA H100 80GB HBM3`."""
    name = " ".join(_NOISE.sub("", reported).split())
    chip, *details = name.replace("-", " ").split() or [reported]
    if chip in _MODULES_ONLY:
        return chip
    if chip not in _NAMED_WITH_MEMORY or "NVL" in details:
        return name
    # The driver gives no socket for Hopper's modules.
    socket = next(filter(_SOCKET.fullmatch, details), "SXM")
    socket = "PCIe" if socket.lower() == "pcie" else socket
    memory = filter(_MEMORY.fullmatch, details) if _NAMED_WITH_MEMORY[chip] else []
    return " ".join([chip, socket, *memory])


def short_cpu_name(reported: str) -> str:
    noise = r"\((R|TM)\)|@ *[\d.]+ *GHz|\b(CPU|Processor|\d+-Cores?)\b"
    return " ".join(re.sub(noise, " ", reported, flags=re.IGNORECASE).split()) or "unknown CPU"
