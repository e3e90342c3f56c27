"""Reads the user's quotes from a table. See docs/advise.md for the rules."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flopwise.advice import money
from flopwise.advice.cards import split_count
from flopwise.advice.sheet import QUANTITY_TITLE, UNIT_TITLE, Row, Sheet, is_amount, read_sheet
from flopwise.inputs.text import error_at

# The least also catches a price that its thousands separator has cut in two.
LEAST_PRICE, MOST_PRICE = 50, 1e10

_CURRENCY_TITLE = re.compile(r".*(currency|währung|devise|moneda|valuta).*")
_IN_THOUSANDS = re.compile(r"\bk ?([€$£]|eur|usd|gbp|chf)|[€$£] ?k\b|\(k\)|thousand|tsd|000")
_RENT = re.compile(r"hour|month|/ ?(h|hr|mo|day|year)\b|per (day|year)|stunde|monat")
_NO_PRICE = re.compile(r"|\W*[-–—?]\W*|#?n[/.]?a\.?|none|null|tb[acd]|poa|.*\b(request|anfrage)")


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


def read_quotes(path: Path) -> Quotes:
    sheet = read_sheet(path)
    if _IN_THOUSANDS.search(title := sheet.titles[sheet.prices].casefold()):
        raise error_at(path, sheet.titles.line, f"{title!r} is in thousands: give whole prices")
    if _RENT.search(title):
        raise error_at(path, sheet.titles.line, f"{title!r} is a rent: give purchase prices")

    @contextmanager
    def blaming(row: Row) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            cause = f"cannot use the price {row[sheet.prices][:40]!r}: {error}"
            raise error_at(path, row.line, cause) from None

    amounts, currency = {}, ""
    for row in sheet.cards:
        with blaming(row):
            if amount := _written(sheet, row):
                amounts[row.line] = amount
                currency = money.one_currency([currency, amount.currency, *_beside(sheet, row)])
    if not amounts:
        raise error_at(path, None, "no card has a price")
    with blaming(sheet.cards[0]):
        currency = currency or money.currency_in(sheet.preamble)
    mark, quotes = money.decimal_mark(amounts.values()), []
    for row in sheet.cards:
        with blaming(row):
            number = (
                _plausible(money.value(amounts[row.line], mark)) if row.line in amounts else None
            )
        quotes.append(Quote(split_count(row[sheet.names])[0], row.line, number))
    return Quotes(quotes, currency, [Quote(r[sheet.names], r.line, None) for r in sheet.others])


def _written(sheet: Sheet, row: Row) -> money.Written | None:
    titles, text = sheet.titles, row[sheet.prices]
    if 0 < len(titles.cells) < len(row.cells) and re.match(r"\d", row[sheet.prices + 1]):
        raise ValueError("the row has more columns than titles, so put quotes round the price")
    if _NO_PRICE.fullmatch(text.casefold()):
        return None
    if not (amount := money.written(text)):
        raise ValueError("it is not an amount of money")
    counted = any(
        re.sub(r"[.,]0*$", "", row[c]) not in ("", "1") for c in sheet.columns(QUANTITY_TITLE)
    )
    several = counted or (split_count(row[sheet.names])[1] or 1) > 1
    if several and not UNIT_TITLE.search(titles[sheet.prices].casefold()):
        raise ValueError("it may be for several cards. If not, title its column `unit price`")
    return amount


def _beside(sheet: Sheet, row: Row) -> list[str]:
    """The currencies that the title and the row's other cells name."""
    labels = [row[column] for column in sheet.columns(_CURRENCY_TITLE)]
    signs = [cell for cell in row.cells if len(cell) <= 3 and not is_amount(cell)]
    return [
        *(money.currency_in(label) or label.upper() for label in labels),
        *map(money.currency_in, [sheet.titles[sheet.prices], *signs]),
    ]


def _plausible(number: float) -> float:
    if not LEAST_PRICE <= number <= MOST_PRICE:
        raise ValueError(f"it reads as {number:g}, which is not what a card costs to buy")
    return number
