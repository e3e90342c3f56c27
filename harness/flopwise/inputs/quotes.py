"""Reads the user's quotes from a table that a spreadsheet saved. docs/advise.md has the rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise.base import terminal
from flopwise.base.files import error_at
from flopwise.hardware.cards import matching_cards, split_count
from flopwise.inputs import money
from flopwise.inputs.tables import TableRow, read_tables

LEAST_PRICE, MOST_PRICE = 50, 1e10

_PRICE = r"(einzel|stück|netto|brutto)?preis|prices?|prix|precio|prezzo|preço|prij?s|cena"
_AMOUNT = r"cost|quote|amount|rate|each|net|netto|gross|brutto|¤"
_DETAIL = (
    r"((unit\w*|per|pro|card|gpu|stück|total|list|street|retail|dealer|purchase|quoted|y?our"
    r"|in|incl?|inkl|ex|excl|vat|tax|mwst|ht|ttc|\d+|%) )*+"
)
_UNIT_TITLE = r"\bunit(\b|ai|ar)|each|\brate\b|einzel|stück|per (card|gpu)"
_RENT_OR_THOUSANDS = (
    r"\bk ?([€$£]|eur|usd|gbp|chf)|[€$£] ?k\b|\(k\)|thousand|tsd|\b000"
    r"|\brent|hour|month|/ ?(h|hr|mo|day|year)\b|per (day|year)|stunde|monat"
)
_QUANTITY_TITLE = (
    r"(?i).*\b(qty|quantit\w+|anzahl|menge|qté|cantidad)\b.*|(count|stück|stk|pcs|pieces|number)\.?"
    r"|((number|no\.?|#) (of )?)?(cards|gpus|units)|(card|gpu) count"
)
_SEVERAL = r"\b([2-9]|\d\d)(x\b| ?×|[ -]?(?i:pcs|pieces|cards|stück|stk|pack))|\(x\d+\)"
_SOLD_OUT = (
    r"(?i)(?!in stock|not sold).*(sold.?out|out.of.stock|^unavailable$|^not (in stock|available)"
    r"|ausverkauft|nicht lieferbar|épuisé|agotado)"
)
_STOCK_TITLE = r"(?i)(in )?stock\??|availab\w+\??|lieferbar|(lager)?bestand|disponible"
_YES, _NO = r"(?i)yes|y|true|1|x|ja|oui", r"(?i)no|n|false|0|nein|non"
_RENT = r"(?i)(\bper |/ ?)(h|hr|hour|day|mo|month|year)\b|(hour|month)ly|\brent(al)?\b|\blease"
_MEMORY_TITLE = r"(?i)(gpu )?(memory|vram|speicher|mémoire)( \(?gi?b\)?)?"


@dataclass(frozen=True)
class Quote:
    line: int
    name: str
    amount: float


def read_quotes(path: Path, price_column: str | None) -> tuple[list[Quote], str]:
    """The quotes and their currency, which is empty where their column names none."""
    table, delimiter = max(read_tables(path), key=lambda t: list(map(len, _with_numbers(t[0]))))
    titles, names, prices = _columns(path, table, price_column)
    if re.search(_RENT_OR_THOUSANDS, title := titles[prices].casefold()):
        raise error_at(path, titles.line, f"{title!r} is a rent or in thousands: give whole prices")
    rows = [_with_memory(row, titles, names) for row in table if row.line > titles.line]
    rows = [row for row in rows if _has_price(path, row, titles, names, prices)]
    of_one_card = price_column is not None or re.search(_UNIT_TITLE, title)
    mark, quotes, currency = money.decimal_mark(row[prices] for row in rows), [], ""
    # The catalogue's cards settle the currency, and only their faults refuse the file.
    for row in sorted(rows, key=lambda row: not matching_cards(row[names])):
        try:
            if delimiter == "," and _may_be_cut(row, titles, prices):
                whole = f"{row[prices]},{row[prices + 1]}"
                raise ValueError(f"it may be {whole}. Put quotes round it, or give its cents")
            if not of_one_card and _may_be_several(row, titles, names):
                raise ValueError("it may be for several cards. If not, say so with --price-column")
            if not LEAST_PRICE <= (amount := money.value(row[prices], mark)) <= MOST_PRICE:
                raise ValueError(f"it reads as {amount:g}, which is not what a card costs to buy")
            currency = money.one_currency([currency, money.currency_in(f"{title} {row[prices]}")])
            quotes.append(Quote(row.line, split_count(row[names])[0], amount))
        except ValueError as error:
            cause = f"cannot use the price {row[prices][:40]!r}: {error}"
            if matching_cards(row[names]):
                raise error_at(path, row.line, cause) from None
            terminal.note(f"{path}, line {row.line}: {row[names][:80]!r} is passed over: {cause}.")
    if not quotes:
        raise error_at(path, None, "no card has a price")
    if currency in ("", "$"):
        _refuse_other_currency(path, [row for row in table if row != titles], prices)
    return quotes, currency


def _with_numbers(rows: Sequence[TableRow]) -> tuple[list[TableRow], list[TableRow]]:
    """The rows with a number and a card of the catalogue, and all those with a number."""
    found = [row for row in rows if len(row.cells) > 1 and any(map(money.is_amount, row.cells))]
    return [row for row in found if any(map(matching_cards, row.cells))], found


def _columns(
    path: Path, table: Sequence[TableRow], chosen: str | None
) -> tuple[TableRow, int, int]:
    """The row of titles, which may be empty, and the columns of the names and the prices."""
    if not (rows := next(filter(None, _with_numbers(table)), None)):
        raise error_at(path, None, "no row has a card and a price, such as `RTX 4090;1599`")
    heads = [row for row in reversed(table) if row.line < rows[0].line and _could_be_titles(row)]
    titles = max(heads, key=_likeness_to_titles, default=TableRow(0, []))
    columns = range(max(len(row.cells) for row in (titles, *rows)))
    names = max(columns, key=lambda c: _likeness_to_names(titles[c], [row[c] for row in rows]))
    numeric = [c for c in columns if c != names and any(money.is_amount(r[c]) for r in rows)]
    found = numeric
    if chosen is not None:
        found = [c for c in columns if chosen.casefold() in (titles[c].casefold(), str(c + 1))]
    elif titles.cells:
        found = _titled_as_price(titles, numeric)
    if len(found) == 1 and found != [names]:
        return titles, names, found[0]
    which = " and ".join(repr(titles[c]) if titles[c] else f"column {c + 1}" for c in numeric)
    cause = f"no one column is titled {chosen or 'as the price'}. It could be in {which or 'none'}"
    advice = "give --price-column the title or number of the column with the price of one card"
    raise error_at(path, titles.line or rows[0].line, f"{cause}: {advice}")


def _is_price_title(title: str) -> bool:
    """`Net` and `Unit cost (EUR)` are, and `Shipping cost` and `Price per GB` are not."""
    return bool(re.fullmatch(rf"{_DETAIL}(({_PRICE}|{_AMOUNT}) {_DETAIL})++", money.words(title)))


def _titled_as_price(titles: TableRow, numeric: Sequence[int]) -> list[int]:
    """`Offer price` may be the card's or not, so it serves only where no other column could."""
    sure = [c for c, title in enumerate(titles.cells) if _is_price_title(title)]
    sure = [c for c in sure if c in numeric] or sure
    maybe = rf"(?i)(?!.*(/|\b(per|pro|shipping)\b)).*\b({_PRICE})\b"
    found = sorted({*sure, *(c for c in numeric if re.match(maybe, titles[c]))})
    unit = [c for c in sure if re.search(_UNIT_TITLE, titles[c].casefold())]
    return unit or (found if sure or len(numeric) == 1 else [])


def _could_be_titles(row: TableRow) -> bool:
    is_data = any(money.is_amount(cell) or matching_cards(cell) for cell in row.cells)
    return any(row.cells[1:]) and not is_data


def _likeness_to_titles(row: TableRow) -> tuple[int, bool]:
    return sum(map(bool, row.cells)), any(map(_is_price_title, row.cells))


def _likeness_to_names(title: str, cells: Sequence[str]) -> tuple[int, ...]:
    """A bare `4090` may be a card or a price, so it counts last."""
    texts = [cell for cell in cells if re.search(r"\d", cell) and not money.is_amount(cell)]
    known, bare = (sum(bool(matching_cards(cell)) for cell in some) for some in (texts, cells))
    return bool(texts) and title.casefold() in ("card", "gpu"), known, bool(texts), bare


def _has_price(path: Path, row: TableRow, titles: TableRow, names: int, prices: int) -> bool:
    if not row[names] or re.match("#.", row[0]) or row[prices] == titles[prices] != "":
        return False
    if _could_be_titles(row) and any(re.fullmatch(_PRICE, c.casefold()) for c in row.cells):
        raise error_at(path, row.line, "a table with other titles starts here: keep only one")
    cause = _why_not_for_sale(row, titles, prices)
    if re.search(r"\d", row[prices]) and not cause:
        return True
    if cause or matching_cards(row[names]):
        cause = cause or "it has no price"
        terminal.note(f"{path}, line {row.line}: {row[names][:80]!r} is passed over: {cause}.")
    return False


def _why_not_for_sale(row: TableRow, titles: TableRow, prices: int) -> str:
    for column, cell in enumerate(row.cells):
        if (
            re.match(_SOLD_OUT, cell)
            or (re.fullmatch(_STOCK_TITLE, titles[column]) and re.fullmatch(_NO, cell))
            or (re.match(_SOLD_OUT, titles[column]) and re.fullmatch(_YES, cell))
        ):
            return "it is sold out"
        if column != prices and re.search(_RENT, cell):
            return "it is a rent"
    return ""


def _with_memory(row: TableRow, titles: TableRow, names: int) -> TableRow:
    """A column of memory sizes tells an RTX 3060 with 8 GB from one with 12."""
    sizes = (row[c] for c, title in enumerate(titles.cells) if re.fullmatch(_MEMORY_TITLE, title))
    size = re.match(r"(?i)(\d{1,3})(?: ?g|$)", next(sizes, ""))
    if not (size and row[names]):
        return row
    return TableRow(
        row.line, [*row.cells[:names], f"{row[names]} {size[1]}GB", *row.cells[names + 1 :]]
    )


def _may_be_cut(row: TableRow, titles: TableRow, prices: int) -> bool:
    """As in `B200,$55,000`. Beside a column of watts, `599,200` is two numbers."""
    rest = row[prices + 1]
    if 0 < len(titles.cells) < len(row.cells):
        return bool(re.match(r"\d", rest))
    joins = re.fullmatch(r"\D*\d{1,3}\n\d{3}(\.\d+)?\D*", f"{row[prices]}\n{rest}")
    watts = re.search(r"(?i)tdp|watt|power", titles[prices + 1]) and not rest.startswith("0")
    return bool(joins) and money.is_amount(rest) and not watts


def _may_be_several(row: TableRow, titles: TableRow, names: int) -> bool:
    counts = (row[c] for c, t in enumerate(titles.cells) if re.fullmatch(_QUANTITY_TITLE, t))
    return (
        (split_count(row[names])[1] or 1) > 1
        or bool(re.search(_SEVERAL, row[names]))
        or any(re.fullmatch(_SEVERAL, cell) for cell in row.cells)
        or any(re.match(r"(?!1([.,]0*)?\D*$)x?\d", n) for n in counts if n != row[names])
    )


def _refuse_other_currency(path: Path, rows: Sequence[TableRow], prices: int) -> None:
    """Prices beside a column of `EUR`, or under `Prices in EUR`, must not pass for dollars."""
    for row in rows:
        is_remark = not money.is_amount(row[prices])
        phrase = (
            r"(?i)\b(?:in|en|currency)\W+\w+|\(\w+\)|[€£]" if is_remark else r"(?m)^[^\d\s]{1,4}$"
        )
        for named in map(money.currency_in, re.findall(phrase, "\n".join(row.cells))):
            if named not in ("", "$", "USD"):
                cause = f"this names {named}, but the prices do not: title them `Price ({named})`"
                raise error_at(path, row.line, cause)
