"""Numbers and labels as text."""

import math
import re

_PREFIXES = dict(zip(range(-4, 6), ("p", "n", "µ", "m", "", "k", "M", "G", "T", "P"), strict=True))
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def si(value: float, unit: str = "") -> str:
    """Three significant digits and an SI prefix: `12.3 G`, `450 µs`."""
    rounded = float(f"{value:.3g}")  # First, so that 999.7 becomes 1 k.
    power = math.floor(math.log10(abs(rounded)) / 3) if math.isfinite(rounded) and rounded else 0
    if power not in _PREFIXES:
        power = 0
    return f"{rounded / 1000.0**power:.3g} {_PREFIXES[power]}{unit}".rstrip()


def percent(fraction: float) -> str:
    return f"{fraction:.1%}" if 0 < abs(fraction) < 0.0995 else f"{fraction:.0%}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, limit: int) -> str:
    """Text fit for a figure. The middle gives way, since names tend to differ at their ends."""
    text = _UNPRINTABLE.sub(" ", text)  # SVG is XML, which forbids control characters.
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[-tail:]}"


def natural(text: str) -> list[tuple[str, int]]:
    """A sort key that puts 64 before 512."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d{0,18})", text)]
