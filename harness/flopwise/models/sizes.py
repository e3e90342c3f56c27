"""A device's speed at a size that may lie between or beyond the measured cases."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from flopwise.base.errors import InputError
from flopwise.models.estimates import PROJECTED, Estimate
from flopwise.models.kernels import model_of
from flopwise.results.comparable import comparable
from flopwise.results.fields import MOST_SIZE
from flopwise.results.measurement import Measurement, Rows

_SIZE = re.compile(
    r"(\d{1,3}(?:[,_ ]\d{3})+|-?\d{1,30}(?:\.\d+)?(?:e\+?\d{1,2})?) ?([km]?)(\^3|³)?"
)
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6}
# PME takes 8 to 14% longer for each atom at ten times the size, and caches make steps.
_SLOWER, _FASTER = 0.8, 1.1
_FIXED_LIMITS = ("launches", "latency")
# Of the smallest case's time, the share that stays however small the job: likely, most and least.
_FLOORS = (0.6, 1.0, 0.3)
_LONGEST_FLOOR_SECONDS = 80e-6  # The smallest PME case on an H100. More is work, and not launches.


def parse_size(text: str) -> tuple[int, bool] | None:
    """The number, and whether it was typed as N^3. None where the text does not look like one."""
    if not (found := _SIZE.fullmatch(text.casefold())):
        return None
    size = min(float(re.sub("[,_ ]", "", found[1])) * _MULTIPLES[found[2]], 1e18)
    if re.fullmatch(r"\d+\.\d{3}", text):
        raise InputError(f"write the size {text!r} without its dot")
    if not 1 <= size < 1e18 or abs(size - round(size)) > 1e-6:
        raise InputError(f"a size is a whole number from 1 up, and {text!r} is not")
    return round(size), bool(found[3])


def extent_of(typed: int, row: Measurement, *, cubed: bool) -> int:
    """A typed size, in the unit in which the row states its own."""
    assert row.size is not None  # Only such a job can be given one.
    size = typed**3 if cubed and row.size.dimensions != 3 else typed
    if size > (most := min(row[MOST_SIZE], 1e18)):
        name = row.job or row.kernel
        raise InputError(f"the size of {name} counts {row.size.unit}, and the limit is {most:,.0f}")
    return size


def is_same_problem(row: Measurement, headline: Measurement) -> bool:
    families = {one.size.family if one.size else one.workload for one in (row, headline)}
    return row.precision == headline.precision and len(families) == 1 and comparable(row, headline)


def around(family: Rows, size: int) -> list[Measurement]:
    """Of rows in order of size: the one of this size, or those on either side of it."""
    below = [row for row in family if row.extent <= size][-1:]
    above = [row for row in family if row.extent > size][:1]
    return below if below and below[0].extent == size else below + above


def _weights(
    amount: float, amounts: Sequence[float], known: Sequence[Estimate]
) -> list[list[float]]:
    """How much of each known time makes the likely, the slowest and the fastest time."""
    if len(known) == 2:
        share = (amount - amounts[0]) / (amounts[1] - amounts[0])
        return [[1 - share, share]] * 3
    growth = amount / amounts[0]
    fixed = sum(known[0].limits.get(name, 0) for name in _FIXED_LIMITS)
    idle = min(_LONGEST_FLOOR_SECONDS / known[0].row.seconds, 1) if growth < 1 else 0
    shares = [max(fixed, floor * idle) for floor in _FLOORS]
    return [[share + (1 - share) * growth] for share in shares]


def _limits(
    known: Sequence[Estimate], weights: Sequence[float], growth: float
) -> Mapping[str, float]:
    times: dict[str, float] = defaultdict(float)
    for each, weight in zip(known, weights, strict=True):
        for name, share in each.limits.items():
            factor = weight if len(known) == 2 else 1 if name in _FIXED_LIMITS else growth
            times[name] += factor * share * each.row.seconds
    if times and growth < 1 and len(known) == 1:
        times["launches"] += max(weights[0] * known[0].row.seconds - sum(times.values()), 0)
    return {name: time / sum(times.values()) for name, time in times.items()}


def at_size(family: Sequence[Estimate], extent: int) -> Estimate:
    """From one device's figures at other sizes, smallest first."""
    extents = [row.extent for row in around([each.row for each in family], extent)]
    known = [each for each in family if each.row.extent in extents][-len(extents) :]
    if extents == [extent]:
        return known[0]
    size = known[-1].row.size
    assert size is not None  # Only such a job can be given one.
    power = size.dimensions
    amount, amounts = extent**power, [each**power for each in extents]
    row, growth = known[-1].row, amount / amounts[-1]
    items, weights = row.items * growth, _weights(amount, amounts, known)
    rates = zip(*((e.row.items_per_second, e.row.low, e.row.high) for e in known), strict=True)
    seconds, slowest, fastest = (
        sum(w * each.row.items / rate for w, each, rate in zip(ws, known, some, strict=True))
        for ws, some in zip(weights, rates, strict=True)
    )
    row = replace(
        model_of(row).resized(row, replace(size, value=extent), growth),
        seconds=seconds,
        items_per_second=items / seconds,
        low=items / slowest * _SLOWER,
        high=items / fastest * _FASTER,
    )
    return replace(known[-1], source=PROJECTED, row=row, limits=_limits(known, weights[0], growth))
