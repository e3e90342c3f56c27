"""Reads the user's quotes from a table that a spreadsheet saved. See docs/advise.md."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise.advice import money
from flopwise.advice.cards import matching_cards
from flopwise.errors import InputError
from flopwise.inputs.text import decode, error_at

MAX_BYTES = 2**20
LEAST_PRICE, MOST_PRICE = 10, 1e10

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PRICE_TITLE = re.compile(r"price|cost|quote\b|amount|preis|prix|precio|prezzo|pre[cç]o|prijs|pris")
_UNIT_TITLE = re.compile(r"unit|each|einzel|stück")
_CURRENCY_TITLE = re.compile(r"currency|währung|devise|moneda|valuta")
_MODEL_NUMBER = re.compile(r"\b[a-z]{1,4} ?\d{2,4}|\b\d{4}\b", re.IGNORECASE)
_NO_PRICE = re.compile(r"|[-–—?]+|#?n[/.]?a\.?|none|null|tb[acd]|poa|.*\b(request|anfrage)")


@dataclass(frozen=True)
class Quote:
    name: str
    """As the file has it."""
    line: int
    amount: float | None


@dataclass(frozen=True)
class Quotes:
    quotes: Sequence[Quote]
    currency: str
    """Empty where the file names none."""
    others: Sequence[Quote]
    """Rows with a price for something that does not look like a card."""


@dataclass(frozen=True)
class _Row:
    line: int
    cells: Sequence[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_quotes(path: Path) -> Quotes:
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
    titles = next(filter(_could_be_titles, reversed(rows[:first])), _Row(0, []))
    rows = [row for row in rows if row.line > titles.line and row.cells != titles.cells]
    names = max(range(max(len(row.cells) for row in rows)), key=lambda c: _names_in(rows, c))
    cards = [row for row in rows if _is_name(row[names])]
    prices = _price_column(path, titles, cards, names)
    others = [
        Quote(row[names], row.line, None)
        for row in rows
        if row[names] and not _is_name(row[names]) and _is_amount(row[prices])
    ]
    return Quotes(*_quotes(path, titles, cards, names, prices), others)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith(_WORKBOOKS):
        raise error_at(path, None, "this is a workbook or an archive: save the sheet as CSV")
    if len(data) > MAX_BYTES:
        raise error_at(path, None, f"the file is over the limit of {MAX_BYTES >> 20} MiB")
    return decode(path, data)


def _rows(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = (_Row(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader)
    return [row for row in rows if not row[0].startswith("#")]


def _is_amount(cell: str) -> bool:
    try:
        return money.written(cell) is not None
    except ValueError:
        return True


def _is_name(cell: str) -> bool:
    """Cards that the catalogue lacks count too: the user may have measured them."""
    if len(cell) > 200 or (_is_amount(cell) and not cell.isdecimal()):
        return False
    return bool(matching_cards(cell) or (not _is_amount(cell) and _MODEL_NUMBER.search(cell)))


def _could_be_titles(row: _Row) -> bool:
    return sum(map(bool, row.cells)) > 1 and not any(map(_is_amount, row.cells))


def _name_and_more(row: _Row) -> bool:
    return len(row.cells) > 1 and _is_quote(row)


def _is_quote(row: _Row) -> bool:
    cells = [cell for cell in row.cells if cell]
    if len(cells) < 2:
        return len(row.cells) > 1 and any(len(c) < 20 and matching_cards(c) for c in cells)
    known = any(len(cell) <= 200 and matching_cards(cell) for cell in cells)
    return known or (any(map(_is_name, cells)) and any(map(_is_amount, cells)))


def _names_in(rows: Sequence[_Row], column: int) -> tuple[int, int]:
    names = [row[column] for row in rows if _is_name(row[column])]
    return sum(bool(matching_cards(name)) for name in names), len(names)


def _price_column(path: Path, titles: _Row, rows: Sequence[_Row], names: int) -> int:
    columns = [c for c in range(max(len(row.cells) for row in rows)) if c != names]
    priced = [c for c in columns if _PRICE_TITLE.search(titles[c].casefold())]
    numeric = [c for c in columns if any(_is_amount(row[c]) for row in rows)]
    found = [c for c in priced if c in numeric] or priced or numeric
    found = [c for c in found if _UNIT_TITLE.search(titles[c].casefold())] or found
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


def _quotes(
    path: Path, titles: _Row, rows: Sequence[_Row], names: int, prices: int
) -> tuple[list[Quote], str]:
    labelled = [
        c for c, title in enumerate(titles.cells) if _CURRENCY_TITLE.search(title.casefold())
    ]
    amounts: list[money.Written | None] = []
    currency = ""
    for row in rows:
        try:
            amounts.append(amount := _written(row, titles, prices))
            beside = (cell for cell in row.cells if len(cell) <= 3 and not _is_amount(cell))
            texts = [titles[prices], *(row[c] for c in labelled), *beside]
            own = [amount.currency, *map(money.currency_in, texts)] if amount else []
            currency = money.one_currency([currency, *own])
        except ValueError as error:
            raise error_at(
                path, row.line, f"cannot use the price {row[prices]!r}: {error}"
            ) from None
    mark = money.decimal_mark(filter(None, amounts))
    quotes = [
        Quote(row[names], row.line, _checked(path, row, prices, amount, mark) if amount else None)
        for row, amount in zip(rows, amounts, strict=True)
    ]
    if all(quote.amount is None for quote in quotes):
        raise error_at(path, None, "no card has a price")
    return quotes, currency


def _written(row: _Row, titles: _Row, prices: int) -> money.Written | None:
    if titles.cells and len(row.cells) > len(titles.cells) and re.match(r"\d", row[prices + 1]):
        raise ValueError("the row has more columns than titles, so put quotes round the price")
    amount = money.written(row[prices])
    if amount is None and not _NO_PRICE.fullmatch(row[prices].casefold()):
        raise ValueError("it is not an amount of money")
    return amount


def _checked(path: Path, row: _Row, prices: int, amount: money.Written, mark: str) -> float:
    try:
        number = money.value(amount, mark)
        if not LEAST_PRICE <= number <= MOST_PRICE:
            raise ValueError(f"it reads as {number:g}, which is not what a card costs to buy")
    except ValueError as error:
        raise error_at(path, row.line, f"cannot use the price {row[prices]!r}: {error}") from None
    return number
