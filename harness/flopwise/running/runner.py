"""A run from start to end: plan, measure and record, then show."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flopwise import terminal
from flopwise.errors import InputError
from flopwise.launch import binaries, probe
from flopwise.launch.binaries import Binary
from flopwise.launch.placement import Placement
from flopwise.machine.telemetry import Telemetry
from flopwise.results import collection, table
from flopwise.results.file import ResultFile, Row, read_result
from flopwise.results.names import CEILING_KERNEL
from flopwise.running import cautions, launches, plan, record
from flopwise.running.context import new_context
from flopwise.running.execute import Executor
from flopwise.running.progress import Progress
from flopwise.running.request import EFFORT, Effort, Request

# Before any case has finished: set-up, warm-up and checks take about as long as the timing.
_CASE_SECONDS_PER_TIMED_SECOND = 3


def run_cases(
    request: Request,
    own: Sequence[Binary],
    *,
    output: Path | None,
    resume: bool,
    launcher: str | None,
    timeout_seconds: float | None,
) -> ResultFile:
    """Measure what `request` asks for. With binaries in `own`, only their cases are run."""
    started = time.monotonic()
    own_kernels = [binary.kernel for binary in own]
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
    patience_seconds = max(effort.timeout_seconds, timeout_seconds or 0)
    effort = replace(
        effort,
        repetitions=request.repetitions or effort.repetitions,
        timeout_seconds=timeout_seconds or effort.timeout_seconds,
    )
    placement = Placement(launcher, request.threads, request.device, request.transport)
    available = binaries.find_all()
    if own:
        ceilings = [available[CEILING_KERNEL]] if CEILING_KERNEL in available else []
        available = {binary.kernel: binary for binary in (*ceilings, *own)}

    with terminal.Activity("Looking at the machine"):
        description = next(iter(available.values())).describe(placement, patience_seconds)
        ranks = request.ranks or plan.default_ranks(placement, len(description["gpus"]))
        request = replace(request, suite=request.chosen_suite, ranks=ranks)
        listed = plan.list_cases(available.values(), ranks, placement, patience_seconds)
        cases = plan.choose(listed, request, own_kernels)
        for count in {case.ranks for case in cases}:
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
    done = f", {len(cases) - len(left)} of them done" if earlier else ""
    terminal.note(f"{result.machine}: {len(cases)} cases of the {request.suite} suite{done}")
    for caution in cautions.about_build(description):
        terminal.note(caution)
    result.write()
    try:
        if (
            description["gpus"]
            and (most := plan.most_ranks_on_gpus(cases if request.launches else left)) > 1
        ):
            placement = probe.with_proven_transports(placement, most)
        telemetry, said = Telemetry(description["gpus"]), {""}
        seconds = _measure(left, recorder, placement, request, effort, telemetry, said)
        wanted = request.launches or launches.DEFAULT_LAUNCHES
        for _ in range(1, wanted):
            again = recorder.short_of(wanted, cases)
            if not request.launches:
                time_left = started + effort.budget_seconds - time.monotonic()
                again = launches.affordable(again, seconds, time_left)
            if again:
                terminal.note(f"Launching {len(again)} of the cases again")
                seconds |= _measure(again, recorder, placement, request, effort, telemetry, said)
        recorder.finish()
    except BaseException as error:
        # A binary may find the fault in the user's input only after the ceilings have run.
        if isinstance(error, InputError) and earlier is None and not result.rows:
            recorder.undo()
        else:
            terminal.note(
                f"The finished cases are in {result.path}. To go on, repeat the command with "
                f"--resume -o {result.path}"
            )
        raise
    return result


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


def _measure(
    cases: Sequence[plan.Case],
    recorder: record.Recorder,
    placement: Placement,
    request: Request,
    effort: Effort,
    telemetry: Telemetry,
    said: set[str],
) -> dict[str, float]:
    """Launch each case once, and return what each took. `said` holds the cautions given so far."""
    timed_seconds = effort.repetitions * effort.repetition_seconds
    guess_seconds = _CASE_SECONDS_PER_TIMED_SECOND * timed_seconds
    progress = Progress(cases, guess_seconds, has_gpu=bool(recorder.result.gpu_models))
    cores = recorder.result.about["cpu"].get("cores", 1)
    with terminal.Activity(progress.status) as activity:

        def take(case: plan.Case, rows: list[Row]) -> None:
            # The file's copy of a message loses its paths; the user should see them.
            outcome = table.outcome(case.binary.kernel, rows, case.listing.get("unit", "items"))
            recorder.add(case, rows)
            activity.say(progress.finish(case.name, outcome))
            caution = "" if request.threads else cautions.about_cores(rows[0], cores)
            if caution not in said:
                said.add(caution)
                activity.say(caution)

        Executor(
            placement=placement,
            suite=request.chosen_suite,
            effort=effort,
            telemetry=telemetry,
            record=take,
            warn=activity.say,
        ).run(cases)
    return progress.seconds


def present(result: ResultFile, *, draw: bool, as_json: bool) -> None:
    """Print the table, with the bundled results beside it, and draw the report."""
    bundled = collection.read_bundled(but=result.path)
    collection.keep_workloads_of(result, bundled)
    table.print_table(result, bundled, terminal.console(stderr=as_json))
    say = terminal.note if as_json else print
    say(f"Results: {result.path}")
    page = None
    if draw:
        folder = result.path.with_name(f"{result.path.stem}-report")
        page = str(collection.draw_report([result, *bundled], folder))
        say(f"Report: {page}")
    if as_json:
        terminal.print_json({**result.document(), "result_file": str(result.path), "report": page})
