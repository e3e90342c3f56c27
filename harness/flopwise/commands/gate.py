"""`flopwise gate`"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from flopwise.base.errors import ExitStatus, InputError
from flopwise.commands import options
from flopwise.results import verdict_files
from flopwise.running.request import Suite

_BUDGET_SECONDS = 300.0
_SIDE_HELP = "Google Benchmark or nvbench JSON, or a folder with a file for each launch."


def gate(
    base: Annotated[Path | None, typer.Argument(metavar="[BASE]", help=_SIDE_HELP)] = None,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="The same.")] = None,
    against: Annotated[
        str | None,
        options.text("GIT_REF", "Build this commit, and time it in turns with the working tree."),
    ] = None,
    build: Annotated[
        str | None, options.text("COMMAND", "With --against: builds your own project.")
    ] = None,
    bench: Annotated[
        list[str] | None,
        options.text("COMMAND", "Starts its Google Benchmark program. May be repeated."),
    ] = None,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="With --against: find the first slower commit.")
    ] = False,
    metric: options.MetricOption = None,
    threshold: options.Threshold = None,
    config: Annotated[
        Path | None, options.text("FILE", "Commands, and thresholds for single cases, in TOML.")
    ] = None,
    pattern: options.Filter = None,
    allow_different_machine: Annotated[
        bool, typer.Option("--allow-different-machine", help="Compare files from two machines.")
    ] = False,
    markdown: Annotated[
        Path | None, options.text("FILE", "Also write Markdown, for a pull request.")
    ] = None,
    junit: Annotated[Path | None, options.text("FILE", "Also write JUnit XML.")] = None,
    as_json: options.Json = False,
    budget: Annotated[
        float | None,
        options.amount(
            "SECONDS", f"With --against: the time for measuring. Default: {_BUDGET_SECONDS:g}."
        ),
    ] = None,
    suite: Annotated[
        Suite | None,
        typer.Option(help="With --against: which cases. Default: the smallest with a match."),
    ] = None,
    ranks: options.RankCounts = None,
    threads: options.Threads = None,
    device: options.DeviceOption = None,
    launcher: options.Launcher = None,
    transport: options.TransportOption = None,
) -> None:
    """Tell whether NEW is slower than BASE.

    Exit status: 0 no slowdown; 1 a slowdown, or a wrong, failed or vanished case; 2 not
    comparable; 3 the data cannot tell.
    """
    verdict_files.prepare("gate", markdown, junit, [base, new, config])

    from flopwise.base import terminal
    from flopwise.gate import formats
    from flopwise.gate.comparison import Comparison
    from flopwise.gate.files import DifferentMachinesError, compare_files
    from flopwise.gate.policy import read_policy
    from flopwise.gate.runs import read_run

    policy = read_policy(config, threshold, pattern).overridden(metric, build, bench)

    def publish(comparison: Comparison) -> None:
        for path, render in ((markdown, formats.as_markdown), (junit, formats.as_junit)):
            if path:
                verdict_files.write(path, render(comparison))
        if as_json:
            terminal.print_json(formats.as_document(comparison))

    own_options = suite, ranks, threads, device, launcher, transport
    if against is not None and base is None:
        from flopwise.gate import against as own
        from flopwise.gate.alternate import project_gate
        from flopwise.gate.bisection import Against, with_culprits
        from flopwise.gate.git import root_of
        from flopwise.launch.placement import Placement

        seconds = budget or _BUDGET_SECONDS
        with ExitStack() as stack:
            judge: Against
            if policy.build or policy.bench:
                if not (policy.build and policy.bench):
                    raise InputError("give both --build and --bench")
                if any(own_options):
                    raise InputError("--suite and the placement options are for flopwise's kernels")
                root = root_of(Path.cwd())
                judge = stack.enter_context(project_gate(root, policy, seconds))
            else:
                root = own.own_checkout()
                judge = partial(
                    own.compare_against,
                    root,
                    placement=Placement(launcher, threads, device, transport),
                    suite=suite,
                    ranks=sorted(set(ranks or ())),
                    budget_seconds=seconds,
                )
            comparison = judge(against, policy)
            if bisect:
                comparison = with_culprits(comparison, root, against, policy, judge)
    elif against is None and base and new:
        if any((budget, build, bench, bisect, *own_options)):
            raise InputError(
                "--budget, --build, --bench, --bisect, --suite and the placement options go with "
                "--against"
            )
        runs = read_run(base), read_run(new)
        try:
            comparison = compare_files(*runs, policy, any_machine=allow_different_machine)
        except DifferentMachinesError as refusal:
            publish(refusal.comparison)
            raise
    else:
        raise InputError("give either two files, BASE and NEW, or --against GIT_REF")

    formats.print_comparison(comparison, terminal.console(stderr=as_json))
    publish(comparison)
    if not as_json and comparison.status is ExitStatus.BAD_INPUT:
        terminal.note(f"flopwise: {formats.headline(comparison)}")
    raise typer.Exit(comparison.status)
