"""Finds the cards and their prices in a table that a spreadsheet saved, whatever else it holds."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from flopwise.advice import money
from flopwise.advice.cards import matching_cards
from flopwise.errors import InputError
from flopwise.inputs.text import decode, error_at

MAX_BYTES = 2**18
UNIT_TITLE = re.compile(r"\bunit(\b|ai|ar)|each|\brate\b|einzel|stückpreis|(pro|je) stück|per ")
QUANTITY_TITLE = re.compile(r"(qty|quantit\w+|units|count|anzahl|menge|stück|stk|qté|cantidad)\.?")

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PRICE_TITLE = re.compile(
    r"price|cost|quote|amount|\brate\b|each|preis|prix|precio|prezzo|pre[cç]o|prijs|pris|cena"
)
_OTHER_TITLE = re.compile(r"#|.*\b(no|nr|number|id|date|datum|year)\b.*")
_MODEL_NUMBER = re.compile(r"\b[a-z]{1,4} ?\d{2,4}|\b\d{4}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: Sequence[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    titles: Row
    """Without cells where the table has none."""
    cards: Sequence[Row]
    others: Sequence[Row]
    """Those with a price for something that does not look like a card."""
    names: int
    prices: int
    preamble: str
    """The text above the first card."""

    def columns(self, title: re.Pattern[str]) -> list[int]:
        return [c for c, text in enumerate(self.titles.cells) if title.fullmatch(text.casefold())]


def read_sheet(path: Path) -> Sheet:
    text = _read(path)
    try:
        tables = [_rows(text, delimiter) for delimiter in "\t;|,"]
    except csv.Error as error:
        raise error_at(path, None, f"this is not a CSV table: {error}") from None
    # A decimal comma splits rows as well as a semicolon does, so the comma has to do better.
    rows = max(tables, key=lambda table: sum(map(_name_and_more, table)))
    if not any(map(_name_and_more, rows)):
        cause = "no row has a card and a price in separate columns, such as `RTX 4090;1599`"
        raise error_at(path, None, cause)
    first = next(index for index, row in enumerate(rows) if _is_quote(row))
    preamble = "\n".join(text.split("\n")[: rows[first].line - 1])
    above = list(filter(_could_be_titles, reversed(rows[:first])))
    titles = max(above, key=_titles_a_price, default=Row(0, []))
    rows = [row for row in rows if row.line > titles.line and row.cells != titles.cells]
    names = max(range(max(len(row.cells) for row in rows)), key=lambda c: _names_in(rows, c))
    cards = [row for row in rows if _is_name(row[names])]
    prices = _price_column(path, titles, cards, names)
    others = [r for r in rows if r[names] and not _is_name(r[names]) and is_amount(r[prices])]
    return Sheet(titles, cards, others, names, prices, preamble)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith(_WORKBOOKS):
        raise error_at(path, None, "this is a workbook or an archive: save the sheet as CSV")
    if len(data) > MAX_BYTES:
        raise error_at(path, None, f"the file is over the limit of {MAX_BYTES >> 10} KiB")
    return decode(path, data)


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader)
    return [row for row in rows if not re.match("#.", row[0])]


@lru_cache(maxsize=4096)
def is_amount(cell: str) -> bool:
    try:
        return money.written(cell) is not None
    except ValueError:
        return True


@lru_cache(maxsize=4096)
def _is_name(cell: str) -> bool:
    """Cards that the catalogue lacks count too: the user may have measured them."""
    if len(cell) > 200 or (is_amount(cell) and not cell.isdecimal()):
        return False
    return bool(matching_cards(cell) or (not is_amount(cell) and _MODEL_NUMBER.search(cell)))


def _could_be_titles(row: Row) -> bool:
    return sum(map(bool, row.cells)) > 1 and not any(map(is_amount, row.cells))


def _titles_a_price(row: Row) -> bool:
    return any(_PRICE_TITLE.search(cell.casefold()) for cell in row.cells[1:])


def _name_and_more(row: Row) -> bool:
    return len(row.cells) > 1 and _is_quote(row)


def _is_quote(row: Row) -> bool:
    cells = [cell for cell in row.cells if cell]
    if len(cells) < 2:
        return len(row.cells) > 1 and any(len(c) < 20 and matching_cards(c) for c in cells)
    known = any(len(cell) <= 200 and matching_cards(cell) for cell in cells)
    return known or (any(map(_is_name, cells)) and any(map(is_amount, cells)))


def _names_in(rows: Sequence[Row], column: int) -> tuple[int, int]:
    names = [row[column] for row in rows if _is_name(row[column])]
    return sum(bool(matching_cards(name)) for name in names), len(names)


def _price_column(path: Path, titles: Row, rows: Sequence[Row], names: int) -> int:
    words = {c: titles[c].casefold() for c in range(max(len(r.cells) for r in rows)) if c != names}
    words = {
        column: title
        for column, title in words.items()
        if not (QUANTITY_TITLE.fullmatch(title) or _OTHER_TITLE.fullmatch(title))
    }
    numeric = [c for c in words if any(is_amount(row[c]) for row in rows)]
    priced = [c for c in words if _PRICE_TITLE.search(words[c]) or money.names_currency(words[c])]
    found = [c for c in priced if c in numeric] or priced or numeric
    found = [c for c in found if c in priced and UNIT_TITLE.search(words[c])] or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise error_at(path, rows[0].line, "there is no column of prices")
    which = " and ".join(repr(titles[c]) if titles[c] else f"column {c + 1}" for c in found[:4])
    cause = (
        f"the price could be in {which}: keep one or title it `unit price`, "
        "and put quotes round a price that holds the separator"
    )
    raise error_at(path, titles.line or rows[0].line, cause)
