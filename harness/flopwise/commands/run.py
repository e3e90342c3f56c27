"""`flopwise run`"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from flopwise.commands import gases, molecules, options
from flopwise.errors import ExitStatus, InputError
from flopwise.running.request import Request, Suite


def run(
    suite: Annotated[Suite | None, typer.Option(help="Which cases. Default: quick.")] = None,
    pattern: options.Filter = None,
    ranks: options.RankCounts = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The result file.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish an interrupted result file.")
    ] = False,
    pme: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Time your own system: an Amber prmtop or a PQR file."),
    ] = None,
    coords: molecules.Coords = None,
    exclude: molecules.Exclude = None,
    tolerance: molecules.Tolerance = None,
    gas: Annotated[
        str | None, typer.Option(metavar="SPEC", help=f"Time your own gas. {gases.GAS_HELP}")
    ] = None,
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    threads: options.Threads = None,
    device: options.Device = None,
    launcher: options.Launcher = None,
    transport: options.Transport = None,
    repetitions: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10_000, help="Samples per launch. Default: by suite."),
    ] = None,
    launches: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=1000,
            help="Processes to time each case in. Default: up to 3, within the suite's time.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", callback=options.positive, help="Limit per case. Default: by suite."
        ),
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Draw no report.")] = False,
    as_json: options.Json = False,
) -> None:
    """Time and check the kernels, write a result file, print a table and draw the report."""
    from flopwise.launch.placement import optional_flags
    from flopwise.running.runner import present, run_cases

    if pme is None and (coords or exclude or tolerance):
        raise InputError("--coords, --exclude and --tolerance go with --pme FILE")
    if gas is None and (cross_sections or penning is not None):
        raise InputError("--cross-sections and --penning go with --gas SPEC")
    request = Request(
        suite=suite,
        filter=pattern,
        ranks=sorted(set(ranks)) if ranks else None,
        threads=threads,
        device=device,
        transport=transport,
        repetitions=repetitions,
        launches=launches,
    )
    with ExitStack() as inputs:
        own = []
        if pme is not None:
            binary = inputs.enter_context(
                molecules.pme_binary(pme, coords, exclude, for_other_nodes=bool(launcher))
            )
            flags = optional_flags(label=molecules.workload_label(pme), tolerance=tolerance)
            own.append(replace(binary, arguments=[*binary.arguments, *flags]))
        if gas is not None:
            mixed = gases.avalanche_binary(
                gas, cross_sections, penning, for_other_nodes=bool(launcher)
            )
            own.append(inputs.enter_context(mixed))
        result = run_cases(
            request, own, output=output, resume=resume, launcher=launcher, timeout_seconds=timeout
        )
    present(result, draw=not no_report, as_json=as_json)
    if result.failed_cases():
        raise typer.Exit(ExitStatus.FAILED)
