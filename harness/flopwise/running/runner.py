"""A run from start to end: plan, measure and record."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.launch import binaries, probe
from flopwise.launch.binaries import Binary
from flopwise.launch.other_load import OtherLoad
from flopwise.launch.placement import Placement
from flopwise.launch.telemetry import Telemetry
from flopwise.results import derive
from flopwise.results.file import ResultFile, Row, read_result
from flopwise.results.names import CEILING_KERNEL
from flopwise.running import budget, cautions, launches, plan, record
from flopwise.running.context import new_context
from flopwise.running.execute import Executor
from flopwise.running.progress import Progress, outcome
from flopwise.running.request import EFFORT, Effort, Request

# Before any case has finished: set-up, warm-up and checks take about as long as the timing.
_CASE_SECONDS_PER_TIMED_SECOND = 3
_MOST_CEILING_RETRIES = 2


@dataclass(kw_only=True)
class Run:
    """A planned run, whose file exists. Its launches go in rounds over the cases."""

    request: Request
    effort: Effort
    placement: Placement
    recorder: record.Recorder
    cases: Sequence[plan.Case]
    left: Sequence[plan.Case]
    """Those that the file lacked."""
    resumed: bool
    telemetry: Telemetry
    started: float
    seconds: dict[str, float] = field(default_factory=dict)
    """What a further launch of each case should take."""
    _said: set[str] = field(default_factory=lambda: {""})

    @property
    def result(self) -> ResultFile:
        return self.recorder.result

    def measure_all(self) -> None:
        result, total = self.result, len(self.cases)
        done = f", {total - len(self.left)} of them done" if self.resumed else ""
        terminal.note(f"{result.machine}: {total} cases of the {self.request.suite} suite{done}")
        for caution in cautions.about_build(result.about):
            terminal.note(caution)
        try:
            other_load = OtherLoad()
            deadline = self.started + self.effort.budget_seconds
            # --launches asks for every case, however long that takes.
            self.first_round(0 if self.request.launches else budget.LONGEST_ITERATION_SECONDS)
            self.measure_put_off(math.inf if self.request.launches else deadline)
            self.further_rounds(deadline)
            self.retry_beaten_ceilings()
            self.finish(other_load)
        except BaseException as error:
            # A binary may find the fault in the user's input only after the ceilings have self.
            if isinstance(error, InputError) and not self.resumed and not result.rows:
                self.recorder.undo()
            else:
                terminal.note(
                    f"The finished cases are in {result.path}. To go on, repeat the command with "
                    f"--resume -o {result.path}"
                )
            raise

    def first_round(self, longest_iteration_seconds: float = 0) -> None:
        most = plan.most_ranks_on_gpus(self.cases if self.request.launches else self.left)
        if self.result.gpu_models and most > 1:
            self.placement = probe.with_proven_transports(self.placement, most)
        limited = replace(self.effort, longest_iteration_seconds=longest_iteration_seconds)
        self.measure(self.left, limited)

    def measure_put_off(self, deadline: float) -> None:
        """Time the headline cases that the first round found too slow, then others that fit."""
        expected = self.recorder.expected_seconds()
        slow = [case for case in self.cases if case.name in expected]
        if headlines := [case for case in slow if case.listing.get("headline")]:
            repetitions = self.request.repetitions or budget.headline_repetitions(
                self.effort,
                sum(expected[case.name] for case in headlines),
                deadline - time.monotonic(),
            )
            terminal.note(f"Timing {len(headlines)} slow cases that cards are compared on")
            longest = repetitions * max(expected[case.name] for case in headlines)
            limit = self.effort.timeout_seconds + 2 * longest
            self.measure(
                headlines, replace(self.effort, repetitions=repetitions, timeout_seconds=limit)
            )
        costs = {
            case.name: self.seconds.get(case.name, 0) + self.effort.repetitions * seconds
            for case in slow
            if case not in headlines and (seconds := expected[case.name])
        }
        if others := budget.affordable(slow, costs, deadline - time.monotonic()):
            terminal.note(f"Timing {len(others)} more slow cases")
            self.measure(others, self.effort)
        if left := len(slow) - len(headlines) - len(others):
            terminal.note(f"No time is left for {left} slow cases. --launches 1 times them all.")

    def further_rounds(self, deadline: float) -> None:
        wanted = self.request.launches or launches.DEFAULT_LAUNCHES
        for _ in range(1, wanted):
            again = self.recorder.short_of(wanted, self.cases)
            if not self.request.launches:
                again = budget.affordable(again, self.seconds, deadline - time.monotonic())
            if again:
                terminal.note(f"Launching {len(again)} of the cases again")
                self.measure(again)

    def retry_beaten_ceilings(self) -> None:
        """A ceiling that a kernel beats was most likely disturbed."""
        for _ in range(_MOST_CEILING_RETRIES):
            beaten = derive.beaten_ceilings(self.result)
            if again := [case for case in self.cases if case.name in beaten]:
                terminal.note(f"Measuring {len(again)} ceilings again, since a kernel beat them")
                self.measure(again)

    def finish(self, other_load: OtherLoad) -> None:
        # Another launcher's ranks are not this process's children.
        if not self.request.own_launcher:
            share = round(other_load.share(), 3)
            self.result.about["other_load"] = max(share, self.result.other_load)
        self.recorder.finish()

    def measure(self, cases: Sequence[plan.Case], effort: Effort | None = None) -> None:
        """Launch each case once. A first launch gives its `effort`, and reads the energy too."""
        if effort is None or not self.telemetry.reaches_cards:
            effort = replace(effort or self.effort, meter_seconds=0)
        timed_seconds = effort.repetitions * effort.repetition_seconds
        guess_seconds = _CASE_SECONDS_PER_TIMED_SECOND * timed_seconds
        progress = Progress(cases, guess_seconds, has_gpu=bool(self.result.gpu_models))
        cores = self.result.about["cpu"].get("cores", 1)
        with terminal.Activity(progress.status) as activity:

            def take(case: plan.Case, rows: list[Row]) -> None:
                # The file's copy of a message loses its paths; the user should see them.
                said = outcome(case, rows)
                self.recorder.add(case, rows)
                activity.say(progress.finish(case.name, said))
                metered = effort.meter_seconds if "energy_window_seconds" in rows[0] else 0
                self.seconds[case.name] = max(progress.seconds[case.name] - metered, 0)
                caution = "" if self.request.threads else cautions.about_cores(rows[0], cores)
                if caution not in self._said:
                    self._said.add(caution)
                    activity.say(caution)

            Executor(
                placement=self.placement,
                suite=self.request.chosen_suite,
                effort=effort,
                telemetry=self.telemetry,
                record=take,
                warn=activity.say,
            ).run(cases)


def begin_run(
    request: Request,
    own: Sequence[Binary],
    *,
    output: Path | None,
    resume: bool,
    launcher: str | None,
    timeout: float | None,
) -> Run:
    """Look at the machine, choose the cases and start the file. With `own`, only their cases."""
    started, own_kernels = time.monotonic(), [binary.kernel for binary in own]
    if output:
        record.refuse_unusable_output(output)
    earlier = _file_to_resume(output) if resume else None
    request = replace(request, own_launcher=launcher is not None)
    if earlier:
        with _resuming(earlier):
            request = request.continuing(earlier.about.get("run", {}))
            if earlier.about["run"].get("own_input", []) != own_kernels:
                raise InputError("give the same --pme and --gas as when it was begun")
    effort = EFFORT[request.chosen_suite]
    patience_seconds = max(effort.timeout_seconds, timeout or 0)
    effort = replace(
        effort,
        repetitions=request.repetitions or effort.repetitions,
        timeout_seconds=timeout or effort.timeout_seconds,
    )
    placement = Placement(launcher, request.threads, request.device, request.transport)
    available = binaries.find_all()
    if own:
        ceilings = [available[CEILING_KERNEL]] if CEILING_KERNEL in available else []
        available = {binary.kernel: binary for binary in (*ceilings, *own)}

    description = next(iter(available.values())).describe(placement, patience_seconds)
    asked = () if earlier else request.ranks or ()
    ranks = request.ranks or plan.default_ranks(placement, len(description["gpus"]))
    request = replace(request, suite=request.chosen_suite, ranks=ranks)
    listed = plan.list_cases(available.values(), ranks, placement, patience_seconds)
    cases = plan.choose(listed, request, own_kernels)
    counts = {case.ranks for case in cases}
    for count in sorted(set(asked) - counts):
        terminal.note(plan.why_without(count, listed, request, own_kernels))
    for count in counts:
        placement.check_ranks(count)
    result = ResultFile(output or Path(), new_context(description), [])

    if earlier:
        with _resuming(earlier):
            record.refuse_changes(earlier, result, cases)
        result = earlier
    elif output is None:
        result.path = record.default_output(result)
    recorder = record.Recorder(result)
    if earlier is None:
        recorder.set_earlier_file_aside()
    left = recorder.plan(request, own_kernels, cases)
    result.write()
    return Run(
        request=request,
        effort=effort,
        placement=placement,
        recorder=recorder,
        cases=cases,
        left=left,
        resumed=earlier is not None,
        telemetry=Telemetry(description["gpus"]),
        started=started,
    )


def _file_to_resume(output: Path | None) -> ResultFile | None:
    if output is None:
        return record.latest_unfinished()
    # A job script can then pass --resume from the first attempt on.
    return read_result(output) if record.has_content(output) else None


@contextmanager
def _resuming(earlier: ResultFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot resume {earlier.path}: {error}") from None
