"""`flopwise history`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flopwise.commands import options


def history(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILES...", help="Google Benchmark JSON files, or folders of them."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to put index.html and figures."),
    ] = None,
    threshold: options.Threshold = None,
    pattern: options.Filter = None,
    as_json: options.Json = False,
) -> None:
    """Plot each case over commits, and mark where it stepped or drifted."""
    from flopwise import locations, terminal
    from flopwise.gate.formats import plain
    from flopwise.gate.history import all_series, cautions, read_runs
    from flopwise.gate.policy import read_policy
    from flopwise_plots.text import count

    policy = read_policy(None, threshold, pattern)
    runs = read_runs(files)
    found = all_series(runs, policy)
    notes = cautions(runs, found, policy)
    with terminal.Activity("Drawing the history"):
        from flopwise_plots.history import write_history

        page = write_history(found, output or locations.local_results_dir() / "history")
    if as_json:
        cases = list(map(asdict, found))
        terminal.print_json({"cases": cases, "notes": notes, "report": str(page)})
        return
    several = len({series.machine for series in found}) > 1
    moved = [series for series in found if series.remarks()]
    for series in moved:
        print(plain(f"{series.name} on {series.machine}" if several else series.name))
        for remark in series.remarks():
            print(f"  {plain(remark)}")
    for note in notes:
        print(plain(note))
    print(f"{count(len(runs), 'run')}: {len(moved)} of {count(len(found), 'case')} changed.")
    print(f"Report: {page}")
