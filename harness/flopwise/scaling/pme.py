"""PME on many ranks, as kernels/pme divides it: slabs of the atoms and of the grid along a."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial

from flopwise.scaling.links import Message
from flopwise.scaling.load import Exchange, Load, Question, TooManyRanksError

_MOST_ATOMS, _MOST_GRID_POINTS = 100_000_000, 2**30
_WATER_ATOMS_PER_CUBIC_ANGSTROM = 0.1
# Water's excluded partners across a face are as many as the atoms in a layer this thick.
_PARTNER_LAYER_ANGSTROM = 0.45
_KERNELS_IN_A_ROW = 12  # Of one evaluation. Those of the other stream run beside them.
_MESH_STAGES = ("sort", "spread", "fft", "solve", "gather")
_TYPICAL_STAGES = {"spread": 8, "fft": 17, "solve": 3, "gather": 6, "direct": 60, "list_build": 6}
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_PARAMETERS = re.compile(
    rf"order (\d), grid {_NUMBER} x {_NUMBER} x {_NUMBER}, cutoff {_NUMBER} A, .*skin {_NUMBER} A"
)
_BOX = re.compile(rf" in {_NUMBER} x ")


@dataclass(frozen=True)
class _System:
    atoms: float
    length_angstrom: float
    """Along a."""
    grid: tuple[int, ...]
    order: int = 4
    reach_angstrom: float = 8.75

    @staticmethod
    def of(question: Question) -> "_System":
        """From the case's definition. Without one, a cube of water at Amber's settings."""
        atoms = max(question.one.extras.get("atoms") or question.one.items, 1)
        if found := _PARAMETERS.search(question.definition):
            grid = tuple(max(int(float(points)), 1) for points in found.groups()[1:4])
            box = _BOX.search(question.definition)
            # A user's system has no box in its definition, but about a grid point for each Å.
            length = max(float(box[1]) if box else grid[0], 1)
            return _System(atoms, length, grid, int(found[1]), float(found[5]) + float(found[6]))
        edge = (atoms / _WATER_ATOMS_PER_CUBIC_ANGSTROM) ** (1 / 3)
        return _System(atoms, edge, (2 * math.ceil(edge / 2),) * 3)

    def grown(self, times: int) -> "_System":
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
        reach = self.reach_angstrom / thickness
        shares = {slabs - k: min(reach - k + 1, 1) for k in range(1, min(int(reach) + 2, slabs))}
        if slabs > 1:
            shares[1] = min(shares.get(1, 0) + _PARTNER_LAYER_ANGSTROM / thickness, 1)
        return {distance: own * share for distance, share in shares.items() if share > 0}

    def halo_planes(self, slab: int, slabs: int) -> list[int]:
        """Those of other slabs that it spreads to. They are not wrapped round."""
        planes = self.grid[0]
        first, end = planes * slab // slabs, planes * (slab + 1) // slabs
        return [first - 1, *range(end, math.ceil(planes * (slab + 1) / slabs) + self.order)]


def _part(points: int, index: int, parts: int) -> int:
    return points * (index + 1) // parts - points * index // parts


def _slab_exchanges(system: _System, real: int, ranks: int, rank: int) -> list[Exchange]:
    planes, rows, _ = system.grid

    def halo_of(slab: int) -> Counter[tuple[int, int]]:
        """Planes by owner and lap: a halo that goes right round travels in two messages."""
        return Counter(
            (((plane % planes + 1) * ranks - 1) // planes, plane // planes)
            for plane in system.halo_planes(slab, ranks)
        )

    plane_bytes, run_bytes = rows * system.grid[2] * real, 2 * system.run * real
    near = {(rank + distance) % ranks for distance in range(-system.order - 2, 2)}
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


def _dedicated_exchanges(system: _System, real: int, ranks: int, rank: int) -> list[Exchange]:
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


def _refuse_too_many(system: _System, ranks: int) -> None:
    if ranks > (planes := min(system.grid[:2])):
        raise TooManyRanksError(f"each rank needs one of the grid's {planes} planes")
    if system.atoms > _MOST_ATOMS or math.prod(system.grid) > _MOST_GRID_POINTS:
        raise TooManyRanksError("the kernel takes 100 million atoms and 2³⁰ grid points")


def _stage_seconds(question: Question, total: float) -> defaultdict[str, float]:
    """`total`, divided as the stages are. On a GPU they overlap, and add up to more."""
    stages = {name: s for name, s in question.one.stages.items() if name != "communication"}
    weights = stages if stages.get("direct", 0) > 0 else _TYPICAL_STAGES
    each = total / sum(weights.values())
    return defaultdict(float, {name: each * weight for name, weight in weights.items()})


def load(question: Question) -> Load:
    one, ranks, real = question.one, question.ranks, question.one.real_bytes
    measured = _System.of(question)
    system = measured.grown(question.growth)
    _refuse_too_many(system, ranks)
    fixed = min(_KERNELS_IN_A_ROW * question.launch_seconds, 0.8 * one.seconds)
    stages = _stage_seconds(question, one.seconds - fixed)

    # Each of these is the busiest rank's part, over what the measured rank had.
    slabs, grid_slabs = (ranks - 1, 1) if question.dedicated else (ranks, ranks)
    own = system.atoms / slabs / measured.atoms
    held = own + sum(system.copies(slabs).values()) / measured.atoms
    plane = system.grid[1] * system.grid[2] / math.prod(measured.grid)
    planes = math.ceil(system.grid[0] / grid_slabs) * plane
    stored = planes + (system.order + 1) * plane * (grid_slabs > 1)
    on_mesh = question.growth / grid_slabs
    fft = planes * math.log(8 * math.prod(system.grid), 8 * math.prod(measured.grid))
    parts = {"fft": fft, "solve": planes, "spread": (on_mesh + stored) / 2}
    mesh = sum(stages[name] * parts.get(name, on_mesh) for name in _MESH_STAGES)
    pairs = stages["direct"] * own
    direct = pairs + stages["list_build"] * held

    plan = _dedicated_exchanges if question.dedicated else _slab_exchanges
    exchanges = partial(plan, system, real, ranks)
    busiest = 0 if question.dedicated else ranks - 1
    sent = [message.bytes for exchange in exchanges(busiest) for message in exchange.sends]
    # The solve streams 5 reals for each wave. Packing and unpacking each read and write a byte.
    byte_seconds = stages["solve"] / (5 * real * measured.grid[0] * measured.grid[1] * measured.run)

    grid_reals = real * math.prod(measured.grid)
    grid_bytes = one.extras.get("rank_grid_bytes", 2.5 * grid_reals)
    atom_bytes = max(one.extras.get("rank_memory_bytes", 0.0) - grid_bytes, 0)
    if question.dedicated:
        memory = max(atom_bytes * own, grid_bytes * planes + 4 * real * 4 * system.atoms)
    else:
        memory = atom_bytes * (own + held) / 2 + grid_bytes * planes + grid_reals * stored
    return Load(
        compute_seconds=max(mesh, direct) if question.dedicated else mesh + direct,
        fixed_seconds=fixed,
        packing_seconds=4 * sum(sent) * byte_seconds,
        launching_seconds=2 * len(sent) * question.launch_seconds,
        cover_seconds=pairs if question.on_gpu else 0.0,
        memory_bytes=memory + 2 * sum(sent),
        exchanges=exchanges,
        busiest_rank=busiest,
    )
