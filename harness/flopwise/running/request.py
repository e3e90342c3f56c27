"""What a run was asked to measure. The result file keeps it, so that `--resume` can go on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from typing import Any

from flopwise.base.errors import InputError


class Suite(StrEnum):
    """Each holds the ones before it."""

    SMOKE = "smoke"
    QUICK = "quick"
    FULL = "full"

    @property
    def size(self) -> int:
        return list(Suite).index(self)


@dataclass(frozen=True)
class Effort:
    repetitions: int
    """In each launch."""
    repetition_seconds: float
    """The least time that one repetition measures."""
    timeout_seconds: float
    budget_seconds: float
    """Cases are launched again only as far as the run can then end within this."""
    meter_seconds: float = 0
    """The length of the run that a GPU's energy is read over. 0 for none."""
    longest_iteration_seconds: float = 0
    """Slower cases are put off, and then timed as far as the budget allows. 0 for no limit."""


EFFORT = {
    Suite.SMOKE: Effort(2, repetition_seconds=0.005, timeout_seconds=120, budget_seconds=12),
    Suite.QUICK: Effort(
        3, repetition_seconds=0.05, timeout_seconds=300, budget_seconds=150, meter_seconds=2
    ),
    Suite.FULL: Effort(
        3, repetition_seconds=0.1, timeout_seconds=900, budget_seconds=400, meter_seconds=2
    ),
}

# Rows measured with different values of these would share a case name and mean different things.
_FIXED_FOR_A_FILE = ("threads", "device", "transport")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The fields are named as the options are. None leaves the choice to flopwise."""

    suite: Suite | None = None
    filter: str | None = None
    ranks: list[int] | None = None
    threads: int | None = None
    device: str | None = None
    transport: str | None = None
    repetitions: int | None = None
    launches: int | None = None
    label: str | None = None
    own_launcher: bool = False
    """The command itself is not kept: it may hold paths and account names."""

    @property
    def chosen_suite(self) -> Suite:
        return self.suite or Suite.QUICK

    def continuing(self, stored: Mapping[str, Any]) -> "Request":
        """This request, with what it leaves open taken from an earlier run's."""
        earlier = Request(**{f.name: stored[f.name] for f in fields(self) if f.name in stored})
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.own_launcher != bool(earlier.own_launcher):
            raise InputError(
                f"it was begun {'without' if self.own_launcher else 'with'} --launcher"
            )
        for name in _FIXED_FOR_A_FILE:
            if name in given and given[name] != (before := getattr(earlier, name)):
                was = f"without --{name}" if before is None else f"with --{name} {before}"
                raise InputError(f"it was begun {was}")
        if not earlier._is_well_formed():
            raise InputError("its record of the run's options is damaged")
        return replace(earlier, **{"suite": Suite(earlier.chosen_suite), **given})

    def _is_well_formed(self) -> bool:
        ranks = self.ranks if isinstance(self.ranks, list) else [0]
        counts = [self.threads, self.repetitions, self.launches, *ranks]
        texts = self.filter, self.device, self.transport, self.label
        return (
            self.suite in list(Suite)
            and all(count is None or (isinstance(count, int) and count > 0) for count in counts)
            and None not in ranks
            and all(isinstance(s, str | None) for s in texts)
        )
