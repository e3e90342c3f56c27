"""What each stage of a measured case asks of a card: instructions, bytes and launches.

The hot loops' instructions are counted in their machine code (counts.toml), and the row says how
often each loop ran. Bytes are what the algorithm must move.
"""

import math
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from flopwise_plots.tables import Measurement

WHOLE = "whole"
"""The one stage of a kernel that reports none."""

_ELECTRON_REALS = 16
_CANDIDATES_PER_LISTED_ATOM = 3  # An estimate. It weighs about 2% of an evaluation's arithmetic.
_CLUSTER_ATOMS = 8
_LIST_ENTRY_BYTES = 5


@dataclass(frozen=True, kw_only=True)
class Work:
    """In one iteration. Instructions are counted for each thread, and include the arithmetic."""

    instructions: float = 0.0
    fp64: float = 0.0
    fp32: float = 0.0
    flops: float = 0.0
    bytes: float = 0.0
    footprint_bytes: float = 0.0
    """The memory that those bytes are in, which says whether a cache can serve them."""
    launches: float = 0.0


@cache
def counts() -> Mapping[str, Any]:
    return tomllib.loads(Path(__file__).with_name("counts.toml").read_text(encoding="utf-8"))


def _loop(row: Measurement, name: str, passes: float) -> Work:
    each = counts()[row.kernel][name][row.precision]
    return Work(**{field: number * passes for field, number in each.items()})


def _arithmetic(row: Measurement, flops: float, *, per_operation: float) -> Work:
    """Code that has not been counted, taken to have another instruction beside each operation."""
    operations = flops / per_operation
    return Work(instructions=2 * operations, flops=flops, **{row.precision: operations})


def _moving(work: Work, moved: float, footprint: float, launches: float) -> Work:
    return replace(work, bytes=moved, footprint_bytes=footprint, launches=launches)


def _avalanche(row: Measurement) -> dict[str, Work]:
    trials = row.items * row.extras["trials_per_collision"]
    work = _loop(row, "gem_trial" if row.workload == "gem" else "gap_trial", trials)
    # An electron lives in registers, between being written to the queue and read from it.
    electrons = float(row.options["electrons"]) * max(row.extras["gain"], 1)
    queue = electrons * _ELECTRON_REALS * row.real_bytes
    return {WHOLE: _moving(work, 2 * queue, queue, 1)}


def _halo(row: Measurement) -> dict[str, Work]:
    arrays = 3 * row.items * row.real_bytes
    return {WHOLE: _moving(_loop(row, "cell", row.items), arrays, arrays, 1)}


def _pme(row: Measurement) -> dict[str, Work]:
    real, atoms, pairs = row.real_bytes, row.items, row.extras["computed_pairs"]
    order = int(row.options.get("order", 4))
    forces_only, upkeep = order == 5, 1 / row.extras["upkeep_interval"]
    # The real grid, its waves, a half-size table, and for `deterministic` a grid of integers.
    bytes_per_point = 2.5 * real + (8 if "variant" in row.options else 0)
    points = row.extras["rank_grid_bytes"] / bytes_per_point
    grid, quads, listed = points * real, atoms * 4 * real, pairs / _CLUSTER_ATOMS
    pair_list = listed * _LIST_ENTRY_BYTES

    sorting = _arithmetic(row, 20 * atoms * upkeep, per_operation=1.5)
    # Two real transforms of three passes each. Most of their operations are additions.
    transforms = _arithmetic(row, 5 * points * math.log2(points), per_operation=1.3)
    solve = _arithmetic(row, 3.5 * points, per_operation=1.2)
    if row.precision == "fp32" and not forces_only:  # Each wave's energy is converted and added.
        solve = replace(solve, fp64=points)
    direct = _loop(row, "pair" if forces_only else "pair_with_energy", pairs)
    listing = _loop(row, "list_candidate", _CANDIDATES_PER_LISTED_ATOM * listed * upkeep)
    stages = {
        "sort": _moving(sorting, 3 * quads * upkeep, quads, 6 * upkeep),
        "spread": _moving(_loop(row, f"spread_atom_{order}", atoms), 3 * grid + quads, grid, 2),
        "fft": _moving(transforms, 12 * grid, 2 * grid, 6),
        "solve": _moving(solve, 2.5 * grid, 1.5 * grid, 1),
        "gather": _moving(_loop(row, f"gather_atom_{order}", atoms), grid + 2 * quads, grid, 1),
        "direct": _moving(direct, pair_list + 6 * quads, pair_list + 3 * quads, 3),
        "list_build": _moving(listing, pair_list * upkeep, pair_list, 10 * upkeep),
    }
    return {name: work for name, work in stages.items() if row.stages.get(name, 0) > 0}


def _any_kernel(row: Measurement) -> dict[str, Work]:
    """From the rates that its rows give."""
    flops, moved = (row.extras.get(f"{n}_per_second", 0) * row.seconds for n in ("flops", "bytes"))
    if flops <= 0 and moved <= 0:
        return {}
    footprint = row.extras.get("working_set_bytes", moved)
    return {WHOLE: _moving(_arithmetic(row, flops, per_operation=1.5), moved, footprint, 1)}


_KERNELS: Mapping[str, Callable[[Measurement], dict[str, Work]]] = {
    "avalanche": _avalanche,
    "halo": _halo,
    "pme": _pme,
}


def stage_work(row: Measurement) -> dict[str, Work]:
    """By stage. Empty where the row does not say enough."""
    if row.precision not in ("fp32", "fp64") or row.ranks != 1:
        return {}
    try:
        stages = _KERNELS.get(row.kernel, _any_kernel)(row)
    except (KeyError, ValueError, ZeroDivisionError):
        return {}
    numbers = (number for work in stages.values() for number in vars(work).values())
    busy = all(work.instructions + work.bytes > 0 for work in stages.values())
    counted = any(work.instructions for work in stages.values()) or row.kernel not in _KERNELS
    return stages if busy and counted and all(0 <= number < 1e40 for number in numbers) else {}


def roofline_counts(row: Measurement) -> tuple[float, float] | None:
    """The flops and the bytes of one iteration on one rank. A row's own flops come first."""
    stages = stage_work(row).values()
    own = row.extras.get("flops_per_second", 0) * row.seconds
    flops, moved = own or sum(work.flops for work in stages), sum(work.bytes for work in stages)
    return (flops, moved) if flops > 0 and moved > 0 else None
