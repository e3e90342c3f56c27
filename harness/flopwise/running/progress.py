"""How far a run has come, and how long the rest should take."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from flopwise.base.units import format_rate, format_wait, rounded, si
from flopwise.results.derive import median_of
from flopwise.results.fields import BYTES_PER_SECOND, FLOPS_PER_SECOND, NS_PER_DAY
from flopwise.results.file import Row, is_sample
from flopwise.results.names import CEILING_KERNEL, CaseName
from flopwise.results.samples import failure
from flopwise.running.plan import Case


class Progress:
    def __init__(self, cases: Sequence[Case], first_guess_seconds: float, *, has_gpu: bool) -> None:
        self._left = {case.name: _likenesses(case.name) for case in cases}
        self._total = len(cases)
        self._guess_seconds = first_guess_seconds
        self._took: dict[tuple[str, ...], list[float]] = defaultdict(list)
        if not has_gpu:
            self._took["gpu",].append(0.0)
        self._since = time.monotonic()
        self.seconds: dict[str, float] = {}
        """What each finished case took."""

    def status(self) -> str:
        """Safe to call from another thread."""
        left = dict(self._left)
        if not left:
            return "Finishing"
        spent = time.monotonic() - self._since
        return (
            f"{self._counter(len(left) - 1)} {next(iter(left))}: "
            f"{format_wait(spent)} so far, {self._time_left(spent)}"
        )

    def finish(self, name: str, outcome: str) -> str:
        """Count a case as done, and return the line that says so."""
        now = time.monotonic()
        self.seconds[name] = now - self._since
        for likeness in self._left.pop(name):
            self._took[likeness].append(self.seconds[name])
        self._since = now
        line = f"{self._counter(len(self._left))} {name}: {outcome}"
        return f"{line} ({self._time_left(0)})" if self._left else line

    def _counter(self, left: int) -> str:
        return f"[{self._total - left:{len(str(self._total))}}/{self._total}]"

    def _time_left(self, spent_seconds: float) -> str:
        expected = [self._expected_seconds(likenesses) for likenesses in list(self._left.values())]
        if expected:
            expected[0] = max(expected[0] - spent_seconds, 0.0)
        return f"about {format_wait(max(sum(expected), 1))} left"

    def _expected_seconds(self, likenesses: Sequence[tuple[str, ...]]) -> float:
        known = (self._took.get(likeness) for likeness in likenesses)
        return fmean(next((times for times in known if times), [self._guess_seconds]))


def _likenesses(name: str) -> list[tuple[str, ...]]:
    """Groups of cases that take about as long as this one, closest first."""
    case = CaseName.parse(name)
    return [
        (case.backend, case.kernel, case.workload),
        (case.backend, case.kernel),
        (case.backend,),
    ]


def outcome(case: Case, rows: Sequence[Row]) -> str:
    """How one case went, in a few words. Ceilings are given as datasheets give them."""
    if reason := failure(rows):
        return f"FAILED: {reason}"
    if not (samples := list(filter(is_sample, rows))):
        return "skipped"
    for known in (BYTES_PER_SECOND, FLOPS_PER_SECOND):
        if case.binary.kernel == CEILING_KERNEL and (value := median_of(samples, known.name)):
            return si(value, known.unit, zeros=True)
    if ns_per_day := median_of(samples, NS_PER_DAY.name):
        return f"{rounded(ns_per_day, 3)} {NS_PER_DAY.unit}"
    return format_rate(
        median_of(samples, "items_per_second") or 0, case.listing.get("unit", "items")
    )
