"""How many steps of the halo kernel to take for each exchange."""

import math
from dataclasses import replace

from flopwise.base.groups import grouped
from flopwise.hardware.links import Fabric
from flopwise.models.kernels.halo import DEPTH_OPTION, depth_of
from flopwise.models.ranks import ProjectedStep, predict
from flopwise.results.comparable import comparable
from flopwise.results.measurement import Measurement, Rows


def _kind(row: Measurement) -> tuple[object, ...]:
    # On one rank, a strong case does the same work as a weak one.
    options = {k: v for k, v in row.options.items() if k not in (DEPTH_OPTION, "scaling")}
    place = row.machine, row.device, row.backend, row.ranks, row.threads
    return place, row.kernel, row.precision, options


def _by_depth(one: Measurement, rows: Rows) -> dict[str, dict[int, Measurement]]:
    """The rows that differ from `one` only in size and depth: by workload, and then by depth."""
    kind = _kind(one)
    alike = [row for row in rows if _kind(row) == kind and comparable(row, one)]
    by_size = grouped(alike, lambda row: row.workload)
    return {workload: {depth_of(row): row for row in same} for workload, same in by_size.items()}


def plain_of(one: Measurement, rows: Rows) -> Measurement:
    """The same case with one step for each exchange. `one` itself, if that was not timed."""
    return one if depth_of(one) == 1 else _by_depth(one, rows).get(one.workload, {}).get(1, one)


class Depths:
    """The sizes at which the case of `one` was timed at other depths too."""

    def __init__(self, one: Measurement, rows: Rows) -> None:
        self._own, self._cache_bytes = depth_of(one), one.cache_bytes
        sizes = _by_depth(one, rows).values()
        self._sizes = [size for size in sizes if len(size) > 1 and self._own in size]

    def __bool__(self) -> bool:
        return bool(self._sizes)

    def in_cache(self, block_bytes: float) -> bool:
        return block_bytes <= self._cache_bytes

    def steps(
        self, one: Measurement, ranks: int, fabric: Fabric, block_bytes: float, *, weak: bool
    ) -> dict[int, ProjectedStep]:
        """A step on `ranks` ranks, at each depth that was timed.

        A depth saves trips to memory, which a block in the cache does not make. So the gains are
        those of the nearest size on the block's side of the cache. Empty if there is no such size.
        """
        cached = self.in_cache(block_bytes)
        usable = [size for size in self._sizes if size[self._own].fits_in_cache == cached]
        if not usable:
            return {}

        def distance(size: dict[int, Measurement]) -> float:
            return abs(math.log1p(size[self._own].memory_bytes) - math.log1p(block_bytes))

        timed = min(usable, key=distance)

        def step(depth: int) -> ProjectedStep:
            ratio = timed[depth].seconds / timed[self._own].seconds
            options = {**one.options, DEPTH_OPTION: str(depth)}
            row = replace(one, options=options, seconds=one.seconds * ratio)
            return predict(row, ranks, fabric, weak=weak)

        return {depth: step(depth) for depth in sorted(timed)}
