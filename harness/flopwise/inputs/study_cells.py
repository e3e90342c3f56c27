"""The counts and times in the cells of a table of timings."""

import re
import unicodedata
from collections.abc import Sequence

from flopwise.base.units import SECONDS_A_DAY
from flopwise.inputs.study_titles import Quantity, axis_of, seconds_in
from flopwise.inputs.tables import marks_shown, readings

MOST_COUNT = 10**8
_LEAST, _MOST = 1e-15, 1e21

_CLOCK = re.compile(r"(?:(\d{1,3})-)?(\d{1,4}):(\d{1,4}):([0-5]\d(?:[.,]\d{1,9})?)", re.ASCII)


def _split(cell: str) -> tuple[str, str]:
    """The digits, and the unit after them."""
    text = unicodedata.normalize("NFKC", cell[:60]).replace("’", "'").casefold().lstrip("'+")
    digits = re.sub(r" ?[^\W\d_]+$", "", text)
    return digits, text[len(digits) :].strip()


def has_number(cell: str) -> bool:
    """`OOM`, `-`, `n/a` and `#DIV/0!` have none."""
    return not cell.startswith("#") and bool(re.search(r"\d", cell))


class CellReader:
    """For one column of a table, whose numbers have one decimal mark. Raises ValueError."""

    def __init__(
        self,
        title: str,
        figures: Sequence[str],
        *,
        counts: Sequence[str],
        others: Sequence[str],
        delimiter: str,
    ) -> None:
        clock = re.search(r"(?i)(?<![\w:])(h+:mm|m+:ss)(?![\w:])", title)
        self._whole_clock = {"h": "{}:00", "m": "0:{}"}[clock[1][0].lower()] if clock else "{}"
        digits = [_split(cell)[0] for cell in figures if has_number(cell)]
        marks = marks_shown([*digits, *counts])
        if len(marks) > 1:
            raise ValueError("some numbers have a decimal point, and others a decimal comma")
        whole = (
            [m for m, value in readings(cell).items() if value.is_integer()] for cell in counts
        )
        marks = marks or marks_shown(others) | {some[0] for some in whole if len(some) == 1}
        # Where every number reads both ways, as 12.800 does, it has three decimals. Spreadsheets
        # save with commas where the mark is a point, and with semicolons where it is a comma.
        usual, other = (",", ".") if delimiter == ";" else (".", ",")
        is_plain = not any(other in each for each in digits) and (
            delimiter in ",;" or all(usual in each for each in digits)
        )
        self._mark = marks.pop() if len(marks) == 1 else usual * is_plain

    def _clock(self, cell: str) -> re.Match[str] | None:
        return _CLOCK.fullmatch(self._whole_clock.format(cell) if cell.count(":") == 1 else cell)

    def states_time(self, cell: str) -> bool:
        return bool(self._clock(cell) or seconds_in(_split(cell)[1]))

    def _value(self, digits: str) -> float:
        values = readings(digits)
        if not values:
            raise ValueError("it is not a positive number")
        if self._mark not in values and len(set(values.values())) > 1:
            either = " or ".join(f"{value:.10g}" for value in sorted(values.values()))
            raise ValueError(
                f"it may be {either}. Save it without a mark for thousands, or with 4 decimals"
            )
        return values.get(self._mark, max(values.values()))

    def count(self, cell: str) -> int:
        digits, unit = _split(cell)
        digits = cell if unit and not axis_of(unit) else digits
        whole = {value for value in readings(digits).values() if value.is_integer()}
        value = whole.pop() if len(whole) == 1 else self._value(digits)
        if not (value.is_integer() and 1 <= value <= MOST_COUNT):
            raise ValueError(f"a count is a whole number from 1 to {MOST_COUNT:,}")
        return int(value)

    def figure(self, cell: str, quantity: Quantity) -> float:
        """In the quantity's unit."""
        digits, unit = _split(cell)
        if self.states_time(cell) and (quantity.is_rate or not quantity.seconds):
            raise ValueError("it is a time, unlike the rest of its column")
        if clock := self._clock(cell):
            parts = (float((part or "0").replace(",", ".")) for part in clock.groups())
            seconds = sum(p * s for p, s in zip(parts, (SECONDS_A_DAY, 3600, 60, 1), strict=True))
            value = seconds / (quantity.seconds or 1)
        elif ":" in cell:
            raise ValueError(
                "write it as hours:minutes:seconds, or put hh:mm or mm:ss in the title"
            )
        elif unit and not seconds_in(unit):
            raise ValueError("it is not a number. A unit belongs in the column's title")
        else:
            value = self._value(digits)
            value *= (seconds_in(unit) or 1) / (quantity.seconds or 1) if unit else 1
        if not _LEAST <= value <= _MOST:
            raise ValueError(f"a time or a throughput lies between {_LEAST:g} and {_MOST:g}")
        return value
