"""Splits a series of timings into level and sloping stretches.

The split is the optimal partition under a least-squares cost, in which each further parameter has
to earn a penalty. Values are logarithms of time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_LEAST_LEVEL = 2
"""Runs in a stretch. One run alone cannot be told from an outlier."""
LEAST_RUNS = 2 * _LEAST_LEVEL
_LEAST_SLOPE = 5
_PENALTY = 2.5
_MAD_TO_SIGMA = 1.4826
_SPIKE_SIGMAS = 3
_ENDS = ((0, 1), (-1, -2))


@dataclass(frozen=True)
class Stretch:
    start: int
    stop: int
    first: float
    last: float
    """The fitted values at its two ends."""


def noise_of(series: Sequence[float]) -> float:
    """The standard deviation of one run, which steps and slopes leave alone."""
    steps = np.diff(series)
    spread = _MAD_TO_SIGMA * float(np.median(np.abs(steps - np.median(steps)))) / math.sqrt(2)
    # A short series can look quiet by luck.
    return spread * (1 + 4 / len(series))


def least_visible_step(series: Sequence[float]) -> float:
    """The smallest step in the middle of the series that would earn its penalty."""
    return noise_of(series) * math.sqrt(8 * _penalty(len(series)) / len(series))


def is_spike(deviation: float, series: Sequence[float]) -> bool:
    return abs(deviation) > _SPIKE_SIGMAS * noise_of(series)


def _penalty(count: int) -> float:
    return _PENALTY * math.log(max(count, 20))


def stretches(series: Sequence[float], least_noise: float) -> list[Stretch]:
    """`least_noise` joins a quiet machine's tiny steps into the slope that they add up to."""
    values = np.asarray(series, dtype=np.float64)
    count = len(values)
    if count < LEAST_RUNS:
        return [_fitted(values, 0, count, sloping=False)]
    noise = max(least_noise, noise_of(series))
    values = _without_spikes(values, noise)
    penalty = _penalty(count) * noise**2

    y, x = values - values.mean(), np.arange(count)
    sum_y, sum_yy, sum_xy = (np.concatenate(([0.0], np.cumsum(v))) for v in (y, y * y, x * y))
    cost = np.full(count + 1, np.inf)
    cost[0] = 0
    choice: dict[int, tuple[int, bool]] = {}
    for stop in range(_LEAST_LEVEL, count + 1):
        start = np.arange(stop - _LEAST_LEVEL + 1)
        size, total = stop - start, sum_y[stop] - sum_y[start]
        level = sum_yy[stop] - sum_yy[start] - total**2 / size
        moment = sum_xy[stop] - sum_xy[start] - total * (start + stop - 1) / 2
        gain = np.where(size >= _LEAST_SLOPE, 12 * moment**2 / (size**3 - size) - penalty, 0)
        costs = cost[start] + level - np.maximum(gain, 0) + 2 * penalty
        best = int(np.argmin(costs))
        cost[stop], choice[stop] = costs[best], (best, bool(gain[best] > 0))

    found = []
    while count:
        begin, sloping = choice[count]
        found.append(_fitted(values, begin, count, sloping=sloping))
        count = begin
    return found[::-1]


def _without_spikes(values: Values, noise: float) -> Values:
    """A running median of three keeps steps and slopes, and removes lone runs."""
    inner = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    # Tukey's end rule: an end is held against its neighbour and the line through the next two.
    ends = [np.median([values[a], inner[a], 3 * inner[a] - 2 * inner[b]]) for a, b in _ENDS]
    smooth = np.array([ends[0], *inner, ends[1]])
    return np.where(np.abs(values - smooth) > _SPIKE_SIGMAS * noise, smooth, values)


def _fitted(values: Values, start: int, stop: int, *, sloping: bool) -> Stretch:
    part = values[start:stop]
    if not sloping:
        return Stretch(start, stop, float(np.median(part)), float(np.median(part)))
    slope, first = np.polyfit(np.arange(len(part)), part, 1)
    return Stretch(start, stop, float(first), float(first + slope * (len(part) - 1)))
