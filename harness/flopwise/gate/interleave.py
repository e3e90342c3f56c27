"""Times two builds in alternating turns, until each case is decided or the budget is spent.

A shared machine's speed drifts by more than any threshold, but little between two turns that are
milliseconds apart. What a process keeps for its life, such as where its pages lie, does not cancel
that way. So each round launches both builds afresh, and the launch is the unit.
"""

import itertools
import math
import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from flopwise.base import terminal
from flopwise.base.units import format_wait
from flopwise.gate.clocks import clocks_for, compare_turns
from flopwise.gate.comparison import Comparison
from flopwise.gate.placing import reload_from_disk
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun, log_seconds
from flopwise.launch.placement import Placement
from flopwise.launch.telemetry import Telemetry
from flopwise.results.comparable import is_redefined
from flopwise.results.file import Row, is_measured
from flopwise.results.samples import Samples
from flopwise.running import turns
from flopwise.running.plan import Case
from flopwise.running.turns import BenchProcess, Ready

# Long beside the reset and the check around it, and else as short as a clock can time well.
_SHORTEST_TURN_SECONDS, _LONGEST_TURN_SECONDS, _TURN_PER_OVERHEAD = 0.002, 0.02, 4


@dataclass(frozen=True, eq=False)
class GateSide:
    run: GateRun
    cases: Mapping[str, Case]

    def __post_init__(self) -> None:
        for name, case in self.cases.items():
            self.run.cases[name] = Samples(workload=case.listing)


class Interleaving:
    def __init__(
        self,
        base: GateSide,
        new: GateSide,
        policy: Policy,
        placement: Placement,
        telemetry: Telemetry,
        timeout_seconds: float,
    ) -> None:
        self._base, self._new, self._policy = base, new, policy
        self._placement, self._telemetry = placement, telemetry
        self._timeout_seconds = timeout_seconds
        self._random = random.Random()
        self._clocks = clocks_for(policy.thresholds(new.cases), policy)
        self._open = list(self._clocks)
        self._stumbles: dict[str, str] = {}
        """Why a case's latest set-up beside the other build failed, though it works alone."""
        self._crowded: set[str] = set()
        self._notes: list[str] = []
        self._round = 0
        self._deadline = math.inf

    def run(self, budget_seconds: float) -> Comparison:
        self._deadline = time.monotonic() + budget_seconds
        with terminal.Activity(self._status) as activity:
            while self._open and time.monotonic() < self._deadline:
                self._round += 1
                for _, names in itertools.groupby(list(self._open), self._job_of):
                    self._launch(list(names), activity.say)
        reasons = {
            name: f"it cannot be set up in both builds at once ({self._stumbles[name]}): "
            "compare result files instead"
            for name in self._crowded
        }
        runs = self._base.run, self._new.run
        comparison = compare_turns(*runs, self._policy, self._clocks, reasons)
        comparison.notes += self._notes
        return comparison

    def _status(self) -> str:
        left = format_wait(max(0, self._deadline - time.monotonic()))
        return (
            f"Launch {self._round}: {len(self._open)} of {len(self._clocks)} cases undecided, "
            f"at most {left} left"
        )

    def _job_of(self, name: str) -> tuple[object, ...]:
        case = self._new.cases[name]
        return case.binary.kernel, case.ranks, case.listing.get("process")

    def _launch(self, names: Sequence[str], say: Callable[[str], None]) -> None:
        with ExitStack() as stack:
            processes = {}
            for side in (self._base, self._new):
                cases = [side.cases[name] for name in names if name in side.cases]
                for program in {case.binary.path for case in cases}:
                    reload_from_disk(program)
                launched = turns.launched(cases, self._placement, self._timeout_seconds)
                processes[side] = stack.enter_context(launched)
            for name in names:
                if time.monotonic() >= self._deadline:
                    break
                if not self._visit(name, processes):
                    self._open.remove(name)
                elif not (series := self._clocks[name].series).is_open:
                    self._open.remove(name)
                    say(f"{name}: {series.verdict}, after {len(series.launches)} launches")
            # Starting and ending are mostly waiting, which the two can do together.
            for process in processes.values():
                process.dismiss()

    def _visit(self, name: str, processes: Mapping[GateSide, BenchProcess]) -> bool:
        """Try to add one launch to a case's series. False if there can be no more."""
        base, new = self._base, self._new
        if name not in base.cases or is_redefined(
            base.cases[name].listing, new.cases[name].listing
        ):
            self._check_alone(name, new, processes)
            return False
        started = time.monotonic()
        ready: list[Ready] = []
        for side in self._shuffled():
            answer = processes[side].set_up(name)
            if not isinstance(answer, Ready):
                works_alone = self._works_alone(name, side, answer, processes)
                return works_alone and self._may_try_again(name, side, answer)
            ready.append(answer)
        self._stumbles.pop(name, None)
        # The same for both, so that what a turn costs apart from its iterations cancels.
        slowest = max(1e-9, *(answer.iteration_seconds for answer in ready))
        iterations = math.ceil(_SHORTEST_TURN_SECONDS / slowest)
        self._telemetry.start(ready[0].gpu_uuids)
        try:
            return self._alternate(name, processes, iterations, time.monotonic() - started)
        finally:
            trace = self._telemetry.stop()
            for side in (base, new):
                trace.add_to(side.run.cases[name].launches.get(self._round, []))

    def _alternate(
        self,
        name: str,
        processes: Mapping[GateSide, BenchProcess],
        iterations: int,
        setup_seconds: float,
    ) -> bool:
        clocks, started = self._clocks[name], time.monotonic()
        pairs: list[tuple[Row, Row]] = []
        # Strictly in turn: a build that went twice running would find its data still in the cache.
        order, is_sized = self._shuffled(), False
        while clocks.series.wants_turn(
            clocks.ratios(pairs), time.monotonic() - started, setup_seconds
        ):
            rows = {side: processes[side].turn(name, iterations) for side in order}
            if not all([self._record(side, name, row) for side, row in rows.items()]):  # noqa: C419
                return False
            if not is_sized:
                is_sized, first = True, rows[self._new]["iterations"]
                iterations = _turn_length(list(rows.values()), time.monotonic() - started)
                if iterations > first:
                    continue
            pairs.append((rows[self._base], rows[self._new]))
            if not clocks.ratios(pairs[-1:]):
                return False
        clocks.add(pairs, [side.run.cases[name] for side in order])
        return True

    def _works_alone(
        self, name: str, side: GateSide, row: Row, processes: Mapping[GateSide, BenchProcess]
    ) -> bool:
        """A set-up that came to nothing may only have lacked the memory that the other holds."""
        other = self._new if side is self._base else self._base
        # A wrong answer gets no second try.
        if self._check_alone(name, other, processes) and "wrong answer" not in _cause(row):
            for process in processes.values():
                process.leave()
            return self._check_alone(name, side, processes)
        self._record(side, name, row)
        return False

    def _may_try_again(self, name: str, side: GateSide, row: Row) -> bool:
        """Once, since two launchers that start together can trip over each other by chance."""
        if name in self._stumbles:
            self._crowded.add(name)
            return False
        self._stumbles[name] = _cause(row)
        self._notes.append(f"{name} was set up again in {side.run.label}, after: {_cause(row)}")
        return True

    def _check_alone(
        self, name: str, side: GateSide, processes: Mapping[GateSide, BenchProcess]
    ) -> bool:
        answer = processes[side].set_up(name)
        row = processes[side].turn(name, 1) if isinstance(answer, Ready) else answer
        return self._record(side, name, row)

    def _record(self, side: GateSide, name: str, row: Row) -> bool:
        """Whether it is a checked timing."""
        timing = side.run.cases[name]
        timing.add(row, self._round)
        return is_measured(row) and not (timing.failure or timing.absence)

    def _shuffled(self) -> list[GateSide]:
        return self._random.sample([self._base, self._new], 2)


def _turn_length(pair: Sequence[Row], wall_seconds: float) -> int:
    """In iterations, from a first pair of turns that took `wall_seconds`."""
    each = [math.exp(log_seconds(row)) for row in pair]
    overhead = (wall_seconds - sum(each) * pair[0]["iterations"]) / len(pair)
    seconds = min(max(_TURN_PER_OVERHEAD * overhead, _SHORTEST_TURN_SECONDS), _LONGEST_TURN_SECONDS)
    return int(max(1, round(seconds / min(each))))


def _cause(row: Row) -> str:
    return str(row.get("error_message") or row.get("skip_message"))
