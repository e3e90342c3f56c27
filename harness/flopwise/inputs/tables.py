"""Tables and their numbers, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise.base.files import error_at, read_small
from flopwise.inputs.text import decode

MAX_BYTES, MAX_COLUMNS = 2**18, 64


@dataclass(frozen=True)
class TableRow:
    line: int
    cells: Sequence[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_tables(path: Path) -> list[tuple[list[TableRow], str]]:
    """The file's rows under each delimiter, for the caller to choose by what it looks for.

    The comma comes last, since a decimal comma splits rows as well as a semicolon does.
    """

    def rows(delimiter: str) -> list[TableRow]:
        lines = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return [
            TableRow(lines.line_num, [" ".join(c.split()) for c in r[:MAX_COLUMNS]]) for r in lines
        ]

    data = read_small(path, MAX_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise error_at(path, None, "this is a workbook or an archive: save the sheet as CSV")
    text = decode(path, data)
    try:
        return [(rows(delimiter), delimiter) for delimiter in "\t;|,"]
    except csv.Error as error:
        raise error_at(path, None, f"this is not a CSV table: {error}") from None


def readings(digits: str) -> dict[str, float]:
    """The value under each decimal mark with which the digits make sense."""
    values = {}
    for mark, other in (".,", ",."):
        groups = rf"(?:\{other}\d{{2,3}})*\{other}\d{{3}}|(?:[' ]\d{{3}})+"
        whole = rf"\d+|[1-9]\d{{0,2}}(?:{groups})(?!e)|(?=\{mark}\d)"
        if found := re.fullmatch(rf"({whole})(?:\{mark}(\d*))?(e[+-]?\d+)?", digits, re.ASCII):
            integer = re.sub(r"\D", "", found[1])
            values[mark] = float(f"{integer}.{found[2] or 0}{found[3] or ''}")
    return values


def marks_shown(numbers: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that make sense with only one."""
    return {next(iter(found)) for digits in numbers if len(found := readings(digits)) == 1}
