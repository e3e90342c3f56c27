"""`flopwise run`"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from flopwise.base import terminal
from flopwise.base.errors import ExitStatus, InputError
from flopwise.commands import detectors, gases, molecules, options
from flopwise.results.file import ResultFile
from flopwise.running.request import Request, Suite


def run(
    suite: Annotated[Suite | None, typer.Option(help="Which cases. Default: quick.")] = None,
    pattern: options.Filter = None,
    ranks: options.RankCounts = None,
    output: Annotated[
        Path | None, options.text("FILE", "The result file.", "--output", "-o")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish an interrupted result file.")
    ] = False,
    pme: Annotated[
        Path | None, options.text("FILE", "Time your own system: an Amber prmtop or a PQR file.")
    ] = None,
    coords: molecules.Coords = None,
    exclude: molecules.Exclude = None,
    tolerance: molecules.Tolerance = None,
    gas: Annotated[str | None, options.text("SPEC", f"Time your own gas. {gases.GAS_HELP}")] = None,
    cross_sections: gases.CrossSections = None,
    penning: gases.Penning = None,
    pressure_torr: gases.Pressure = None,
    temperature_k: gases.Temperature = None,
    gem: Annotated[
        bool, typer.Option("--gem", help="Time your gas in the GEM, not in a gap.")
    ] = False,
    field_map: detectors.FieldMap = None,
    unit: detectors.MapUnit = None,
    solution: detectors.Solution = None,
    repeat_x: detectors.Repeats = None,
    repeat_y: detectors.Repeats = None,
    start: detectors.Start = None,
    start_width_um: detectors.StartWidth = None,
    z_range: detectors.ZRange = None,
    volts: detectors.Volts = None,
    pitch_um: detectors.Pitch = None,
    thickness_um: detectors.Thickness = None,
    outer_hole_um: detectors.OuterHole = None,
    inner_hole_um: detectors.InnerHole = None,
    rim_um: detectors.Rim = None,
    drift_kv_cm: detectors.DriftField = None,
    induction_kv_cm: detectors.InductionField = None,
    threads: options.Threads = None,
    device: options.DeviceOption = None,
    launcher: options.Launcher = None,
    transport: options.TransportOption = None,
    repetitions: Annotated[
        int | None, options.whole("Samples per launch. Default: by suite.", most=10_000)
    ] = None,
    launches: Annotated[
        int | None,
        options.whole(
            "Processes to time each case in. Default: up to 3, within the suite's time.", most=1000
        ),
    ] = None,
    timeout: Annotated[
        float | None, options.amount("SECONDS", "Limit per case. Default: by suite.")
    ] = None,
    label: Annotated[
        str | None, options.text("NAME", "What `fleet` calls this node. It is stored in the file.")
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Draw no report.")] = False,
    as_json: options.Json = False,
) -> None:
    """Time and check the kernels, write a result file, print a table and draw the report."""
    given = locals()
    from flopwise.launch.placement import optional_flags
    from flopwise.running.runner import begin_run

    if pme is None and (coords or exclude or tolerance):
        raise InputError("--coords, --exclude and --tolerance go with --pme FILE")
    has_detector = gem or detectors.is_described(given)
    if gas is None and gases.is_described(given) and not has_detector:
        raise InputError(
            "--cross-sections, --penning and the gas's state go with --gas SPEC or a detector"
        )
    request = Request(
        suite=suite,
        filter=pattern,
        ranks=sorted(set(ranks)) if ranks else None,
        threads=threads,
        device=device,
        transport=transport,
        repetitions=repetitions,
        launches=launches,
        label=label,
    )
    with ExitStack() as inputs:
        own = []
        if pme is not None:
            binary = inputs.enter_context(
                molecules.pme_binary(pme, coords, exclude, for_other_nodes=bool(launcher))
            )
            flags = optional_flags(label=molecules.workload_label(pme), tolerance=tolerance)
            own.append(replace(binary, arguments=[*binary.arguments, *flags]))
        if gas is not None or has_detector:
            binary = inputs.enter_context(gases.avalanche_binary(given))
            if has_detector:
                binary = inputs.enter_context(detectors.with_detector(binary, given))
                name = (
                    f"map-{molecules.label_of(field_map.resolve().name)}"
                    if field_map
                    else "own-gem"
                )
                binary = replace(binary, arguments=[*binary.arguments, "--detector", name])
            own.append(binary)
        with terminal.Activity("Looking at the machine"):
            begun = begin_run(
                request, own, output=output, resume=resume, launcher=launcher, timeout=timeout
            )
        begun.measure_all()
    _present(begun.result, draw=not no_report, as_json=as_json)
    if begun.result.failed_cases():
        raise typer.Exit(ExitStatus.FAILED)


def _present(result: ResultFile, *, draw: bool, as_json: bool) -> None:
    """Print the table and draw the report, with the bundled results of the same workloads."""
    from flopwise.report.run_table import print_table
    from flopwise.results.reading import read_bundled
    from flopwise.results.summaries import summarize

    own = summarize(result)
    bundled = [
        other.narrowed_to(own)
        for other in read_bundled()
        if other.path.resolve() != own.path.resolve()
    ]
    print_table(own, bundled, terminal.console(stderr=as_json))
    say = terminal.note if as_json else print
    say(f"Results: {result.path}")
    page = None
    if draw:
        from flopwise.inputs.prices import price_list
        from flopwise.report.page import draw_report

        folder = result.path.with_name(f"{result.path.stem}-report")
        page = str(draw_report([own, *bundled], folder, price_list(None), project=True))
        say(f"Report: {page}")
    if as_json:
        terminal.print_json({**result.document(), "result_file": str(result.path), "report": page})
