"""Words and names as text."""

import re
from collections.abc import Iterable

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def listed(words: Iterable[str], joint: str = "and") -> str:
    """`a, b and c`"""
    *others, last = words
    return f"{', '.join(others)} {joint} {last}" if others else last


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, limit: int = 1000) -> str:
    """Fit for a terminal or a figure. The middle gives way: names tend to differ at their ends."""
    text = _UNPRINTABLE.sub(" ", text)  # SVG is XML, which forbids control characters.
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[-tail:]}"


def natural(text: str) -> list[tuple[str, int]]:
    """A sort key that puts 64 before 512."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d{0,18})", text)]
