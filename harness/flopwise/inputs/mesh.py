"""A field map's mesh, in whatever format: its checks, and the file that the binary reads."""

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from flopwise.base.files import error_at
from flopwise.inputs.text import quoted, read_text

MOST_ELEMENTS = 20_000_000
UM_PER_UNIT = {"um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
GAS, DIELECTRIC, CONDUCTOR = range(3)

# After an element's four corners come the middles of the edges between these.
_EDGES = ((0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3))
_CORNERS_OF_FACES = ((0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3))
_MIDDLES_OF_FACES = ((4, 5, 6), (4, 7, 8), (6, 7, 9), (5, 8, 9))
_MOST_BEND = 0.4
_TO_FORM = str.maketrans("123456789+", "000000000-")
MOST_WEIGHTING_VOLTS = 1.5
"""A weighting field runs from 0 to 1, and overshoots a little."""
_GAS_TOLERANCE = 0.01
_LEAST_CONDUCTOR_PERMITTIVITY = 1e6

Numbers = NDArray[np.float64]
Whole = NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """Numbers from a file, with the line that each row stands in."""

    path: Path
    values: Numbers
    lines: Whole

    @staticmethod
    def parse(
        path: Path, texts: Sequence[str], lines: Sequence[int], columns: int, what: str
    ) -> "Rows":
        """Columns past those are left out."""
        if not texts:
            raise error_at(path, None, f"it has no {what}")

        def parsed(some: Sequence[str]) -> Numbers | None:
            try:
                return np.loadtxt(some, usecols=range(columns), ndmin=2, comments=None)
            except ValueError:
                return None

        if (values := parsed(texts)) is not None:
            return Rows(path, values, np.asarray(lines))
        good, bad = 0, len(texts)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if parsed(texts[good:middle]) is None else (middle, bad)
        shown = quoted(texts[good].encode())
        raise error_at(path, lines[good], f"{what} take {columns} numbers, and this is {shown}")

    def refuse(self, wrong: NDArray[np.bool_], cause: str, subjects: Numbers | None = None) -> None:
        """`cause` may have a {} for the first wrong one of `subjects`."""
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0])
            subject = "" if subjects is None else f"{subjects[first]:.15g}"
            raise error_at(self.path, int(self.lines[first[0]]), cause.replace("{}", subject, 1))

    def with_values(self, values: Numbers) -> "Rows":
        return Rows(self.path, values, self.lines)

    def places_of(self, wanted: Numbers, what: str) -> Whole:
        """The rows whose first column holds these numbers, and -1 where none does."""
        order = np.argsort(self.values[:, 0], kind="stable")
        numbers = self.values[order, 0]
        twice = np.zeros(len(order), bool)
        twice[order[1:]] = numbers[1:] == numbers[:-1]
        self.refuse(twice, f"{what} {{}} is there twice", self.values[:, 0])
        places = np.minimum(np.searchsorted(numbers, wanted), len(order) - 1)
        return np.where(numbers[places] == wanted, order[places], -1)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """What a format's reader found."""

    nodes: Rows
    """Number, x, y and z."""
    elements: Rows
    """The material's number, and ten nodes' in the order of ANSYS and Elmer."""
    volts: Rows
    """A node's number, and its potential."""
    permittivities: Mapping[float, float]
    materials_file: Path
    unit: str = ""
    """Empty where the files do not state one."""
    counts_elements: bool = True
    """Whether the files say how many there are. If not, the mesh must show that none is lost."""


@dataclass(frozen=True)
class Mesh:
    nodes: Numbers
    """x, y and z in µm, and the potential in V."""
    elements: NDArray[np.uint32]
    """Ten nodes, and GAS, DIELECTRIC or CONDUCTOR."""

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.write(struct.pack("<8sQQ", b"FLOPMAP1", len(self.nodes), len(self.elements)))
            self.nodes.astype("<f8", copy=False).tofile(file)
            self.elements.astype("<u4", copy=False).tofile(file)


def read_lines(path: Path) -> list[str]:
    """With no line end after it, the last number is whole only if none above goes on further."""
    texts = read_text(path).split("\n")
    if re.fullmatch(r"\s*[-+.\d]([^#]*[^#\s])?", texts[-1]):
        words = (re.split(r"[\s,]|(?<=\d)-", text.rstrip())[-1] for text in texts[-1000:])
        *above, last = (word.lstrip("-").translate(_TO_FORM) for word in words)
        if any(form != last and form.startswith(last) for form in above):
            cause = "the last number may be cut off. If it is whole, put a line end after it"
            raise error_at(path, len(texts), cause)
    return texts


def span_of(volts: Numbers) -> float:
    return float(np.fmax.reduce(volts) - np.fmin.reduce(volts))


def require_count(path: Path, line: int | None, elements: float) -> None:
    if elements > MOST_ELEMENTS:
        raise error_at(path, line, f"it has more than the limit of {MOST_ELEMENTS:,} elements")


def mesh_of(listing: Listing, unit: str) -> Mesh:
    nodes, elements = listing.nodes, listing.elements
    require_count(elements.path, None, len(elements.values))
    nodes.refuse(~np.isfinite(nodes.values), "a node's coordinate is not a number")
    named = elements.values[:, 1:]
    places = nodes.places_of(named, "node")
    elements.refuse(places < 0, f"node {{}} is not in {nodes.path.name}: is that cut off?", named)
    positions = nodes.values[:, 1:] * UM_PER_UNIT[unit]
    _check_shapes(elements, positions, places)

    solved = listing.volts.values[:, 0]
    listing.volts.refuse(
        nodes.places_of(solved, "node") < 0,
        f"node {{}} is not in {nodes.path.name}: is that cut off, or of another mesh?",
        solved,
    )
    rows = listing.volts.places_of(nodes.values[:, 0], "node")
    volts = np.where(rows >= 0, listing.volts.values[rows, 1], np.nan)
    kinds = _kinds(listing, volts[places])
    elements.refuse(
        ~np.isfinite(volts[places]) & (kinds != CONDUCTOR)[:, None],
        f"node {{}} has no potential in {listing.volts.path.name}: is that cut off, or of another "
        "mesh?",
        named,
    )
    used = np.zeros(len(volts), bool)
    used[places] = True
    known = np.isfinite(volts)
    if not listing.counts_elements:
        nodes.refuse(
            known & ~used,
            f"node {{}} has a potential and is in no element: is {elements.path.name} cut off?",
            nodes.values[:, 0],
        )
        _refuse_holes(listing, positions, places, volts)
    # The inside of a conductor may be left unsolved. It has the potential of the surface.
    if (unsolved := used & ~known).any():
        surface = np.intersect1d(places[kinds == CONDUCTOR], np.flatnonzero(known))
        if not len(surface):
            raise error_at(listing.volts.path, None, "no conductor has a potential")
        volts[unsolved] = volts[surface[KDTree(positions[surface]).query(positions[unsolved])[1]]]
    table = np.column_stack([positions, volts])[used]
    return Mesh(table, np.column_stack([(np.cumsum(used) - 1)[places], kinds]).astype(np.uint32))


def _check_shapes(elements: Rows, positions: Numbers, places: Whole) -> None:
    first, second, third = (positions[places[:, k]] - positions[places[:, 0]] for k in (1, 2, 3))
    volume = np.einsum("ij,ij->i", first, np.cross(second, third))
    size = sum(np.linalg.norm(edge, axis=1) for edge in (first, second, third))
    elements.refuse(~(abs(volume) > 1e-12 * size**3), "this element is flat")
    for node, (a, b) in enumerate(_EDGES, 4):
        one, other = positions[places[:, a]], positions[places[:, b]]
        off = np.linalg.norm(positions[places[:, node]] - (one + other) / 2, axis=1)
        elements.refuse(
            off > _MOST_BEND * np.linalg.norm(one - other, axis=1),
            "node {} is far from the middle of its edge. This is no ten-node tetrahedron, or the "
            "files are of different meshes",
            elements.values[:, 1 + node],
        )


def _refuse_holes(listing: Listing, positions: Numbers, places: Whole, volts: Numbers) -> None:
    """Lost elements that leave no node unused leave a pit, at whose tip three open faces meet.

    So do the corners of the map, and those of a conductor that was left out of the mesh.
    """
    middles = places[:, _MIDDLES_OF_FACES]
    names = (middles.min(axis=2) * len(volts) + middles.max(axis=2)).ravel()
    _, first, count = np.unique(names, return_index=True, return_counts=True)
    element, face = np.divmod(first[count == 1], 4)
    corners = places[element[:, None], np.array(_CORNERS_OF_FACES)[face]]
    in_field = corners[np.ptp(volts[corners], axis=1) > 0]
    slack = 1e-4 * np.ptp(positions, axis=0)
    inside = (positions > positions.min(axis=0) + slack) & (
        positions < positions.max(axis=0) - slack
    )
    listing.nodes.refuse(
        (np.bincount(corners.ravel(), minlength=len(volts)) == 3)
        & np.isin(np.arange(len(volts)), in_field)
        & inside.all(axis=1),
        f"an element is missing at node {{}}: is {listing.elements.path.name} cut off?",
        listing.nodes.values[:, 0],
    )


def _kinds(listing: Listing, volts: Numbers) -> Whole:
    """`volts` are at each element's nodes. Some programs give a metal a permittivity of 1."""
    elements = listing.elements
    numbers, which = np.unique(elements.values[:, 0], return_inverse=True)
    elements.refuse(
        ~np.isin(numbers, list(listing.permittivities))[which],
        f"material {{}} has no permittivity in {listing.materials_file.name}",
        elements.values[:, 0],
    )
    # A surface that touches the gas has a potential even where the body's inside has none.
    in_field = np.fmax.reduce(volts, axis=1) > np.fmin.reduce(volts, axis=1)
    has_field = np.bincount(which[in_field], minlength=len(numbers)) > 0
    permittivity = np.array([listing.permittivities[number] for number in numbers])
    is_metal = (permittivity >= _LEAST_CONDUCTOR_PERMITTIVITY) | ~has_field
    is_gas = (abs(permittivity - 1) <= _GAS_TOLERANCE) & ~is_metal
    if not is_gas.any():
        raise error_at(
            listing.materials_file,
            None,
            "the map has no gas: no material with a field in it has a permittivity of 1",
        )
    kinds: Whole = np.select([is_gas, is_metal], [GAS, CONDUCTOR], DIELECTRIC)[which]
    return kinds
