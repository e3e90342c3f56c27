"""JSON in which every number is finite. Google Benchmark writes a bare NaN; it is read as null."""

import json
import math
from typing import Any


def _finite_or_none(digits: str) -> float | None:
    value = float(digits)
    return value if math.isfinite(value) else None


_DECODER = json.JSONDecoder(parse_constant=_finite_or_none, parse_float=_finite_or_none)


def loads(text: str) -> Any:
    return _DECODER.decode(text)


def leading_value(text: str) -> Any:
    """The value that `text` starts with, whatever follows it."""
    return _DECODER.raw_decode(text)[0]


def is_number(value: object) -> bool:
    """Whether arithmetic on floats can use `value`. A JSON integer may be too large for that."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
