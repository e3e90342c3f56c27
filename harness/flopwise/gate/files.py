"""`gate BASE NEW`: judges two runs that were measured apart, each with one launch or more."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from flopwise.base.errors import InputError
from flopwise.base.words import count
from flopwise.gate import causes, estimates, scatter
from flopwise.gate.comparison import Comparison, Judgement, compare
from flopwise.gate.estimates import Statistic, Verdict
from flopwise.gate.metric import by_cpu_time, note_on, with_cpu_time
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun, level
from flopwise.gate.scatter import Scatter
from flopwise.results.comparable import is_redefined
from flopwise.results.samples import Samples

_ASSUMED_NOISE = Statistic(0.0, math.sqrt(2) * 0.05, 30, 1)
"""Launches that differ by about 5%, for where the files cannot show their noise."""
_LEAST_CASES = 3
"""Before their scatter has a say in a pass, and before they are judged together."""
_MOST_OF_FEW_CASES = 5

Sides = tuple[Samples, Samples]


class DifferentMachinesError(InputError):
    def __init__(self, base: GateRun, new: GateRun) -> None:
        advice = "--allow-different-machine compares them all the same."
        super().__init__(
            f"the machines differ: {base.label} is from {base.machine}, and {new.label} from "
            f"{new.machine}. {advice}"
        )
        changes = [*causes.changes_of_run(base, new)]
        self.comparison = Comparison(
            base.label, new.label, [], changes, [advice], "the machines differ"
        )


def compare_files(base: GateRun, new: GateRun, policy: Policy, *, any_machine: bool) -> Comparison:
    if not any_machine and not base.is_same_machine(new):
        raise DifferentMachinesError(base, new)

    def judged_with_cpu_time(names: set[str]) -> Comparison:
        return _compare(with_cpu_time(base, names), with_cpu_time(new, names), policy)

    on_cpu, may_wait = by_cpu_time([base, new], policy.metric)
    if may_wait:  # CPU time cannot pass such a case, but it can show that it computes for longer.
        findings = judged_with_cpu_time(on_cpu | may_wait).findings
        on_cpu |= {f.name for f in findings if f.name in may_wait and f.verdict is Verdict.SLOWER}
    if on_cpu and not policy.metric:  # Nor may it excuse what the wall time proves.
        findings = _compare(base, new, policy).findings
        on_cpu -= {f.name for f in findings if f.verdict is Verdict.SLOWER}
    comparison = judged_with_cpu_time(on_cpu)
    comparison.mark_cpu_time(on_cpu)
    comparison.notes += [] if policy.metric else note_on(policy.thresholds(on_cpu))
    comparison.notes += [
        f"{f.name} has a disturbed wall time, but it may also wait. If it only computes, "
        "use --metric cpu."
        for f in comparison.findings
        if f.name in may_wait and f.verdict is Verdict.INCONCLUSIVE
    ]
    return comparison


def _compare(base: GateRun, new: GateRun, policy: Policy) -> Comparison:
    # Cases that --filter leaves out still show the noise.
    unfiltered = replace(policy, filter=Policy.filter).thresholds(base.cases)
    pairs = {name: (base.cases[name], new.cases.get(name, Samples())) for name in unfiltered}
    timed = {
        name: sides
        for name, sides in pairs.items()
        if all(side.is_timed for side in sides)
        and not is_redefined(*(side.workload for side in sides))
    }
    thresholds = policy.thresholds(timed)
    rate = estimates.FALSE_ALARM_RATE / max(1, len(thresholds))
    lone = {name: percent for name, percent in thresholds.items() if _launches(timed[name])[0] == 1}
    scatters = _scatters(timed, by_backend=bool(base.about)) if lone else {}
    judged = {
        name: _judge(timed[name], scatters.get(name), percent, rate)
        for name, percent in thresholds.items()
    }
    judged |= _slower_together(judged, lone, rate)

    comparison = compare(base, new, policy, lambda name, _: judged[name])
    if single := sum(_launches(timed[name]) == [1, 1] for name in lone):
        comparison.notes.append(
            f"Both sides have only one launch of {count(single, 'case')}. More tell smaller "
            "changes from noise: "
            + ("use `run --launches`." if new.about else "give folders of several runs.")
        )
    for run in {base.label: base, new.label: new}.values():
        comparison.notes += [
            f"{run.label}: some of {name} is left out: {run.cases[name].absence}."
            for name in thresholds
            if run.cases[name].absence
        ]
        if run.about.get("complete") is False:
            comparison.notes.append(f"{run.label} is from an interrupted run: see `run --resume`.")
    return comparison


def _launches(sides: Sides) -> list[int]:
    return sorted(len(side.launches) for side in sides)


def _scatters(timed: Mapping[str, Sides], *, by_backend: bool) -> dict[str, Scatter]:
    """For each case. A quiet GPU says nothing of the CPU beside it."""
    groups: dict[bool, dict[str, Statistic]] = defaultdict(dict)
    for name, sides in timed.items():
        levels = (level(side.first_launch()) for side in sides)
        groups[by_backend and "/gpu/" in name][name] = estimates.difference(*levels)
    scatters: dict[str, Scatter] = {}
    for changes in groups.values():
        least_error = statistics.median(change.error for change in changes.values())
        found = scatter.measure([change.value for change in changes.values()], least_error)
        scatters |= dict.fromkeys(changes, found)
    return scatters


def _judge(sides: Sides, noise: Scatter | None, threshold_percent: float, rate: float) -> Judgement:
    def judgement(change: Statistic, unit: str = "launches") -> Judgement:
        return Judgement(change, estimates.judge(change, threshold_percent, rate), rate, unit)

    change = estimates.difference(*(level(side) for side in sides))
    fewest, most = _launches(sides)
    if fewest > 1 or noise is None:
        return judgement(change)
    if most > 1:
        several = max(sides, key=lambda side: len(side.launches))
        change = estimates.with_lone_launch(change, level(several))
    own = judgement(change, "launches" if most > 1 else "repetitions")
    among = judgement(Statistic(change.value, max(change.error, noise.error), noise.freedom, 1))
    assumed = replace(_ASSUMED_NOISE, value=change.value)
    is_large = assumed.p_value() < rate
    stands_out = among.verdict is Verdict.SLOWER and (is_large or not noise.has_noisier_cases)

    if most > 1:
        return among if stands_out and own.verdict is Verdict.INCONCLUSIVE else own
    if not change.freedom:
        # On a slow card `run` has time for only one sample of its longest cases.
        if noise.cases <= _MOST_OF_FEW_CASES or "check_limit" not in sides[0].rows[0]:
            return own
        own = among
    if own.verdict is not Verdict.SLOWER:
        return _wider(own, among) if noise.cases >= _LEAST_CASES and noise.has_slower else own
    if stands_out:
        return _wider(own, among)
    # Here the scatter may be all the change's own doing, and must not excuse it.
    if is_large and (noise.cases <= _MOST_OF_FEW_CASES or not noise.has_faster):
        return own
    is_shown = noise.cases >= _LEAST_CASES and among.verdict is not Verdict.SLOWER
    reason = "two launches can differ by as much"
    return Judgement(
        among.change if is_shown else assumed, Verdict.INCONCLUSIVE, rate, "launches", reason
    )


def _wider(own: Judgement, among: Judgement) -> Judgement:
    """The one with the wider interval, whose verdict the other has to leave open or share."""
    wider = max(own, among, key=lambda judged: judged.change.interval()[1])
    return replace(wider, verdict=own.verdict) if own.verdict is Verdict.INCONCLUSIVE else wider


def _slower_together(
    judged: Mapping[str, Judgement], thresholds: Mapping[str, float], rate: float
) -> dict[str, Judgement]:
    """A slowdown that noise hides in each case is plain in their mean."""
    changes = {name: judged[name].change for name in thresholds if judged[name].change.freedom}
    if len(changes) < _LEAST_CASES:
        return {}
    excess = {name: changes[name].value - math.log1p(thresholds[name] / 100) for name in changes}
    mean = estimates.trimmed_mean([change.value for change in changes.values()])
    if estimates.trimmed_mean(list(excess.values())).interval()[0] <= 0 or mean.p_value() >= rate:
        return {}
    reason = f"the {len(changes)} cases together are {math.expm1(mean.value):.1%} slower"
    return {
        name: replace(judged[name], verdict=Verdict.SLOWER, reason=reason)
        for name in changes
        if excess[name] > 0 and judged[name].verdict is Verdict.INCONCLUSIVE
    }
