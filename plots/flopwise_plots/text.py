"""Numbers and labels as text."""

import math
import re
from collections.abc import Callable, Iterable

_PREFIXES = dict(zip(range(-4, 6), ("p", "n", "µ", "m", "", "k", "M", "G", "T", "P"), strict=True))
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def si(value: float, unit: str = "") -> str:
    """Three significant digits and an SI prefix: `12.3 G`, `450 µs`."""
    near = float(f"{value:.3g}")  # First, so that 999.7 becomes 1 k.
    power = math.floor(math.log10(abs(near)) / 3) if math.isfinite(near) and near else 0
    if power not in _PREFIXES:
        power = 0
    return f"{near / 1000.0**power:.3g} {_PREFIXES[power]}{unit}".rstrip()


def in_bytes(size: int) -> str:
    """`64 B`, `4 MiB`"""
    power = min(6, max(0, size.bit_length() - 1) // 10)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[power]}"


def percent(fraction: float) -> str:
    return f"{fraction:.1%}" if 0 < abs(fraction) < 0.0995 else f"{fraction:.0%}"


def rounded(value: float, digits: int = 2) -> str:
    """So many significant digits, written out: `0.083`, `2.0`, `110`, `25,000`."""
    near = float(f"{value:.{digits}g}")
    if not 1e-5 <= abs(near) < 1e12:
        return f"{near:.{digits}g}"
    return f"{near:,.{max(0, digits - 1 - math.floor(math.log10(abs(near))))}f}"


def tiny(value: float) -> str:
    """`7.4×10⁻⁶`"""
    digits, _, power = f"{value:.1e}".partition("e")
    if not power or -3 < int(power) < 3:
        return rounded(value)
    return f"{digits}×10{str(int(power)).translate(_RAISED)}"


def fraction(ratio: float, digits: int = 2) -> str:
    """`0.54`, or `1/87` where that is easier to read."""
    return rounded(ratio, digits) if ratio >= 0.1 else f"1/{rounded(1 / ratio, digits)}"


def span(values: Iterable[float], show: Callable[[float], str] = rounded) -> str:
    """`1.9 to 2.1`, or one figure where the ends read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys([show(ordered[0]), show(ordered[-1])]))


def listed(words: Iterable[str]) -> str:
    """`a, b and c`"""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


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
