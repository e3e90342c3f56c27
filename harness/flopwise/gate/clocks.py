"""A case's sequential test on each clock, and which of them decides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from flopwise.gate.comparison import Comparison, Judgement, compare
from flopwise.gate.estimates import Verdict
from flopwise.gate.metric import (
    CPU,
    REAL,
    cpu_seconds_in,
    is_stretched,
    note_on,
    with_cpu_time,
)
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun
from flopwise.gate.sequence import LaunchSeries
from flopwise.results.file import Row
from flopwise.results.samples import Samples, seconds_in

WAITED = "waited"
"""Whether a turn gave up the CPU. Only one that ran on a single CPU thread has this field."""
_LEAST_UNWAITING = 0.75
_CLOCKS = {REAL: seconds_in, CPU: cpu_seconds_in}


class CaseClocks:
    def __init__(self, threshold_percent: float, cases: int, metric: str | None) -> None:
        metrics = [metric] if metric else [REAL, CPU]
        self._series = {m: LaunchSeries(threshold_percent, cases * len(metrics)) for m in metrics}
        self.metric = metrics[0]

    @property
    def series(self) -> LaunchSeries:
        return self._series[self.metric]

    def ratios(self, pairs: Sequence[tuple[Row, Row]], metric: str | None = None) -> list[float]:
        """The logarithms, for those pairs of the base's and the new turn that have that clock."""
        clock = _CLOCKS[metric or self.metric]
        times = ((clock(base), clock(new)) for base, new in pairs)
        return [math.log(new / base) for base, new in times if base and new]

    def add(self, pairs: Sequence[tuple[Row, Row]], sides: Sequence[Samples]) -> None:
        """One launch. `sides` hold all turns so far."""
        for metric, series in self._series.items():
            if series.is_open and (ratios := self.ratios(pairs, metric)):
                series.add(ratios)
        if len(self._series) > 1:
            never_waits = all(map(_rarely_waits, sides))
            is_proved = self._series[REAL].verdict is Verdict.SLOWER
            on_cpu = never_waits and not is_proved and is_stretched(sides)
            self.metric = CPU if on_cpu else REAL


def _rarely_waits(side: Samples) -> bool:
    """A page fault can make any turn wait."""
    return sum(row.get(WAITED) is False for row in side.rows) > _LEAST_UNWAITING * len(side.rows)


def clocks_for(thresholds: Mapping[str, float], policy: Policy) -> dict[str, CaseClocks]:
    return {n: CaseClocks(t, len(thresholds), policy.metric) for n, t in thresholds.items()}


def compare_turns(
    base: GateRun,
    new: GateRun,
    policy: Policy,
    clocks: Mapping[str, CaseClocks],
    reasons: Mapping[str, str],
) -> Comparison:
    """`reasons` say why some cases got no verdict."""

    def judge(name: str, _threshold_percent: float) -> Judgement:
        judgement = clocks[name].series.judgement()
        return replace(judgement, reason=reasons.get(name, judgement.reason))

    on_cpu = {name for name, case in clocks.items() if case.metric == CPU}
    comparison = compare(with_cpu_time(base, on_cpu), with_cpu_time(new, on_cpu), policy, judge)
    comparison.mark_cpu_time(on_cpu)
    comparison.notes += [] if policy.metric else note_on(on_cpu)
    return comparison
