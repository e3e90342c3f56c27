"""Elmer's mesh.header, mesh.nodes, mesh.elements and result, with Garfield++'s dielectrics.dat."""

import re
from pathlib import Path

import numpy as np

from flopwise.base.files import error_at
from flopwise.inputs.mesh import Listing, Rows, read_lines, require_count
from flopwise.inputs.text import read_text

SOLUTION = r"^ *Degrees of freedom:"
_TEN_NODE_TETRAHEDRON = 510


def _filled(texts: list[str]) -> tuple[list[str], list[int]]:
    lines = [n for n, text in enumerate(texts, 1) if text.strip()]
    return [texts[n - 1] for n in lines], lines


def _counted(path: Path, count: float, what: str) -> tuple[list[str], list[int]]:
    texts, lines = _filled(read_lines(path))
    if len(texts) != count:
        cause = f"it has {len(texts):,} {what}, and mesh.header says {count:,.0f}: is it cut off?"
        raise error_at(path, lines[-1], cause)
    return texts, lines


def read_solution(path: Path) -> Rows:
    """The last potential in the file. Its values come in the order of its permutation's rows."""
    texts, lines = _filled(read_lines(path))
    tables = [n for n, text in enumerate(texts) if text.lstrip().startswith("Perm:")]
    wanted = [n for n in tables if texts[n - 1].strip().casefold() == "potential"]
    if not wanted:
        raise error_at(path, None, "it has no variable named Potential, saved as text")
    own = [n for n in tables if n <= wanted[-1] and "previous" not in texts[n]]
    counts = re.findall(r"\d+", texts[own[-1]]) if own else []
    if not counts:
        raise error_at(path, lines[wanted[-1]], "the potential has no permutation")
    count, table = int(counts[-1]), own[-1] + 1
    first = wanted[-1] + 1 + count * (own[-1] == wanted[-1])
    if first + count > len(texts):
        raise error_at(path, lines[-1], f"the file is cut off: the potential has {count:,} values")
    nodes, volts = (
        Rows.parse(path, texts[start : start + count], lines[start : start + count], columns, what)
        for start, columns, what in ((table, 2, "a permutation's rows"), (first, 1, "potentials"))
    )
    return nodes.with_values(np.column_stack([nodes.values[:, 0], volts.values]))


def read_listing(
    header: Path, nodes: Path, elements: Path, materials: Path, volts: Rows
) -> Listing:
    texts, lines = _filled(read_text(header).split("\n"))
    node_count, element_count = Rows.parse(header, texts[:1], lines, 2, "the counts").values[0]
    require_count(header, lines[0], element_count)

    texts, lines = _counted(elements, element_count, "elements")
    kinds = Rows.parse(elements, texts, lines, 3, "elements")
    kinds.refuse(
        kinds.values[:, 2] != _TEN_NODE_TETRAHEDRON,
        "this element is of type {}. Only ten-node tetrahedra, 510, can be read: mesh in order 2",
        kinds.values[:, 2],
    )
    cells = Rows.parse(elements, texts, lines, 13, "elements")
    points = Rows.parse(nodes, *_counted(nodes, node_count, "nodes"), 5, "nodes")

    texts, lines = _filled(read_text(materials).split("\n"))
    bodies = Rows.parse(materials, texts[1:], lines[1:], 2, "bodies with their permittivities")
    bodies.places_of(bodies.values[:1, 0], "body")
    return Listing(
        nodes=points.with_values(points.values[:, [0, 2, 3, 4]]),
        elements=cells.with_values(cells.values[:, [1, *range(3, 13)]]),
        volts=volts,
        permittivities=dict(bodies.values.tolist()),
        materials_file=materials,
    )
