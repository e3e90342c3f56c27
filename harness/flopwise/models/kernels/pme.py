"""PME. Ranks hold slabs of the atoms and of the grid along a, as kernels/pme divides them."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial

from flopwise.base.units import power_of_two, tiny
from flopwise.hardware.cards import Card
from flopwise.models.kernel import Analogy, Fp32Error, KernelModel, PublishedRatio
from flopwise.models.load import Exchange, Load, ScalingQuery, TooManyRanksError
from flopwise.models.md_step import fitted_law
from flopwise.models.messages import Message
from flopwise.models.programs import NEAR
from flopwise.models.work import Work, arithmetic, counted_loop, counts, moving
from flopwise.results.fields import MOST_SIZE, RANK_MEMORY_BYTES, STEP_FS, flag, number, numbers
from flopwise.results.measurement import Measurement, Size
from flopwise.results.published import USUAL_SUITE, md_on_one_gpu

LENGTH_ANGSTROM = number("length_angstrom", "Å")
GRID = numbers("grid", "points")
ORDER = number("order")
CUTOFF_ANGSTROM = number("cutoff_angstrom", "Å")
SKIN_ANGSTROM = number("skin_angstrom", "Å")
WITH_ENERGY = flag("with_energy")
DETERMINISTIC = flag("deterministic")
CLUSTER_ATOMS = number("cluster_atoms", "atoms")
LIST_ENTRY_BYTES = number("list_entry_bytes", "B")
# Those of dynamics. A rank's copies and its mesh reach farther on either side.
SORT_INTERVAL = number("sort_interval", "steps")
MOLECULE_BYTES = number("molecule_bytes", "B")
BORDER_ANGSTROM = number("border_angstrom", "Å")
SPARE_PLANES = number("spare_planes")
MOST_GRID_POINTS = number("most_grid_points", "points", default=math.inf)

COMPUTED_PAIRS = number("computed_pairs", "pairs")
UPKEEP_INTERVAL = number("upkeep_interval", "evaluations")
RANK_GRID_BYTES = number("rank_grid_bytes", "B")
FORCE_ERROR = number("force_error")

_CANDIDATES_PER_LISTED_ATOM = 3  # An estimate. It weighs about 2% of an evaluation's arithmetic.
_WATER_ATOMS_PER_CUBIC_ANGSTROM = 0.1
# Water's excluded partners across a face are as many as the atoms in a layer this thick.
_PARTNER_LAYER_ANGSTROM = 0.45
_ANALOGY_SPREAD = 0.3
_KERNELS_IN_A_ROW = 12  # Of one evaluation. Those of the other stream run beside them.
_MESH_STAGES = ("sort", "spread", "fft", "solve", "gather")
_TYPICAL_STAGES = {"spread": 8, "fft": 17, "solve": 3, "gather": 6, "direct": 60, "list_build": 6}


@dataclass(frozen=True)
class _Box:
    atoms: float
    length_angstrom: float
    """Along a."""
    grid: tuple[int, ...]
    order: int
    reach_angstrom: float
    border_angstrom: float
    spare_planes: int

    @staticmethod
    def of(row: Measurement) -> "_Box":
        grid = tuple(max(int(points), 1) for points in (*row[GRID], 1, 1)[:3])
        reach = row[CUTOFF_ANGSTROM] + row[SKIN_ANGSTROM]
        spare = row[BORDER_ANGSTROM], int(row[SPARE_PLANES])
        return _Box(row.extent, row[LENGTH_ANGSTROM], grid, int(row[ORDER]), reach, *spare)

    def grown(self, times: int) -> "_Box":
        stretch = times ** (1 / 3)
        grid = tuple(round(points * stretch) for points in self.grid)
        length = self.length_angstrom * stretch
        return replace(self, atoms=self.atoms * times, length_angstrom=length, grid=grid)

    @property
    def run(self) -> int:
        """The waves along c."""
        return self.grid[2] // 2 + 1

    def copies(self, slabs: int) -> dict[int, float]:
        """How many of a slab's atoms each other slab holds, by its distance upwards."""
        own, thickness = self.atoms / slabs, self.length_angstrom / slabs
        reach = (self.reach_angstrom + self.border_angstrom) / thickness
        shares = {slabs - k: min(reach - k + 1, 1) for k in range(1, min(int(reach) + 2, slabs))}
        if slabs > 1:
            layer = self.border_angstrom or _PARTNER_LAYER_ANGSTROM
            shares[1] = min(shares.get(1, 0) + layer / thickness, 1)
        return {distance: own * share for distance, share in shares.items() if share > 0}

    def halo_planes(self, slab: int, slabs: int) -> list[int]:
        """Those of other slabs that it spreads to. They are not wrapped round."""
        planes = self.grid[0]
        first, end = planes * slab // slabs, planes * (slab + 1) // slabs
        last = math.ceil(planes * (slab + 1) / slabs) + self.order + self.spare_planes
        return [*range(first - 1 - self.spare_planes, first), *range(end, last)]


def _part(points: int, index: int, parts: int) -> int:
    return points * (index + 1) // parts - points * index // parts


def _slab_exchanges(system: _Box, real: int, ranks: int, rank: int) -> list[Exchange]:
    planes, rows, _ = system.grid

    def halo_of(slab: int) -> Counter[tuple[int, int]]:
        """Planes by owner and lap: a halo that goes right round travels in two messages."""
        return Counter(
            (((plane % planes + 1) * ranks - 1) // planes, plane // planes)
            for plane in system.halo_planes(slab, ranks)
        )

    plane_bytes, run_bytes = rows * system.grid[2] * real, 2 * system.run * real
    distances = range(-system.order - 2 - system.spare_planes, 2 + system.spare_planes)
    near = {(rank + distance) % ranks for distance in distances}
    halo = [Message(owner, n * plane_bytes) for (owner, _), n in halo_of(rank).items()]
    halo_back = [
        Message(slab, n * plane_bytes)
        for slab in near
        for (owner, _), n in halo_of(slab).items()
        if owner == rank
    ]
    there, back = (
        [
            Message(peer, _part(own, rank, ranks) * _part(theirs, peer, ranks) * run_bytes)
            for peer in range(ranks)
        ]
        for own, theirs in ((planes, rows), (rows, planes))
    )
    positions, forces = (
        [Message((rank + sign * k) % ranks, 4 * real * n) for k, n in system.copies(ranks).items()]
        for sign in (1, -1)
    )
    mesh = (Exchange(sends, overlaps=True) for sends in (halo, there, back, halo_back))
    return [Exchange(positions), *mesh, Exchange(forces)]


def _dedicated_exchanges(system: _Box, real: int, ranks: int, rank: int) -> list[Exchange]:
    """Rank 0 gets every position and returns every force, so its link is the narrow one."""
    slabs = ranks - 1
    share_bytes = 4 * real * system.atoms / slabs
    if rank == 0:
        return [Exchange([Message(peer, share_bytes) for peer in range(1, ranks)])] * 2
    return [
        Exchange(
            [
                Message(1 + (rank - 1 + sign * k) % slabs, 4 * real * n)
                for k, n in system.copies(slabs).items()
            ]
        )
        for sign in (1, -1)
    ]


def _stage_seconds(query: ScalingQuery, total: float) -> defaultdict[str, float]:
    """`total`, divided as the stages are. On a GPU they overlap, and add up to more."""
    stages = {name: s for name, s in query.one.stages.items() if name != "communication"}
    weights = stages if stages.get("direct", 0) > 0 else _TYPICAL_STAGES
    each = total / sum(weights.values())
    return defaultdict(float, {name: each * weight for name, weight in weights.items()})


class Pme(KernelModel):
    parameters = (LENGTH_ANGSTROM, GRID, ORDER, CUTOFF_ANGSTROM, CLUSTER_ATOMS)
    usual_workload = "cellulose"
    modelled_options = ("order", "variant", "split", "step")

    def title(self, row: Measurement) -> str:
        return "MD step" if STEP_FS in row else "PME"

    def stages(self, row: Measurement) -> dict[str, Work]:
        real, atoms, pairs, order = row.real_bytes, row.items, row[COMPUTED_PAIRS], int(row[ORDER])
        is_counted = f"spread_atom_{order}" in counts()["pme"]
        if not (is_counted and pairs and row[UPKEEP_INTERVAL] and row[RANK_GRID_BYTES]):
            return {}
        upkeep = 1 / row[UPKEEP_INTERVAL]
        # The real grid, its waves, a half-size table, and for `deterministic` a grid of integers.
        points = row[RANK_GRID_BYTES] / (2.5 * real + 8 * row[DETERMINISTIC])
        grid, quads, listed = points * real, atoms * 4 * real, pairs / row[CLUSTER_ATOMS]
        pair_list = listed * row[LIST_ENTRY_BYTES]

        moves = STEP_FS in row
        sortings = 1 / (row[SORT_INTERVAL] or row[UPKEEP_INTERVAL])
        molecules = atoms / 3 * row[MOLECULE_BYTES]
        sorting = arithmetic(row, 20 * atoms * sortings, per_operation=1.5)
        # Two real transforms of three passes each. Most of their operations are additions.
        transforms = arithmetic(row, 5 * points * math.log2(points), per_operation=1.3)
        solve = arithmetic(row, 3.5 * points, per_operation=1.2)
        if (
            row.precision == "fp32" and row[WITH_ENERGY]
        ):  # Each wave's energy is converted and added.
            solve = replace(solve, fp64=points)
        loop = "pair_with_wells" if moves else "pair_with_energy" if row[WITH_ENERGY] else "pair"
        direct = counted_loop(row, loop, pairs)
        listing = counted_loop(row, "list_candidate", _CANDIDATES_PER_LISTED_ATOM * listed * upkeep)
        stages = {
            "sort": moving(sorting, 3 * quads * sortings, quads, 6 * sortings),
            "spread": moving(
                counted_loop(row, f"spread_atom_{order}", atoms), 3 * grid + quads, grid, 2
            ),
            "fft": moving(transforms, 12 * grid, 2 * grid, 6),
            "solve": moving(solve, 2.5 * grid, 1.5 * grid, 1),
            "gather": moving(
                counted_loop(row, f"gather_atom_{order}", atoms), grid + 2 * quads, grid, 1
            ),
            "direct": moving(direct, pair_list + 6 * quads, pair_list + 3 * quads, 3),
            "list_build": moving(listing, pair_list * upkeep, pair_list, 10 * upkeep),
            "integrate": moving(
                counted_loop(row, "molecule", atoms / 3), 2 * molecules + 3 * quads, molecules, 1
            ),
            "migrate": moving(
                arithmetic(row, 20 * atoms * upkeep, per_operation=1.5),
                5 * molecules * upkeep,
                2 * molecules,
                8 * upkeep,
            ),
        }
        return {name: work for name, work in stages.items() if row.stages.get(name, 0) > 0}

    def analogy(self, row: Measurement, basis: Card, card: Card) -> Analogy | None:
        """The law of a whole step, with the constants of OpenMM, which has the most figures."""
        own = [speed for speed in md_on_one_gpu() if speed.card == card.name]
        near = any(1 / NEAR <= speed.atoms / row.extent <= NEAR for speed in own)
        if card.is_amd and not (near and row.precision == "fp32"):
            return None
        there, here = (fitted_law().seconds(c, "openmm", row.extent) for c in (card, basis))
        cards = "this card and others" if own else "other cards"
        return Analogy(
            time_ratio=there / here,
            spread=_ANALOGY_SPREAD,
            sentence=f"That follows the published speeds of molecular dynamics on {cards}.",
            sources=sorted({speed.publisher for speed in own}),
        )

    def published_ratio(self, row: Measurement, other_card: str) -> PublishedRatio | None:
        """OpenMM's, within the latest version that both have, or else each card's latest."""
        near = [
            speed
            for speed in md_on_one_gpu()
            if (speed.program, speed.suite) == ("openmm", USUAL_SUITE)
            and 1 / NEAR <= speed.atoms / row.extent <= NEAR
        ]
        pairs = [(a, b) for a in near if a.card == row.device for b in near if b.card == other_card]
        if not pairs:
            return None
        own, its = max(
            pairs, key=lambda pair: (pair[0].version == pair[1].version, pair[0].version)
        )
        return PublishedRatio(its.step_seconds / own.step_seconds, "OpenMM", own.source)

    def resized(self, row: Measurement, size: Size, growth: float) -> Measurement:
        """A cube of water, with about a grid point for each Å."""
        edge = (size.value / _WATER_ATOMS_PER_CUBIC_ANGSTROM) ** (1 / 3)
        cube = {LENGTH_ANGSTROM.name: edge, GRID.name: [2 * math.ceil(edge / 2)] * 3}
        row = super().resized(row, size, growth)
        values = {**row.values, RANK_GRID_BYTES.name: row[RANK_GRID_BYTES] * growth}
        return replace(row, values=values, parameters={**row.parameters, **cube})

    def load(self, query: ScalingQuery) -> Load:
        one, ranks, real = query.one, query.ranks, query.one.real_bytes
        measured = _Box.of(one)
        system = measured.grown(query.growth)
        if ranks > (most := min(system.grid[:2])):
            raise TooManyRanksError(f"each rank needs one of the grid's {most} planes")
        if system.atoms > one[MOST_SIZE] or math.prod(system.grid) > one[MOST_GRID_POINTS]:
            atoms, points = one[MOST_SIZE] / 1e6, power_of_two(one[MOST_GRID_POINTS])
            raise TooManyRanksError(
                f"the kernel takes {atoms:g} million atoms and {points} grid points"
            )
        dedicated = query.options.get("split") == "dedicated"
        fixed = min(_KERNELS_IN_A_ROW * query.launch_seconds, 0.8 * one.seconds)
        stages = _stage_seconds(query, one.seconds - fixed)

        # Each of these is the busiest rank's part, over what the measured rank had.
        slabs, grid_slabs = (ranks - 1, 1) if dedicated else (ranks, ranks)
        own = system.atoms / slabs / measured.atoms
        held = own + sum(system.copies(slabs).values()) / measured.atoms
        plane = system.grid[1] * system.grid[2] / math.prod(measured.grid)
        planes = math.ceil(system.grid[0] / grid_slabs) * plane
        stored = planes + (system.order + 1 + 2 * system.spare_planes) * plane * (grid_slabs > 1)
        on_mesh = query.growth / grid_slabs
        fft = planes * math.log(8 * math.prod(system.grid), 8 * math.prod(measured.grid))
        parts = {"fft": fft, "solve": planes, "spread": (on_mesh + stored) / 2}
        mesh = sum(stages[name] * parts.get(name, on_mesh) for name in _MESH_STAGES)
        pairs = stages["direct"] * own
        motion = (stages["integrate"] + stages["migrate"]) * own
        direct = pairs + stages["list_build"] * held + motion

        plan = _dedicated_exchanges if dedicated else _slab_exchanges
        exchanges = partial(plan, system, real, ranks)
        busiest = 0 if dedicated else ranks - 1
        sent = [message.bytes for exchange in exchanges(busiest) for message in exchange.sends]
        # The solve streams 5 reals for each wave. Packing and unpacking each read and write a byte.
        byte_seconds = stages["solve"] / (
            5 * real * measured.grid[0] * measured.grid[1] * measured.run
        )

        grid_reals = real * math.prod(measured.grid)
        grid_bytes = one[RANK_GRID_BYTES] or 2.5 * grid_reals
        atom_bytes = max(one[RANK_MEMORY_BYTES] - grid_bytes, 0)
        if dedicated:
            memory = max(atom_bytes * own, grid_bytes * planes + 4 * real * 4 * system.atoms)
        else:
            memory = atom_bytes * (own + held) / 2 + grid_bytes * planes + grid_reals * stored
        return Load(
            compute_seconds=max(mesh, direct) if dedicated else mesh + direct,
            fixed_seconds=fixed,
            packing_seconds=4 * sum(sent) * byte_seconds,
            launching_seconds=2 * len(sent) * query.launch_seconds,
            cover_seconds=pairs if query.on_gpu else 0.0,
            memory_bytes=memory + 2 * sum(sent),
            exchanges=exchanges,
            busiest_rank=busiest,
        )

    def fp32_error(self, single: Measurement, double: Measurement) -> Fp32Error | None:
        if not (FORCE_ERROR in single and FORCE_ERROR in double):
            return super().fp32_error(single, double)
        return Fp32Error(
            value=(value := single[FORCE_ERROR]),
            brief=f"{tiny(value)} of the forces",
            meaning="RMS error of the forces over their RMS, against FP64",
            scale=f"FP64 has {tiny(double[FORCE_ERROR])}",
            sentence=f"FP32's forces are off by {value:.1e} of their size (measured).",
        )


MODEL = Pme()
