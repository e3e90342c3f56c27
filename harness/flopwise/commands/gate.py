"""`flopwise gate`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from flopwise.commands import options
from flopwise.errors import ExitStatus, InputError
from flopwise.running.request import Suite

_BUDGET_SECONDS = 300.0
_SIDE_HELP = "Google Benchmark JSON, or a folder with a file for each launch."


def gate(
    base: Annotated[Path | None, typer.Argument(metavar="[BASE]", help=_SIDE_HELP)] = None,
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]", help="The same.")] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="GIT_REF", help="Build this commit, and time it in turns with the working tree."
        ),
    ] = None,
    threshold: options.Threshold = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Thresholds for single cases, in TOML.")
    ] = None,
    pattern: options.Filter = None,
    allow_different_machine: Annotated[
        bool, typer.Option("--allow-different-machine", help="Compare files from two machines.")
    ] = False,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write Markdown, for a pull request.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    as_json: options.Json = False,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=options.positive,
            help=f"With --against: the time for measuring. Default: {_BUDGET_SECONDS:g}.",
        ),
    ] = None,
    suite: Annotated[
        Suite | None,
        typer.Option(help="With --against: which cases. Default: the smallest with a match."),
    ] = None,
    ranks: options.RankCounts = None,
    threads: options.Threads = None,
    device: options.Device = None,
    launcher: options.Launcher = None,
    transport: options.Transport = None,
) -> None:
    """Tell whether NEW is slower than BASE.

    Exit status: 0 no slowdown; 1 a slowdown, or a wrong, failed or vanished case; 2 not
    comparable; 3 the data cannot tell.
    """
    from flopwise import terminal
    from flopwise.gate import formats
    from flopwise.gate.comparison import Comparison, DifferentMachinesError, compare_files
    from flopwise.gate.policy import read_policy
    from flopwise.gate.runs import read_run

    policy = read_policy(config, threshold, pattern)
    _refuse_unusable([path for path in (markdown, junit) if path], [base, new, config])

    def publish(comparison: Comparison) -> None:
        for path, render in ((markdown, formats.as_markdown), (junit, formats.as_junit)):
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(comparison), encoding="utf-8")
        if as_json:
            terminal.print_json(formats.as_document(comparison))

    if against is not None and base is None:
        from flopwise.gate.against import compare_against
        from flopwise.launch.placement import Placement

        comparison = compare_against(
            against,
            policy,
            Placement(launcher, threads, device, transport),
            suite=suite,
            ranks=sorted(set(ranks or ())),
            budget_seconds=budget or _BUDGET_SECONDS,
        )
    elif against is None and base and new:
        if any((budget, suite, ranks, threads, device, launcher, transport)):
            raise InputError("--budget, --suite and the placement options go with --against")
        runs = read_run(base), read_run(new)
        try:
            comparison = compare_files(*runs, policy, any_machine=allow_different_machine)
        except DifferentMachinesError as refusal:
            # Or CI would show no verdict, or the last one.
            publish(refusal.comparison)
            raise
    else:
        raise InputError("give either two files, BASE and NEW, or --against GIT_REF")

    formats.print_comparison(comparison, terminal.console(stderr=as_json))
    publish(comparison)
    if not as_json and comparison.status is ExitStatus.BAD_INPUT:
        terminal.note(f"flopwise: {formats.headline(comparison)}")
    raise typer.Exit(comparison.status)


def _refuse_unusable(outputs: list[Path], inputs: list[Path | None]) -> None:
    """Before any time is spent, and before a slip on the command line costs a result file."""
    taken = {path.resolve() for path in inputs if path}
    for path in outputs:
        if path.resolve() in taken or (path.suffix == ".json" and path.exists()):
            raise InputError(f"{path} would be overwritten: give each output a name of its own")
        taken.add(path.resolve())
        nearest = next(place for place in (path, *path.resolve().parents) if place.exists())
        if nearest.is_dir() == (nearest is path) or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write {path}")
