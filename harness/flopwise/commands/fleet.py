"""`flopwise fleet`"""

from pathlib import Path
from typing import Annotated

import typer

from flopwise.base.errors import ExitStatus, InputError
from flopwise.commands import options
from flopwise.results import verdict_files


def fleet(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILES]...", help="Result files, or folders of them."),
    ] = None,
    measure: Annotated[
        bool,
        typer.Option("--run", help="Measure every GPU here, or in the Slurm allocation, first."),
    ] = False,
    markdown: Annotated[Path | None, options.text("FILE", "Also write Markdown.")] = None,
    output: Annotated[
        Path | None, options.text("DIR", "Also write a page here.", "--output", "-o")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Name the GPUs that are slower than the others of their model, or wrong.

    Exit status: 1 if there is one, and else 0.
    """
    from flopwise.base import terminal
    from flopwise.fleet import formats
    from flopwise.fleet.gpus import gpus_of
    from flopwise.fleet.survey import survey
    from flopwise.results.reading import read_each
    from flopwise_plots.folder import refuse_foreign

    if not (files or measure):
        raise InputError("give result files or their folders, or --run to measure")
    if output:
        refuse_foreign(output, "fleet")
    verdict_files.prepare("fleet", markdown, None, files or ())
    paths = list(files or ())
    absent: list[str] = []
    if measure:
        from flopwise.running.fleet import measure_fleet

        folder, absent = measure_fleet()
        terminal.note(f"Results: {folder}")
        paths.append(folder)
    gpus, unread = gpus_of(read_each(paths))
    found = survey(gpus, dict.fromkeys(absent, "it wrote no result") | unread)
    formats.print_survey(found, terminal.console(stderr=as_json))
    if markdown:
        verdict_files.write(markdown, formats.as_markdown(found))
    page = output and str(formats.write_fleet_page(found, output))
    status = ExitStatus.FAILED if found.faults else ExitStatus.FINE
    if as_json:
        terminal.print_json(formats.as_document(found) | {"exit_status": int(status), "page": page})
    elif page:
        print(f"Page: {page}")
    raise typer.Exit(status)
