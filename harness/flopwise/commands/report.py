"""`flopwise report`"""

from pathlib import Path
from typing import Annotated

import typer

from flopwise.commands import options


def report(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILES]...",
            help="Result files, or folders of them. Default: the bundled results and your own.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to put index.html and figures."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Draw machines side by side, as a web page with its figures."""
    from flopwise import locations, terminal
    from flopwise.results import collection

    results = collection.read_named(files) if files else collection.read_default()
    page = collection.draw_report(results, output or locations.local_results_dir() / "report")
    if as_json:
        terminal.print_json({"report": str(page)})
    else:
        print(f"Report: {page}")
