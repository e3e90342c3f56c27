"""Finds the first commit that made a case slower.

Each step holds the working tree against an earlier commit. If it is still about as much slower as
against the base, that commit lacks the slowdown. So only one side is ever built again.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.base.programs import output_of
from flopwise.base.words import count, one_line
from flopwise.gate.comparison import CaseVerdict, Comparison, Culprit
from flopwise.gate.estimates import Verdict
from flopwise.gate.git import git, resolve
from flopwise.gate.policy import Policy, Rule

Against = Callable[[str, Policy], Comparison]
"""Judges the working tree against a commit."""
_MOST_CASES = 8


def with_culprits(
    comparison: Comparison, root: Path, ref: str, policy: Policy, against: Against
) -> Comparison:
    slower = [f for f in comparison.findings if f.verdict is Verdict.SLOWER and f.ratio]
    slower.sort(key=lambda finding: -(finding.ratio or 0))
    if slower[_MOST_CASES:]:
        comparison.notes.append(f"Only the {_MOST_CASES} cases that slowed most are bisected.")
    search = _Bisection(root, resolve(root, ref), slower[:_MOST_CASES], policy, against)
    culprits = {finding.name: search.culprit(finding.name) for finding in slower[:_MOST_CASES]}
    findings = [replace(f, first_slower=culprits.get(f.name)) for f in comparison.findings]
    return replace(comparison, findings=findings)


def _step_threshold(finding: CaseVerdict) -> float:
    """The working tree is this much slower than a commit that has just enough of the slowdown."""
    total = math.log(finding.ratio or 1)
    doubt = math.log((finding.high or 1) / (finding.ratio or 1))
    enough = min(max(math.log1p(finding.threshold_percent / 100), 2 * doubt), total / 2)
    return 100 * math.expm1(total - enough)


class _Bisection:
    def __init__(
        self, root: Path, base: str, slower: Sequence[CaseVerdict], policy: Policy, against: Against
    ) -> None:
        self._root, self._base, self._against = root, base, against
        rules = [Rule(re.compile(f"^{re.escape(f.name)}$"), _step_threshold(f)) for f in slower]
        self._policy = replace(policy, rules=[*rules, Rule(re.compile(""), None)])
        self._steps: dict[str, Mapping[str, CaseVerdict]] = {}

    def culprit(self, name: str) -> Culprit:
        head, doubts = resolve(self._root, "HEAD"), []

        def is_slow(commit: str) -> bool | None:
            """None for a commit that cannot be timed."""
            finding = self._step(commit).get(name)
            if not (finding and finding.ratio):
                return None
            if finding.verdict is Verdict.INCONCLUSIVE:
                doubts.append(f"the timing of {commit[:12]} was not clear")
                return finding.ratio < 1 + finding.threshold_percent / 100
            return finding.verdict is not Verdict.SLOWER

        if git(self._root, "--no-optional-locks", "status", "--porcelain") and (
            head == self._base or is_slow(head) is False
        ):
            return Culprit("", "the uncommitted changes", "; ".join(doubts))
        fork = output_of(["git", "merge-base", self._base, head], cwd=self._root) or ""
        if (fork := fork.strip()) not in ("", self._base) and (fork == head or is_slow(fork)):
            return self._named(
                fork, ["this branch starts there, and the base has got faster since"]
            )
        slow, fast, untimed = head, [self._base], set()
        while True:
            # Those that halve the rest best come first.
            lines = git(self._root, "rev-list", "--bisect-all", slow, "--not", *fast).splitlines()
            left = [commit for line in lines if (commit := line.split()[0]) != slow]
            if not (commit := next((commit for commit in left if commit not in untimed), "")):
                earlier = f"{count(len(left), 'commit')} before it could not be built or timed"
                return self._named(slow, doubts + [earlier] * bool(left))
            if (verdict := is_slow(commit)) is None:
                untimed.add(commit)
            elif verdict:
                slow = commit
            else:
                fast.append(commit)

    def _named(self, commit: str, doubts: Sequence[str]) -> Culprit:
        subject = git(self._root, "show", "--no-patch", "--format=%s", commit)
        return Culprit(commit, one_line(subject, 100), "; ".join(doubts))

    def _step(self, commit: str) -> Mapping[str, CaseVerdict]:
        if commit not in self._steps:
            terminal.note(f"Bisecting: {commit[:12]}")
            try:
                findings = self._against(commit, self._policy).findings
            except InputError as error:
                terminal.note(f"Passed over: {error}")
                findings = []
            self._steps[commit] = {finding.name: finding for finding in findings}
        return self._steps[commit]
