"""Numbers as text."""

import math
import re
from collections.abc import Callable, Iterable

SECONDS_A_DAY = 86_400
_PREFIXES = dict(zip(range(-4, 6), ("p", "n", "µ", "m", "", "k", "M", "G", "T", "P"), strict=True))
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def si(value: float, unit: str = "", *, zeros: bool = False) -> str:
    """Three significant digits and an SI prefix: `12.3 G`, `450 µs`, and with `zeros`, `2.40 G`."""
    near = float(f"{value:.3g}")  # First, so that 999.7 becomes 1 k.
    power = math.floor(math.log10(abs(near)) / 3) if math.isfinite(near) and near else 0
    # Nobody counts in kiloseconds, or in thousandths of no unit.
    if power not in _PREFIXES or (power > 0 and unit == "s") or (power < 0 and not unit):
        power = 0
    digits = rounded(near / 1000.0**power, 3)
    if not zeros:
        digits = re.sub(r"(\.\d*?)0*$", r"\1", digits).removesuffix(".")
    return f"{digits} {_PREFIXES[power]}{unit}".rstrip()


def format_count(number: float) -> str:
    return si(number, zeros=True)


def format_seconds(seconds: float) -> str:
    return si(seconds, "s", zeros=True)


def format_rate(per_second: float, unit: str) -> str:
    """Such as `2.48 G cells/s`, or `31.0 GB/s`."""
    if unit.casefold() in ("b", "flop"):
        return si(per_second, f"{unit}/s", zeros=True)
    return f"{format_count(per_second)} {unit}/s"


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


def raised(power: float) -> str:
    return f"{power:.3g}".translate(_RAISED)


def tiny(value: float) -> str:
    """`7.4×10⁻⁶`"""
    digits, _, power = f"{value:.1e}".partition("e")
    if not power or -3 < int(power) < 3:
        return rounded(value)
    return f"{digits}×10{raised(int(power))}"


def fraction(ratio: float, digits: int = 2) -> str:
    """`0.54`, or `1/87` where that is easier to read."""
    return rounded(ratio, digits) if ratio >= 0.1 else f"1/{rounded(1 / ratio, digits)}"


def span(values: Iterable[float], show: Callable[[float], str] = rounded) -> str:
    """`1.9 to 2.1`, or one figure where the ends read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys([show(ordered[0]), show(ordered[-1])]))


def time_unit(seconds: float) -> tuple[float, str]:
    """The unit in which people would say it, with its seconds."""
    units = [(SECONDS_A_DAY, "days"), (3600, "h"), (60, "min")]
    units = [unit for unit in units if seconds >= 2 * unit[0]]
    small = [unit for unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= unit[0]]
    return [*units, *small, (1e-9, "ns")][0]


def format_duration(seconds: float) -> str:
    size, name = time_unit(seconds)
    return f"{rounded(seconds / size, 3)} {name}"


def format_wait(seconds: float) -> str:
    """A time that someone has to wait, to the second."""
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def format_money(amount: float, currency: str) -> str:
    digits = (
        f"{amount:,.0f}" if amount >= 100 else f"{amount:.2f}" if amount >= 0.1 else rounded(amount)
    )
    return f"${digits}" if currency == "USD" else f"{digits} {currency}"


def power_of_two(value: float) -> str:
    """`2³⁰`"""
    return f"2{raised(math.log2(value or 1))}"
