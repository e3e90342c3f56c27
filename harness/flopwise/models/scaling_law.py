"""A law of three terms for any application's scaling, fitted to its own timings.

The cost of a piece of work, in GPU-seconds or the like, is taken to be a + b·nᵖ on n devices.
p = 1 is Amdahl's law, p = 1/3 a three-dimensional halo, and p = 0 stands for log n.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEAST_COUNTS = 3

_POWERS = [twelfths / 12 for twelfths in range(25)]
_USUAL_POWER, _POWER_SPREAD = 0.75, 0.5
"""What is assumed of p where the timings cannot tell."""
_LEAST_NOISE = 0.01
_PLAUSIBLE = 0.1
"""Of the best power's weight."""
_DOUBT_A_DOUBLING = 0.05
_DOUBT_OF_LOSS = 0.5


@dataclass(frozen=True)
class _Term:
    """Cost = level + slope·growth(n), with n in units of the last count."""

    power: float
    level: float
    slope: float
    misfit: float
    """The sum of the squared relative errors."""

    @staticmethod
    def fitted(power: float, shares: Sequence[float], costs: Sequence[float]) -> "_Term":
        weights = 1 / np.array(costs)
        growths = np.array([_growth(share, power) for share in shares])
        slope, level = np.polyfit(growths, costs, 1, w=weights)
        # A gain from caches does not go on for ever, so the cost is never projected to fall.
        if slope < 0 or level <= 0:
            slope, level = 0.0, np.average(costs, weights=weights**2)
        errors = (level + slope * growths) * weights - 1
        return _Term(power, float(level), float(slope), float(errors @ errors))

    def rise(self, share: float) -> float:
        return 1 + self.slope / self.level * _growth(share, self.power)


def _growth(share: float, power: float) -> float:
    return (math.pow(share, power) - 1) / power if power else math.log(share)


class ScalingLaw:
    def __init__(self, counts: Sequence[int], costs: Sequence[float]) -> None:
        """Takes at least `LEAST_COUNTS` counts, rising, and the first cost as 1."""
        # While parts still shrink into the caches, the cost falls. The law starts after that.
        start = min(costs.index(min(costs)), len(costs) - LEAST_COUNTS)
        counts, costs = counts[start:], costs[start:]
        self._last, self._last_cost = counts[-1], costs[-1]
        shares = [count / self._last for count in counts]
        terms = [_Term.fitted(power, shares, costs) for power in _POWERS]
        best = min(term.misfit for term in terms)
        self._noise = max(math.sqrt(best / max(len(counts) - LEAST_COUNTS, 1)), _LEAST_NOISE)
        weights = [
            math.exp(
                -(term.misfit - best) / (2 * self._noise**2)
                - ((term.power - _USUAL_POWER) / _POWER_SPREAD) ** 2 / 2
            )
            for term in terms
        ]
        self._likely = terms[weights.index(max(weights))]
        self._plausible = [
            term for term, w in zip(terms, weights, strict=True) if w >= _PLAUSIBLE * max(weights)
        ]

    def rise(self, count: int) -> tuple[float, float, float]:
        """The cost over that at the last timed count: the likely, the least and the most."""
        share = count / self._last
        likely, rises = self._likely.rise(share), [term.rise(share) for term in self._plausible]
        doubt = math.hypot(
            _DOUBT_A_DOUBLING * math.log2(share), _DOUBT_OF_LOSS * math.log(likely), self._noise
        )
        # What goes wrong at a new scale nearly always costs time.
        least = max(min(rises) / math.exp(doubt / 2), math.exp(-self._noise))
        return likely, least, max(rises) * math.exp(doubt)

    def __str__(self) -> str:
        """As it is used: through the last timing."""
        power, level = self._likely.power, self._last_cost
        if not (slope := self._likely.slope / self._likely.level * level):
            return f"1/efficiency = {level:.3g}"
        if not power:
            return f"1/efficiency = {level - slope * math.log(self._last):.3g} + {slope:.3g} ln n"
        term = f"{slope / power / self._last**power:.3g} n" + f"^{power:.3g}" * (power != 1)
        return f"1/efficiency = {level - slope / power:.3g} + {term}"
