"""Amounts of money as people and spreadsheets write them: `$1,599.00`, `1.599,00 €`."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from flopwise.inputs.tables import marks_shown, readings

_CODES = (
    "USD EUR GBP CHF JPY CNY INR KRW CAD AUD NZD SGD HKD TWD BRL MXN SEK NOK DKK PLN CZK HUF ZAR "
    "ILS TRY RUB UAH RON BGN ISK AED SAR THB MYR IDR VND PHP ARS CLP COP EGP NGN PKR KES"
)
_CURRENCIES = {code.casefold(): code for code in _CODES.split()} | {
    "us$": "USD", "$us": "USD", "ca$": "CAD", "c$": "CAD", "au$": "AUD", "a$": "AUD", "nz$": "NZD",
    "s$": "SGD", "hk$": "HKD", "nt$": "TWD", "r$": "BRL", "€": "EUR", "euro": "EUR", "euros": "EUR",
    "£": "GBP", "₹": "INR", "₩": "KRW", "zł": "PLN", "kč": "CZK", "fr.": "CHF", "rmb": "CNY",
    "₽": "RUB", "руб.": "RUB", "₪": "ILS", "₺": "TRY", "ft": "HUF", "円": "JPY", "元": "CNY",
    # Several countries use each of these.
    "$": "$", "¥": "¥", "kr": "kr", "kr.": "kr",
}  # fmt: skip
_SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK"),
}
_CURRENCY = re.compile(
    "(?<![a-z])(?:{})(?![a-z])".format(
        "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
    )
)
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?e\+?\d{1,2}")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'").casefold().strip()


def one_currency(names: Iterable[str]) -> str:
    """The currency that all the names mean, or "" for none. Raises ValueError for several."""
    found = set(names) - {""}
    found -= {sign for sign, codes in _SHARED_SIGNS.items() if found.intersection(codes)}
    if len(found) > 1:
        raise ValueError(f"it mixes {' and '.join(sorted(found))}")
    return found.pop() if found else ""


def words(title: str) -> str:
    """Such as `price ¤ ` for `Price (EUR)`: a space after each word, and ¤ for any currency."""
    return "".join(f"{w} " for w in re.findall(r"[¤%]|\w+", _CURRENCY.sub("¤", _plain(title))))


def currency_in(text: str) -> str:
    return one_currency(_CURRENCIES[sign] for sign in _CURRENCY.findall(_plain(text)))


def _digits(text: str) -> str:
    """Empty where the text is no amount."""
    digits = _CURRENCY.sub("", _plain(text)).strip().lstrip("'+")
    digits = re.sub(r"[.,][-–—]+$", "", digits)  # `1.599,-`
    is_number = re.fullmatch(r"\d[\d.,' ]{0,30}", digits, re.ASCII) or _SCIENTIFIC.fullmatch(digits)
    return digits if is_number else ""


@cache
def is_amount(text: str) -> bool:
    return bool(_digits(text))


def decimal_mark(amounts: Iterable[str]) -> str:
    """The mark that these amounts show to be the decimal one, or "" if they do not agree on one."""
    marks = marks_shown(map(_digits, amounts))
    return marks.pop() if len(marks) == 1 else ""


def value(amount: str, mark: str = "") -> float:
    """Without a known `mark`, three digits after a dot or a comma are thousands, since prices have
    two decimals at most. Raises ValueError for text that makes no number."""
    if not (values := readings(_digits(amount))):
        raise ValueError("it is not an amount of money")
    return values.get(mark, max(values.values()))
