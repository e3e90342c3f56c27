"""ANSYS's listings of SOLID123 elements: ELIST, NLIST, MPLIST and PRNSOL."""

import math
import re
from pathlib import Path

import numpy as np

from flopwise.base.files import error_at
from flopwise.inputs.mesh import Listing, Rows, read_lines, require_count
from flopwise.inputs.text import read_text

ELEMENTS = r"^ *ELEM +MAT +TYP\b"
NODES = r"^ *NODE +X +Y +Z\b"
MATERIALS = r"^ *(?:MATERIAL NUMBER|PROPERTY TABLE)\b"
SOLUTION = r"^ *NODE +VOLT\b"

# Headings come again on every page. A page's banner can begin with a number, but goes on in words.
_DATA = re.compile(r"\s*\d+(\s+[-+.\d*]|-\d)")
_BANNER = re.compile(r"VERSION=|CP=|\d:\d\d")
_TOUCHING = re.compile(r"(?<=[\d.])-")


def _data_lines(texts: list[str]) -> tuple[list[str], list[int]]:
    lines = [
        n
        for n, line in enumerate(texts, 1)
        if _DATA.match(line) and not (":" in line and _BANNER.search(line))
    ]
    return [texts[n - 1] for n in lines], lines


def _table(path: Path, columns: int, what: str) -> Rows:
    texts, lines = _data_lines(read_lines(path))
    return Rows.parse(path, [_TOUCHING.sub(" -", text) for text in texts], lines, columns, what)


def read_solution(path: Path) -> Rows:
    return _table(path, 2, "potentials")


def _elements(path: Path) -> Rows:
    texts = read_lines(path)
    heading = re.search(ELEMENTS + r".*?(?= NODES)", "\n".join(texts[:200]), re.MULTILINE)
    before = len(heading[0].split()) if heading else 6
    texts, lines = _data_lines(texts)
    require_count(path, None, len(texts) / 2)
    for index, (one, line) in enumerate(zip(texts, lines, strict=True)):
        if len(one.split()) != (2 if index % 2 else before + 8):
            cause = "a SOLID123 element has eight nodes in one line, and two in the next"
            raise error_at(path, line, cause + ": is the file cut off?" * (line == lines[-1]))
    if len(texts) % 2:
        raise error_at(path, lines[-1], "the file is cut off in the middle of an element")
    joined = [f"{first} {last}" for first, last in zip(texts[::2], texts[1::2], strict=True)]
    rows = Rows.parse(path, joined, lines[::2], before + 10, "elements")
    numbers = rows.values[:, 0]
    out_of_turn = numbers != np.arange(1, len(numbers) + 1)
    rows.refuse(out_of_turn, "element {} is out of turn. List all, after NUMCMP,ALL", numbers)
    return rows.with_values(rows.values[:, [1, *range(before, before + 10)]])


def _permittivities(path: Path) -> dict[float, float]:
    """That of a material without resistance is infinite."""
    found: dict[float, float] = {}
    material, wanted = math.nan, ""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if named := re.match(r" *MATERIAL NUMBER\s*=?\s*(\d+)", line):
            material = float(named[1])
        # ANSYS 11 has a table for each property, with a heading over its temperatures and values.
        elif table := re.match(r" *PROPERTY TABLE +(\w+) +MAT= *(\d+)", line):
            material, wanted = float(table[2]), table[1] if table[1] in ("PERX", "RSVX") else ""
            continue
        elif line.lstrip().startswith("TEMPERATURE"):
            continue
        # A value follows its name, or stands under it in a table by temperature.
        elif stated := re.match(r"\s*(?:TEMP\s+)?(PERX|RSVX)\b\s*=?(.*)", line):
            wanted, line = stated.groups()  # noqa: PLW2901
        if wanted and (words := line.split()):
            try:
                value = float(words[-1])
            except ValueError:
                raise error_at(path, number, f"the value of {wanted} is not a number") from None
            if wanted == "RSVX" and value == 0:
                found[material] = math.inf
            elif wanted == "PERX":
                found.setdefault(material, value)
            wanted = ""
    return found


def read_listing(elements: Path, nodes: Path, materials: Path, volts: Rows) -> Listing:
    return Listing(
        elements=_elements(elements),
        nodes=_table(nodes, 4, "nodes"),
        volts=volts,
        permittivities=_permittivities(materials),
        materials_file=materials,
        counts_elements=False,
    )
