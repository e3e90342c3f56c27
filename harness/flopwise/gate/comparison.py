"""From two runs to a finding for each case, and an exit status."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from flopwise.base.errors import ExitStatus
from flopwise.gate import causes, estimates
from flopwise.gate.causes import Change, Stage
from flopwise.gate.estimates import Statistic, Verdict
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun, level
from flopwise.results.comparable import is_redefined
from flopwise.results.samples import Samples

FAILING = (Verdict.FAILED, Verdict.SLOWER, Verdict.VANISHED)
_COMPARED = (Verdict.SLOWER, Verdict.INCONCLUSIVE, Verdict.FASTER, Verdict.SAME)
_BY_URGENCY = (*FAILING, Verdict.REDEFINED, *_COMPARED[1:], Verdict.NEW, Verdict.SKIPPED)
_REHEARSAL_ERROR = 2
"""A case that `run` put off may be expected to take this many times as long as it truly does."""


@dataclass(frozen=True)
class Culprit:
    """Where a bisection ended."""

    commit: str
    """Empty for the uncommitted changes."""
    subject: str
    doubt: str
    """Empty if every step was clear."""


@dataclass(frozen=True, kw_only=True)
class CaseVerdict:
    name: str
    verdict: Verdict
    threshold_percent: float
    reason: str = ""
    base_seconds: float | None = None
    new_seconds: float | None = None
    ratio: float | None = None
    """The new time over the base's."""
    low: float | None = None
    high: float | None = None
    unit: str = ""
    """What counts as one measurement: `launches` or `repetitions`."""
    count: int = 0
    more_needed: int | None = None
    metric: str = "real"
    """The clock that it was judged by: `real` or `cpu`."""
    stage: Stage | None = None
    changes: Sequence[Change] = ()
    first_slower: Culprit | None = None


@dataclass(frozen=True)
class Judgement:
    """What the timings of one case say."""

    change: Statistic
    verdict: Verdict
    false_alarm_rate: float
    unit: str
    reason: str = ""


Judge = Callable[[str, float], Judgement]
"""Takes the name of a case that both sides have timed, and its threshold."""


@dataclass
class Comparison:
    base: str
    new: str
    findings: list[CaseVerdict]
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    obstacle: str = "no case has a time in both runs"
    """What to blame if nothing was compared. It holds no text from a file."""

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(finding.verdict for finding in self.findings)

    def mark_cpu_time(self, names: Collection[str]) -> None:
        self.findings = [replace(f, metric="cpu") if f.name in names else f for f in self.findings]

    @property
    def compared_any(self) -> bool:
        return any(self.counts[verdict] for verdict in _COMPARED)

    @property
    def status(self) -> ExitStatus:
        counts = self.counts
        if counts[Verdict.FAILED] or (self.compared_any and any(counts[v] for v in FAILING)):
            return ExitStatus.FAILED
        if counts[Verdict.REDEFINED] or not self.compared_any:
            return ExitStatus.BAD_INPUT
        return ExitStatus.INCONCLUSIVE if counts[Verdict.INCONCLUSIVE] else ExitStatus.FINE


def compare(base: GateRun, new: GateRun, policy: Policy, judge: Judge) -> Comparison:
    names = list(base.cases | new.cases)
    findings = [
        _finding(name, percent, base.cases.get(name), new, judge)
        for name, percent in policy.thresholds(names).items()
    ]
    findings.sort(key=lambda finding: _BY_URGENCY.index(finding.verdict))
    comparison = Comparison(base.label, new.label, findings, [*causes.changes_of_run(base, new)])
    if not policy.filter.pattern:
        idle = policy.idle_rules(names)
        comparison.notes += [f"The rule for {rule!r} matches no case." for rule in idle]
    if names and not findings:
        comparison.obstacle = "--filter and --config leave no case"
    return comparison


def _finding(
    name: str, threshold_percent: float, base: Samples | None, new_run: GateRun, judge: Judge
) -> CaseVerdict:
    new = new_run.cases.get(name)

    def without_ratio(verdict: Verdict, reason: str) -> CaseVerdict:
        return CaseVerdict(
            name=name, verdict=verdict, threshold_percent=threshold_percent, reason=reason
        )

    if new and new.failure and base and base.failure:
        earlier = "" if base.failure == new.failure else f", with: {base.failure}"
        reason = f"{new.failure} (it fails in the base too{earlier})"
        # Other projects skip a case by an error. Ours have to be right, whatever the base did.
        is_checked = new_run.about or "wrong answer" in new.failure
        got_worse = base.launches and not new.launches
        return without_ratio(Verdict.FAILED if is_checked or got_worse else Verdict.SKIPPED, reason)
    if new and new.failure:
        return without_ratio(Verdict.FAILED, new.failure)
    had_time = base is not None and not base.failure and (base.is_timed or not base.absence)
    if new is None or (new.absence and not new.is_timed):
        reason = new.absence if new else "it is not in the new run"
        # Whether a slow card has time for a case depends on how the rest of the run went.
        if new and new.expected_seconds and base and base.is_timed:
            before = math.exp(level(base).value)
            if new.expected_seconds < _REHEARSAL_ERROR * before:
                return without_ratio(Verdict.SKIPPED, reason)
            reason += f" (the base took {before:.3g} s)"
        return without_ratio(Verdict.VANISHED if had_time else Verdict.SKIPPED, reason)
    if base is None or not had_time:
        why = f"in the base: {base.failure or base.absence}" if base else "it is not in the base"
        return without_ratio(Verdict.NEW, why)
    if is_redefined(base.workload, new.workload):
        words = [side.workload.get("definition") for side in (base, new)]
        detail = f': "{words[0]}" -> "{words[1]}"' if words[0] != words[1] else ""
        return without_ratio(Verdict.REDEFINED, f"the workload's definition differs{detail}")

    judged = judge(name, threshold_percent)
    change = judged.change
    finding = replace(without_ratio(judged.verdict, judged.reason), unit=judged.unit)
    if judged.verdict is Verdict.INCONCLUSIVE:
        more = estimates.further_units(change, threshold_percent, judged.false_alarm_rate)
        reason = "; ".join(filter(None, [_why_open(change, threshold_percent), judged.reason]))
        finding = replace(finding, more_needed=more, reason=reason)
    if not change.units:
        return finding
    low, high = map(_ratio, change.interval()) if change.freedom else (None, None)
    base_seconds = math.exp(level(base).value)
    return replace(
        finding,
        base_seconds=base_seconds,
        new_seconds=base_seconds * _ratio(change.value),
        ratio=_ratio(change.value),
        low=low,
        high=high,
        count=change.units,
        stage=causes.slowed_stage(base, new) if judged.verdict is Verdict.SLOWER else None,
        changes=list(causes.changes_of_case(base, new)),
    )


def _why_open(change: Statistic, threshold_percent: float) -> str:
    if not change.freedom:
        return "there are too few timings to show how much they vary" * bool(change.units)
    limit, (low, high) = math.log1p(threshold_percent / 100), change.interval()
    allowed = f"the {threshold_percent:g}% allowed"
    if low > limit:
        return f"it looks {_in_words(change.value)}, but so few timings could do that by chance"
    if high - low < limit:
        return f"it is about {_in_words(change.value)}, too close to {allowed} to tell"
    span = f"from {_in_words(low)} to {_in_words(high)}"
    return f"the timings vary too much: it may be anything {span}, against {allowed}"


def _in_words(logarithm: float) -> str:
    return f"{min(abs(_ratio(logarithm) - 1), 99):.1%} {'slower' if logarithm > 0 else 'faster'}"


def _ratio(logarithm: float) -> float:
    """Two wild samples can give an interval that no float holds."""
    return math.exp(min(logarithm, 300))
