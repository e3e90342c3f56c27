"""`flopwise scale`"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from flopwise.base.errors import ExitStatus, InputError
from flopwise.commands import options
from flopwise.hardware.links import INTERCONNECTS, NODE_LINKS
from flopwise.running.sweep_request import Axis, Choice, SweepRequest


def scale(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILES", help="Draw these result files, folders or CSV tables, and run nothing."
        ),
    ] = None,
    over: Annotated[
        list[Axis] | None,
        typer.Option(help="What to sweep. May be repeated. Default: all that the machine has."),
    ] = None,
    up_to: Annotated[
        int | None, options.whole("Double from 1 to this. Default: the cores or GPUs.")
    ] = None,
    counts: Annotated[
        list[int] | None,
        options.whole("Time this many, in place of doubling. May be repeated.", "--count"),
    ] = None,
    kernels: Annotated[
        list[str] | None, options.text("NAME", "May be repeated. Default: all.", "--kernel")
    ] = None,
    precisions: Annotated[
        list[options.Precision] | None,
        typer.Option("--precision", help="May be repeated. Default for a sweep: fp32."),
    ] = None,
    pattern: Annotated[
        str | None,
        options.text("REGEX", "Sweep or draw the full suite's cases that match.", "--filter"),
    ] = None,
    output: Annotated[
        Path | None, options.text("DIR", "The folder for results and the page.", "--output", "-o")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish an interrupted sweep.")] = False,
    threads: Annotated[
        int | None, options.whole("Threads per rank, over ranks. Default: 1.", most=1024)
    ] = None,
    device: options.DeviceOption = None,
    launcher: options.Launcher = None,
    transport: options.TransportOption = None,
    launches: Annotated[
        int | None, options.whole("Processes per case. Default: up to 3, in 150 s.", most=1000)
    ] = None,
    timeout: Annotated[float | None, options.amount("SECONDS", "Limit per case.")] = None,
    project: Annotated[
        int | None, options.whole("Project to this many GPUs, or what a table counts.")
    ] = None,
    size: Annotated[
        str | None,
        options.text("N", "Project one --kernel's problem at this size, as 4096 or 50M."),
    ] = None,
    interconnect: Annotated[
        str | None, options.text("NAME", f"{', '.join(INTERCONNECTS)}. Default: ndr.")
    ] = None,
    latency_us: Annotated[
        float | None, options.amount("X", "The interconnect's latency, in µs.", min=1e-3, max=1e6)
    ] = None,
    bandwidth_gbs: Annotated[
        float | None, options.amount("X", "Its GB/s for each GPU, one way.", min=1e-3, max=1e6)
    ] = None,
    node_link: Annotated[
        str | None,
        options.text("NAME", f"{', '.join(NODE_LINKS)}. Default: as measured, else nvlink."),
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Project with GPU data going through the host.")
    ] = False,
    gpus_per_node: Annotated[
        int | None, options.whole("For --sbatch, and for projections (4).", most=1024)
    ] = None,
    sbatch: Annotated[
        Path | None, options.text("FILE", "Write a Slurm script for the sweep, and run nothing.")
    ] = None,
    nodes: Annotated[int | None, options.whole("For --sbatch. Default: 1.")] = None,
    slurm: Annotated[
        list[str] | None, options.text("NAME=VALUE", "An #SBATCH option. May be repeated.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        options.text("TITLE", "A table's column of timings. May be repeated.", "--column"),
    ] = None,
    work: Annotated[
        float | None,
        options.amount(
            "N", "The job's length, in a table's steps, ns or runs.", min=1e-9, max=1e30
        ),
    ] = None,
    efficiency: Annotated[
        float | None,
        options.amount(
            "PERCENT", "That which a table's job must keep. Default: 70.", min=2, max=100
        ),
    ] = None,
    labels: Annotated[
        list[str] | None, options.text("OLD=NEW", "Relabel a curve. May be repeated.", "--label")
    ] = None,
    width_mm: Annotated[
        float | None,
        options.amount("MM", "Of each panel's own file. Default: 85.", min=40, max=300),
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Draw no page.")] = False,
    as_json: options.Json = False,
) -> None:
    """Sweep over threads, ranks and GPUs, or read your own timings. Plot and project them."""
    from flopwise.base import locations, terminal
    from flopwise.inputs.study import is_table, read_studies
    from flopwise.launch.placement import Placement, optional_flags
    from flopwise.results.reading import read_named
    from flopwise.results.summaries import summarize
    from flopwise.running import sbatch as batch
    from flopwise.running import sweep
    from flopwise.scaling.present import Presentation, present
    from flopwise.scaling.projection import Cluster
    from flopwise.scaling.proposal import ProposalTerms
    from flopwise_plots.folder import refuse_foreign

    single: dict[str, Any] = {
        "up_to": up_to,
        "threads": threads,
        "device": device,
        "transport": transport,
        "launcher": launcher,
        "launches": launches,
        "timeout": timeout,
    }
    running = single | {"over": over, "count": counts, "resume": resume or None, "sbatch": sbatch}
    if files and (given := optional_flags(**running)):
        raise InputError(f"{given[0]} is for a sweep, and with files nothing is run")
    tables = list({path.resolve(): path for path in files or () if is_table(path)}.values())
    named = [path for path in files or () if not is_table(path)]
    if not tables and (given := optional_flags(column=columns, work=work, efficiency=efficiency)):
        raise InputError(f"{given[0]} is for a CSV table of your own timings")
    links: dict[str, Any] = {
        "size": size,
        "interconnect": interconnect,
        "latency_us": latency_us,
        "bandwidth_gbs": bandwidth_gbs,
        "node_link": node_link,
    }
    built_in = {
        "kernel": kernels,
        "precision": precisions,
        "filter": pattern,
        "staged": staged or None,
    }
    if tables and not named and (given := optional_flags(**links, **built_in)):
        raise InputError(f"{given[0]} is for flopwise's own kernels, and no result file is named")
    if counts and up_to:
        raise InputError("give --count or --up-to, not both")
    if sbatch is None and (nodes or slurm):
        raise InputError("--nodes and --slurm go with --sbatch FILE")
    Placement(launcher, threads, device, transport)
    chosen = [p.value for p in precisions or ()] or ([] if files or pattern else ["fp32"])
    choice = Choice(kernels=kernels or (), precisions=chosen, filter=pattern)
    cluster = Cluster(project=project, gpus_per_node=gpus_per_node, staged=staged, **links)
    if files:
        folder = output or locations.local_results_dir() / "scaling"
    else:
        folder = output or (sweep.latest_folder() if resume else sweep.new_folder())
    if folder.is_file() or not no_report:
        # Before the sweep, so that no time is spent on one whose page cannot be written.
        refuse_foreign(folder, "scale")

    if sbatch:
        if Axis.GPUS in (over or ()) and not gpus_per_node:
            raise InputError("say with --gpus-per-node how many GPUs the job is to ask for")
        flags = single | asdict(cluster) | {"staged": None, "filter": pattern}
        flags |= {"launcher": launcher or "srun", "output": folder.absolute(), "width_mm": width_mm}
        pairs = [optional_flags(**{name: value}) for name, value in flags.items()]
        axes = over or ([Axis.GPUS] if gpus_per_node else [])
        repeated = {
            "over": axes,
            "count": counts,
            "kernel": kernels,
            "precision": precisions,
            "label": labels,
        }
        pairs += [optional_flags(**{n: v}) for n, values in repeated.items() for v in values or ()]
        arguments = ["=".join(pair) for pair in pairs if pair]
        arguments += ["--resume", *["--staged"] * staged, *["--no-report"] * no_report]
        text = batch.script(
            arguments, nodes=nodes or 1, gpus_per_node=gpus_per_node, settings=slurm or ()
        )
        sweep.refuse_empty(choice)
        batch.write(sbatch, text)
        if as_json:
            terminal.print_json({"script": str(sbatch), "folder": str(folder)})
        else:
            print(f"Submit it with: sbatch {shlex.quote(str(sbatch))}\nResults will go to {folder}")
        return

    studies = [study for table in tables for study in read_studies(table, columns or ())]
    if gpus_per_node and files and not named and not {s.axis for s in studies} & {"gpus", "nodes"}:
        raise InputError("--gpus-per-node is for a table that counts GPUs or nodes")
    if files:
        results = read_named(named) if named else []
    else:
        request = SweepRequest(
            choice=choice,
            axes=sorted(set(over or ())),
            counts=counts or (),
            gpus_per_node=gpus_per_node,
            **single,
        )
        results = list(map(summarize, sweep.run_sweep(request, folder, resume=resume)))
    wanted = Presentation(
        page_folder=None if no_report else folder,
        width_mm=width_mm,
        labels=labels or (),
        terms=ProposalTerms(work=work, efficiency=efficiency, gpus_per_node=gpus_per_node),
        as_json=as_json,
    )
    present(results, studies, choice, cluster, wanted, swept=not files)
    if not files and any(one.failed for result in results for one in result.omissions):
        raise typer.Exit(ExitStatus.FAILED)
