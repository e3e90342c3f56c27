"""Times another project's two sides in alternating launches, until each case is decided.

Its programs cannot stay set up and take turns, as flopwise's do. So a turn is a short process, and
a few pairs of them stand for one launch in the sequential test.
"""

import contextlib
import random
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.base.units import format_wait
from flopwise.base.words import one_line
from flopwise.gate.bisection import Against
from flopwise.gate.clocks import clocks_for, compare_turns
from flopwise.gate.comparison import Comparison
from flopwise.gate.git import resolve
from flopwise.gate.policy import Policy
from flopwise.gate.project import ProjectSide, sides_of
from flopwise.gate.runs import GateRun
from flopwise.results.file import Row
from flopwise.results.samples import Samples


class Alternation:
    def __init__(self, base: ProjectSide, new: ProjectSide, policy: Policy) -> None:
        self._sides, self._policy = (base, new), policy
        self._runs = [
            GateRun(side.label, {}, {name: Samples() for name in side.benchmarks})
            for side in self._sides
        ]
        self._clocks = clocks_for(policy.thresholds(new.benchmarks), policy)
        self._open = list(self._clocks)

    def run(self, budget_seconds: float) -> Comparison:
        deadline = time.monotonic() + budget_seconds

        def status() -> str:
            left = format_wait(max(0, deadline - time.monotonic()))
            return f"{len(self._open)} of {len(self._clocks)} cases undecided, at most {left} left"

        with terminal.Activity(status) as activity:
            while self._open and time.monotonic() < deadline:
                for name in list(self._open):
                    if time.monotonic() < deadline and not self._visit(name):
                        self._open.remove(name)
                        if not (series := self._clocks[name].series).is_open:
                            activity.say(one_line(f"{name}: {series.verdict}"))
        base, new = (
            replace(run, context=side.context)
            for run, side in zip(self._runs, self._sides, strict=True)
        )
        return compare_turns(base, new, self._policy, self._clocks, {})

    def _visit(self, name: str) -> bool:
        """Add a launch to the case's series. Returns whether it needs another."""
        if name not in self._sides[0].benchmarks:
            self._turn(1, name)
            return False
        for side in self._sides:
            side.reload(name)
        clocks, started = self._clocks[name], time.monotonic()
        pairs: list[tuple[Row, Row]] = []
        while clocks.series.wants_turn(clocks.ratios(pairs), time.monotonic() - started, 0):
            rows = {side: self._turn(side, name) for side in random.sample((0, 1), 2)}
            pairs.append((rows[0], rows[1]))
            if not clocks.ratios(pairs[-1:]):
                return False
        clocks.add(pairs, [run.cases[name] for run in self._runs])
        return clocks.series.is_open

    def _turn(self, side: int, name: str) -> Row:
        """Empty if it gave no time."""
        row, samples = self._sides[side].launch(name), self._runs[side].cases[name]
        # Each process is a launch of its own for the level, which is only shown.
        samples.add(row, len(samples.launches), needs_check=False)
        return {} if samples.failure or samples.absence else row


@contextlib.contextmanager
def project_gate(root: Path, policy: Policy, budget_seconds: float) -> Iterator[Against]:
    """Builds the working tree once, to be held against any commits."""
    terminal.note(f"Gating the repository in {root}")
    with sides_of(root, budget_seconds) as (base, new):

        def against(ref: str, chosen: Policy) -> Comparison:
            commit = resolve(root, ref)
            if not new.label:
                new.prepare(root, None, "the working tree", policy)
            if not chosen.thresholds(new.benchmarks):
                raise InputError("--bench lists no case that --filter and --config leave in")
            base.prepare(root, commit, f"{ref} ({commit[:12]})", policy)
            return Alternation(base, new, chosen).run(budget_seconds)

        yield against
