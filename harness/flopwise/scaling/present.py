"""Curves as tables for the terminal, as JSON and as a page."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.console import Console

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.base.words import count, listed, one_line
from flopwise.inputs.study import Study
from flopwise.results.measurement import Omission
from flopwise.results.noise import why_too_busy
from flopwise.results.summaries import FileSummary
from flopwise.running.sweep_request import Choice
from flopwise.scaling.curves import measured_curves
from flopwise.scaling.labels import relabelled
from flopwise.scaling.projection import Cluster, projected_curves
from flopwise.scaling.proposal import Proposal, ProposalTerms, proposals
from flopwise.scaling.studies import study_curves
from flopwise.scaling.tables import ModelCheck, by_title, cells, notes
from flopwise.scaling.timings import timings_of
from flopwise_plots.curves import Curve

_COLUMN_MM = 85


@dataclass(frozen=True, kw_only=True)
class Presentation:
    """Most fields are named as the options are. None leaves the choice to flopwise."""

    page_folder: Path | None
    width_mm: float | None
    labels: Sequence[str]
    terms: ProposalTerms
    as_json: bool


def present(
    results: Sequence[FileSummary],
    studies: Sequence[Study],
    choice: Choice,
    cluster: Cluster,
    wanted: Presentation,
    *,
    swept: bool,
) -> None:
    timings = timings_of(results)
    memories = {name: size for result in results for name, size in result.memories.items()}
    built_in = measured_curves(timings, choice) + projected_curves(
        timings, choice, cluster, memories
    )
    if results and not (built_in or swept):
        hint = "" if cluster.is_asked_for else " --project N projects a CPU's rows."
        raise InputError(
            "there is nothing to draw: no chosen case was timed both on one rank and on more "
            f"ranks or threads, or on a GPU.{hint}"
        )
    own = study_curves(studies, project=cluster.project, gpus_per_node=cluster.gpus_per_node)
    curves = relabelled([*own, *built_in], wanted.labels)
    tables = proposals(curves, wanted.terms)
    omissions = [
        omission
        for result in results
        for omission in result.omissions
        if omission.failed or (swept and choice.holds(omission.case))
    ]
    unfinished = [result.path.name for result in results if not result.complete]
    remarks = _remarks(
        [] if cluster.is_asked_for and not swept else built_in, omissions, unfinished
    )
    if reason := why_too_busy([row for row in timings if row.own]):
        remarks.append(f"The machine was too busy for steady timings: {reason}.")
    console = terminal.console(stderr=wanted.as_json)
    _print_curves(curves, tables, console)
    console.print("\n".join(["", *map(one_line, remarks)]))

    say = terminal.note if wanted.as_json else print
    if swept:
        say(f"Results: {results[0].path.parent}")
    page = None
    if folder := wanted.page_folder:
        with terminal.Activity("Drawing the page"):
            from flopwise.scaling.page import write_scaling
            from flopwise_plots.folder import FIGURES

            width = wanted.width_mm or _COLUMN_MM
            # The times without a speed-up are of other sizes than the one asked for.
            drawn = _that_scale(curves) if cluster.size and not swept else curves
            page = str(write_scaling(drawn, tables, remarks, folder, width))
        say(f"Page: {page}\nEach panel, {width:g} mm wide, and the tables: {folder / FIGURES}")
    if wanted.as_json:
        check, parts = ModelCheck.of(curves), [part for curve in curves for part in curve.parts()]
        terminal.print_json(
            {
                "sweeps": [_document(curve) for curve in parts if not curve.projected],
                "projections": [_document(curve) for curve in parts if curve.projected],
                "proposals": [table.document() for table in tables],
                "model_check": asdict(check) if check else None,
                "omitted": [asdict(omission) for omission in omissions],
                "complete": not unfinished,
                "result_files": [str(result.path) for result in results],
                "page": page,
            }
        )


def _that_scale(curves: Sequence[Curve]) -> Sequence[Curve]:
    """Times without a speed-up stay only where there is nothing else."""
    return [curve for curve in curves if curve.scales or curve.projected or curve.file] or curves


def _document(curve: Curve) -> dict[str, object]:
    return {name: value for name, value in asdict(curve).items() if name != "further"}


def _remarks(
    curves: Sequence[Curve], omissions: Sequence[Omission], unfinished: Sequence[str]
) -> list[str]:
    remarks = []
    flat = [curve for curve in curves if not (curve.scales or curve.projected)]
    if causes := dict.fromkeys(p.caveat for curve in flat for p in curve.points if p.caveat):
        remarks.append(
            f"No speed-up is given for {count(len(flat), 'case')}, since scaling takes more cores "
            f"or GPUs at each step: {listed(causes, 'or')}. The page and --json have their times."
        )
    if unfinished:
        remarks.append(f"Not finished: {', '.join(unfinished)}.")
    return remarks + [
        f"{'FAILED' if omission.failed else 'Skipped'} {omission.case}: {omission.reason}"
        for omission in omissions
    ]


def _print_curves(curves: Sequence[Curve], tables: Sequence[Proposal], console: Console) -> None:
    def show(
        title: str, subtitle: str, table: tuple[list[str], list[list[str]]], below: Sequence[str]
    ) -> None:
        console.print(f"\n{title}", style="bold")
        console.print(one_line(subtitle))
        printed = terminal.table(*table[0])
        for row in table[1]:
            printed.add_row(*row)
        # Case names may fold. A count may not, and would be squeezed out of a narrow terminal.
        if all(row[0].replace(",", "").isdecimal() for row in table[1]):
            printed.width = (
                sum(max(map(len, c)) + 1 for c in zip(table[0], *table[1], strict=True)) - 1
            )
        console.print(printed, crop=False)
        for line in below:
            console.print(line)

    for one in tables:
        show(
            one.title,
            f"From {one.curve.file}",
            one.cells(),
            one.sentences(),
        )
    for titles, group in by_title(curve for curve in _that_scale(curves) if not curve.file).items():
        show(*titles, cells(group, brief=True), notes(group))
