"""Whether two evaluations of one detector, in FP32 and in FP64, agree within their errors."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from flopwise.base import terminal
from flopwise.base.units import percent
from flopwise.base.words import listed

QUANTITIES = ("gain", "arrivals", "on_copper", "on_kapton", "left_map", "attached", "left_above")
LIMIT = 3.5
"""In standard errors. By chance, one of the quantities passes it about once in 300 comparisons."""
FEWEST_EVENTS = 100
"""Fewer do not show their own spread."""
_WIDEST_BOUND = 0.2


@dataclass(frozen=True)
class Discrepancy:
    """Each is for one starting electron."""

    name: str
    fp32: float
    fp64: float
    error: float
    """The standard error of their difference."""

    @property
    def agrees(self) -> bool:
        return abs(self.fp32 - self.fp64) <= LIMIT * self.error


@dataclass(frozen=True)
class Agreement:
    single: Mapping[str, Any]
    double: Mapping[str, Any]

    @property
    def differences(self) -> list[Discrepancy]:
        """A rare end has too few cases to show its spread, so the error allows for two more."""
        sides, least = (self.single, self.double), 2 / self.double["events"]
        return [
            Discrepancy(
                name,
                self.single[name],
                self.double[name],
                math.hypot(least, *(side[f"{name}_error"] for side in sides)),
            )
            for name in QUANTITIES
            if name in self.double
        ]

    @property
    def holds(self) -> bool | None:
        """None if the runs could not have shown a difference that matters."""
        if not all(difference.agrees for difference in self.differences):
            return False
        return (self._multiplies and self._bound <= _WIDEST_BOUND) or None

    @property
    def _multiplies(self) -> bool:
        return bool(max(self.single["gain"], self.double["gain"]) > 1)

    @property
    def _bound(self) -> float:
        """Of the gains' relative difference, at 95% confidence."""
        gain = self.differences[0]
        return (abs(gain.fp32 - gain.fp64) + 2 * gain.error) / gain.fp64

    @property
    def summary(self) -> str:
        if self.holds is False:
            names = listed(one.name for one in self.differences if not one.agrees)
            return f"FP32 and FP64 differ in {names}, by more than {LIMIT:g} standard errors."
        if not self._multiplies:
            return "Cannot tell: no electron made another. Check the voltages, --unit and --start."
        verdict = (
            f"FP32 and FP64 agree in gain and in where the electrons end, within {LIMIT:g} "
            "standard errors."
            if self.holds
            else "Cannot tell from so few events."
        )
        return (
            f"{verdict} The gains are within {percent(self._bound)} of each other, at 95% "
            "confidence. Four times the --events halves that."
        )

    def document(self) -> dict[str, Any]:
        return {
            "agree": self.holds,
            "summary": self.summary,
            "differences": [asdict(one) | {"agrees": one.agrees} for one in self.differences],
            "fp32": dict(self.single),
            "fp64": dict(self.double),
        }

    def print(self) -> None:
        table = terminal.table("For each electron", "FP32", "FP64", "Difference", "Error", "")
        for one in self.differences:
            figures = (f"{figure:.4g}" for figure in (one.fp32, one.fp64))
            change = f"{one.fp32 - one.fp64:+.2g}", f"{one.error:.2g}"
            table.add_row(one.name, *figures, *change, "" if one.agrees else "differs")
        terminal.console().print(table)
        terminal.console().print(f"\n{self.summary}")
