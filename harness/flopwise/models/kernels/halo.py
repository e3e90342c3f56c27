"""The halo kernel. Ranks hold blocks, as kernels/halo divides them, and swap their faces."""

import itertools
import math
from collections import Counter

from flopwise.hardware.cards import Card
from flopwise.models.kernel import Analogy, KernelModel, PublishedRatio
from flopwise.models.load import Exchange, Load, ScalingQuery, TooManyRanksError
from flopwise.models.messages import Message
from flopwise.models.work import WHOLE, Work, counted_loop, moving
from flopwise.results.fields import BYTES_PER_SECOND, number
from flopwise.results.measurement import Measurement
from flopwise.results.names import whole_number
from flopwise.results.published import fluidx3d_on_one_gpu

ROW_BYTES = number("row_bytes", "B")
"""Rows are padded to a multiple of this, and the padding is computed and sent."""

DEPTH_OPTION = "depth"
_LINE_BYTES = 64

# A face's cell costs as much as this many inner ones, by axis. From one rank's
# `boundary:periodic/exchange:AXIS` rows: an x face takes a cache line for each cell.
_GPU_FACE_COST, _CPU_FACE_COST = (12.0, 3.5, 3.5), (80.0, 3.5, 3.5)
# Packing and unpacking a ghost cell costs as much as this many updates, and each row of a box as
# much as this many cache lines of cells. From one rank's `boundary:periodic/depth:4` rows.
_GPU_GHOST_COST, _CPU_GHOST_COST = (1.0, 8.0), (3.0, 10.0)
_CACHES_STREAMED, _ANALOGY_SPREAD = 4, 0.25


def balanced_grid(ranks: int) -> tuple[int, int, int]:
    """The most even grid of ranks, with the fewest along x."""
    divisors = [n for n in range(1, math.isqrt(ranks) + 1) if ranks % n == 0]
    grids = [
        (x, y, ranks // (x * y))
        for x in divisors
        for y in divisors
        if x <= y and x * y * y <= ranks and ranks % (x * y) == 0
    ]
    return min(grids, key=sum)


def depth_of(row: Measurement) -> int:
    """The steps for each exchange."""
    return whole_number(row.options.get(DEPTH_OPTION, "")) or 1


class _Blocks:
    def __init__(self, query: ScalingQuery) -> None:
        self.edge = query.one.extent
        self.grid = balanced_grid(query.ranks)
        self.cells = [self.edge * (parts if query.weak else 1) for parts in self.grid]
        self.strides = (1, self.grid[0], self.grid[0] * self.grid[1])
        self._real_bytes = query.one.real_bytes
        self._row_cells = math.ceil(query.one[ROW_BYTES] / self._real_bytes)
        if self.cells[2] < self.grid[2]:
            raise TooManyRanksError(f"{self.edge} cells cannot be cut into {self.grid[2]} blocks")

    def pitch(self, cells: int) -> int:
        return math.ceil(cells / self._row_cells) * self._row_cells

    def faces(self, block: list[int]) -> list[int]:
        x, y, z = block
        return [y * z, self.pitch(x) * z, self.pitch(x) * y]

    @property
    def largest(self) -> list[int]:
        return [math.ceil(n / parts) for n, parts in zip(self.cells, self.grid, strict=True)]

    @property
    def middle_rank(self) -> int:
        return sum(n // 2 * s for n, s in zip(self.grid, self.strides, strict=True))

    def places(self, rank: int) -> list[int]:
        return [rank // s % parts for s, parts in zip(self.strides, self.grid, strict=True)]

    def ghost_boxes(self, rank: int, depth: int) -> dict[int, list[int]]:
        """By peer, the size of the part of the rank's block that lies within `depth` of its own."""

        def readers(axis: int, place: int) -> Counter[int]:
            cells, parts = self.cells[axis], self.grid[axis]
            first, end = (cells * p // parts for p in (place, place + 1))
            near = range(max(place - depth, 0), min(place + depth + 1, parts))
            spans = {
                p: (cells * p // parts - depth, cells * (p + 1) // parts + depth) for p in near
            }
            return +Counter({p: min(end, b) - max(first, a) for p, (a, b) in spans.items()})

        along = [readers(axis, place).items() for axis, place in enumerate(self.places(rank))]
        boxes = {
            x + self.strides[1] * y + self.strides[2] * z: [nx, ny, nz]
            for (x, nx), (y, ny), (z, nz) in itertools.product(*along)
        }
        del boxes[rank]
        return boxes

    def exchanges(self, rank: int) -> list[Exchange]:
        places = self.places(rank)
        block = [
            cells * (place + 1) // parts - cells * place // parts
            for cells, place, parts in zip(self.cells, places, self.grid, strict=True)
        ]
        sends = [
            Message(rank + side * self.strides[axis], face * self._real_bytes)
            for axis, face in enumerate(self.faces(block))
            for side in (-1, 1)
            if 0 <= places[axis] + side < self.grid[axis]
        ]
        return [Exchange(sends, overlaps=True)]


def _deep_load(query: ScalingQuery, depth: int) -> Load:
    """One exchange of `depth` layers, then that many steps, each on a layer less."""
    blocks, real_bytes = _Blocks(query), query.one.real_bytes
    line = _LINE_BYTES // real_bytes

    def updates(block: list[int], *, split_along_x: bool) -> float:
        """In the mean step. A row that has neighbours grows by a whole line at either end."""
        x, y, z = block
        wide = x + 2 * line * split_along_x
        return (x * y * z + sum(wide * (y + 2 * n) * (z + 2 * n) for n in range(1, depth))) / depth

    def exchanges(rank: int) -> list[Exchange]:
        boxes = blocks.ghost_boxes(rank, depth)
        return [Exchange([Message(p, math.prod(box) * real_bytes) for p, box in boxes.items()])]

    fixed = min(query.launch_seconds / depth, query.one.seconds / 2)
    cell_seconds = (query.one.seconds - fixed) / updates([blocks.edge] * 3, split_along_x=False)
    cell_cost, row_cost = _GPU_GHOST_COST if query.on_gpu else _CPU_GHOST_COST
    packed = sum(
        y * z * (x * cell_cost + line * row_cost)
        for x, y, z in blocks.ghost_boxes(blocks.middle_rank, depth).values()
    )
    x, y, z = (n + 2 * depth for n in blocks.largest)
    array = line * math.ceil(x / line) * y * z
    # A GPU's tiles compute their margins with or without a neighbour.
    split_along_x = blocks.grid[0] > 1 and not query.on_gpu
    return Load(
        compute_seconds=updates(blocks.largest, split_along_x=split_along_x) * cell_seconds,
        fixed_seconds=fixed,
        packing_seconds=packed * cell_seconds / depth,
        launching_seconds=2 * query.launch_seconds / depth,
        memory_bytes=(3 * array + 2 * (array - math.prod(blocks.largest))) * real_bytes,
        exchanges=exchanges,
        steps_per_exchange=depth,
        busiest_rank=blocks.middle_rank,
    )


class Halo(KernelModel):
    parameters = (ROW_BYTES,)
    usual_workload = "512"
    modelled_options = (DEPTH_OPTION,)
    spans_cards = True

    def stages(self, row: Measurement) -> dict[str, Work]:
        if depth_of(row) > 1 and row.backend == "gpu":
            return {}  # Its tiles compute their margins too, which are not counted.
        arrays = 3 * row.items * row.real_bytes
        moved = arrays if depth_of(row) == 1 else row[BYTES_PER_SECOND] * row.seconds
        return {WHOLE: moving(counted_loop(row, "cell", row.items), moved, arrays, 1)}

    def analogy(self, row: Measurement, basis: Card, card: Card) -> Analogy | None:
        """Only for AMD's cards: FluidX3D is bound by memory too. NVIDIA's follow their counts."""
        there, here = (fluidx3d_on_one_gpu().get(each.name) for each in (card, basis))
        is_streamed = row.memory_bytes > _CACHES_STREAMED * (card.cache_bytes or 0)
        has_lanes = row.precision == "fp32" or card.fp64_share >= 0.5
        if not (card.is_amd and there and here and is_streamed and has_lanes):
            return None
        speeds = [f"{each.cells_per_second / 1e6:,.0f}" for each in (there, here)]
        return Analogy(
            time_ratio=here.cells_per_second / there.cells_per_second,
            spread=_ANALOGY_SPREAD,
            sentence="That follows FluidX3D's published {} and {} MLUP/s on the two".format(*speeds)
            + f" ({there.source}).",
            sources=[there.source.partition("@")[0]],
        )

    def published_ratio(self, row: Measurement, other_card: str) -> PublishedRatio | None:
        own, its = map(fluidx3d_on_one_gpu().get, (row.device, other_card))
        if row.fits_in_cache or not (own and its):
            return None
        return PublishedRatio(own.cells_per_second / its.cells_per_second, "FluidX3D", own.source)

    def load(self, query: ScalingQuery) -> Load:
        if (depth := depth_of(query.one)) > 1:
            return _deep_load(query, depth)
        blocks, seconds = _Blocks(query), query.one.seconds
        fixed = min(query.launch_seconds, seconds / 2)
        cell_seconds = (seconds - fixed) / (blocks.pitch(blocks.edge) * blocks.edge**2)
        block = blocks.largest
        cells, faces = blocks.pitch(block[0]) * block[1] * block[2], blocks.faces(block)
        costs = _GPU_FACE_COST if query.on_gpu else _CPU_FACE_COST
        packed = sum(
            min(parts - 1, 2) * face * cost
            for parts, face, cost in zip(blocks.grid, faces, costs, strict=True)
        )
        return Load(
            compute_seconds=cells * cell_seconds,
            fixed_seconds=fixed,
            packing_seconds=packed * cell_seconds,
            launching_seconds=query.launch_seconds,
            # On the CPU, MPI moves the faces only when they are waited for.
            cover_seconds=cells * cell_seconds if query.on_gpu else 0.0,
            memory_bytes=(3 * cells + 8 * sum(faces)) * query.one.real_bytes,
            exchanges=blocks.exchanges,
            busiest_rank=blocks.middle_rank,
        )


MODEL = Halo()
