"""What each card costs: its launch price, or the user's quote. No price is ever guessed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flopwise import terminal
from flopwise.advice import money
from flopwise.advice.cards import catalogue, matching_cards
from flopwise.advice.quotes import Quote, read_quotes
from flopwise.errors import InputError
from flopwise.inputs.text import error_at
from flopwise.machine.catalogue import catalogue_name

LAUNCH_CURRENCY = "USD"


@dataclass(frozen=True)
class Price:
    amount: float
    currency: str
    source: str
    """`launch` or `quote`."""


def price_list(path: Path | None) -> dict[str, Price]:
    """By card name, all in one currency. What had to be assumed goes to standard error."""
    prices = {
        name: Price(card.launch_price_usd, LAUNCH_CURRENCY, "launch")
        for name, card in catalogue().items()
        if card.launch_price_usd
    }
    if path is None:
        return prices
    table = read_quotes(path)
    currency = LAUNCH_CURRENCY if table.currency in ("", "$") else table.currency
    if not table.currency:
        terminal.note(f"{path} names no currency, so its prices are taken as US dollars.")
    if currency != LAUNCH_CURRENCY:
        terminal.note(f"The quotes are in {currency}, so launch prices in dollars are left out.")
        prices = {}
    for other in table.others:
        terminal.note(
            f"{path}, line {other.line}: {other.name[:80]!r} is no card, and is left out."
        )
    quoted: dict[str, float] = {}
    for quote in table.quotes:
        if quote.amount is not None:
            name = _card_name(path, quote)
            if quoted.get(name, quote.amount) != quote.amount:
                terminal.note(f"{path}, line {quote.line}: {name} again. Its lowest price counts.")
            quoted[name] = min(quote.amount, quoted.get(name, quote.amount))
    read = (f"{name} {money.format_money(amount, currency)}" for name, amount in quoted.items())
    terminal.note(f"Quotes: {'; '.join(filter(str.isprintable, read))}.")
    return prices | {name: Price(amount, currency, "quote") for name, amount in quoted.items()}


def _card_name(path: Path, quote: Quote) -> str:
    names = [card.name for card in matching_cards(quote.name)]
    if len(names) > 1:
        raise error_at(path, quote.line, f"{quote.name!r} could be {' or '.join(names)}: say which")
    if not names:
        terminal.note(
            f"{path}, line {quote.line}: {quote.name!r} is not in the catalogue, "
            "so its price is used only with a result file of that card."
        )
    return names[0] if names else catalogue_name(quote.name)


def parse_budget(text: str, prices: Mapping[str, Price]) -> float:
    """Such as `8000`, `$8,000` or `8k`."""
    currency = next(iter(prices.values())).currency
    plain, thousands = re.subn(r"(?<=\d) ?[kK]\b", "", text)
    try:
        if not (amount := money.written(plain)) or not (number := money.value(amount)) > 0:
            raise ValueError("it is not a positive amount of money")
        money.one_currency([amount.currency, currency])
    except ValueError as error:
        raise InputError(
            f"cannot use the budget {text!r} with prices in {currency}: {error}"
        ) from None
    return number * (1000 if thousands else 1)
