"""COMSOL's mesh (.mphtxt) and its exported potential, with Garfield++'s dielectrics.dat."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from flopwise.base.files import error_at
from flopwise.inputs.mesh import (
    MOST_WEIGHTING_VOLTS,
    UM_PER_UNIT,
    Listing,
    Numbers,
    Rows,
    read_lines,
    require_count,
    span_of,
)
from flopwise.inputs.text import read_text

MESH = r"^ *\d+ +Mesh +# class"
SOLUTION = r"^% *Version:[\s,]*\"?COMSOL.*(\n%.*)*\([km]?V\)"

# Its edges come in another order than ANSYS's.
_NODE_ORDER = (0, 1, 2, 3, 4, 6, 5, 7, 8, 9)
_VOLTS_PER_UNIT = {"V": 1.0, "kV": 1e3, "mV": 1e-3}
_ROUNDING = 1e-4
"""Of a coordinate with five digits, which is what COMSOL exports unless told otherwise."""


@dataclass(frozen=True)
class PointRows(Rows):
    """x, y, z and the potential."""

    unit: str


def read_solution(path: Path) -> PointRows:
    texts = [text.replace(",", " ") for text in read_lines(path)]
    head = "\n".join(text for text in texts[:50] if text.startswith("%"))
    stated = dict(re.findall(r"^% *([\w ]+?):\s*(.*?)\s*$", head, re.MULTILINE))
    unit = re.sub("[µμ]", "u", stated.get("Length unit", ""))
    if unit and unit not in UM_PER_UNIT:
        raise error_at(path, None, f"its length unit is {unit!r}, and not um, mm, cm or m")
    columns = re.findall(r"\((\S*?)\)(?=\s|$)", head.rpartition("\n")[2])
    in_volts = [n for n, name in enumerate(columns) if name in _VOLTS_PER_UNIT]
    if not in_volts or len(columns) != int(re.sub(r"\D", "", stated.get("Expressions", "1")) or 0):
        cause = "it must have a column of potential, headed such as V (V)"
        raise error_at(path, head.count("\n") + 1, cause)
    lines = [n for n, text in enumerate(texts, 1) if text.strip() and not text.startswith("%")]
    rows = Rows.parse(path, [texts[n - 1] for n in lines], lines, 3 + len(columns), "points")
    if stated.get("Nodes", "").isdecimal() and int(stated["Nodes"]) != len(lines):
        cause = (
            f"it has {len(lines):,} points, and its heading says {stated['Nodes']}: is it cut off?"
        )
        raise error_at(path, lines[-1], cause)
    rows.refuse(~np.isfinite(rows.values[:, :3]), "a point's coordinate is not a number")
    potentials = [rows.values[:, 3 + n] * _VOLTS_PER_UNIT[columns[n]] for n in in_volts]
    volts, *more = [v for v in potentials if span_of(v) > MOST_WEIGHTING_VOLTS] or potentials[:1]
    if more:
        raise error_at(path, head.count("\n") + 1, "it has several potentials: export one")
    return PointRows(path, np.column_stack([rows.values[:, :3], volts]), rows.lines, unit)


class _MeshFile:
    """Its counts are known by their comments. Each section's rows follow its count."""

    def __init__(self, path: Path) -> None:
        self._path, self._texts, self._next = path, read_lines(path), 0
        for line, text in enumerate(self._texts, 1):
            if "#" in text and (other := re.search(r"\b(pyr|prism|hex)2? +# type name", text)):
                cause = f"it has elements of type {other[1]}, and only tetrahedra can be read"
                raise error_at(path, line, cause)

    def find(self, pattern: str, missing: str) -> int:
        """The number before the next comment that matches."""
        for index in range(self._next, len(self._texts)):
            text = self._texts[index]
            if "#" in text and (found := re.match(rf"\s*(\d{{1,18}})\s+{pattern}", text)):
                self._next = index + 1
                return int(found[1])
        raise error_at(self._path, len(self._texts), missing)

    def rows(self, count: int, columns: int, what: str) -> Rows:
        while self._next < len(self._texts) and self._texts[self._next].strip()[:1] in ("", "#"):
            self._next += 1
        first = self._next
        texts = self._texts[first : first + count]
        if len(texts) < count or not all(map(str.strip, texts)):
            cause = f"there are fewer than the {count:,} {what} that it states: is it cut off?"
            raise error_at(self._path, first + sum(map(bool, texts)), cause)
        self._next += count
        return Rows.parse(self._path, texts, range(first + 1, first + count + 1), columns, what)


def _read_mesh(path: Path) -> tuple[Rows, Rows]:
    file, cut = _MeshFile(path), "the file is cut off"
    count = file.find("# number of mesh (points|vertices)", cut)
    lowest = file.find("# lowest mesh (point|vertex) index", cut)
    points = file.rows(count, 3, "points")
    file.find(
        "tet2 +# type name",
        "it has no ten-node tetrahedra (tet2). Export the mesh in second order. Or is it cut off?",
    )
    require_count(path, None, count := file.find("# number of elements", cut))
    elements = file.rows(count, 10, "elements")
    if file.find("# number of geometric entity indices", cut) != count:
        raise error_at(path, None, "its elements have no domains: export the geometric entities")
    domains = file.rows(count, 1, "domains").values
    numbers = lowest + np.arange(len(points.values))
    return (
        points.with_values(np.column_stack([numbers, points.values])),
        elements.with_values(np.column_stack([domains, elements.values[:, _NODE_ORDER]])),
    )


def _permittivities(path: Path) -> dict[float, float]:
    """A count and the materials' permittivities, then a count and each domain's material from 0."""
    lines = enumerate(read_text(path).split("\n"), 1)
    words = [(word, n) for n, line in lines for word in line.split()]
    rows = Rows.parse(path, [w for w, _ in words], [n for _, n in words], 1, "its entries")
    values: Numbers = rows.values[:, 0]
    materials = int(values[0]) if 0 < values[0] < len(values) - 1 else 0
    pairs = values[materials + 2 :]
    if not materials or len(pairs) != 2 * values[materials + 1]:
        cause = "it must list the materials' permittivities, and then each domain and its material"
        raise error_at(path, words[-1][1], cause)
    is_material = (
        (np.arange(len(values)) - materials) % 2 * (np.arange(len(values)) > materials + 1)
    )
    unknown = ~np.isin(values, range(materials)) & (is_material > 0)
    rows.refuse(unknown, "there is no material {}. They count from 0", values)
    return {d: values[1 + int(m)] for d, m in zip(pairs[::2], pairs[1::2], strict=True)}


def read_listing(mesh: Path, materials: Path, solution: Rows) -> Listing:
    """The solution's points are in another order than the mesh's, and rounded."""
    nodes, elements = _read_mesh(mesh)
    nodes.refuse(~np.isfinite(nodes.values), "a node's coordinate is not a number")
    places = nodes.values[:, 1:]
    # A point on a border may be there once for each side, with NaN for a side that is not solved.
    solved = solution.values[np.isfinite(solution.values[:, 3])]
    if not len(solved):
        raise error_at(solution.path, None, "it has no potential that is a number")
    nearest = solved[KDTree(solved[:, :3]).query(places)[1]]
    slack = _ROUNDING * abs(places) + 1e-9 * abs(places).max()
    volts = np.where((abs(nearest[:, :3] - places) <= slack).all(axis=1), nearest[:, 3], np.nan)
    return Listing(
        nodes=nodes,
        elements=elements,
        volts=Rows(solution.path, np.column_stack([nodes.values[:, 0], volts]), nodes.lines),
        permittivities=_permittivities(materials),
        materials_file=materials,
        unit=solution.unit if isinstance(solution, PointRows) else "",
    )
