"""`flopwise history`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flopwise.base.words import one_line
from flopwise.commands import options


def history(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILES...", help="Google Benchmark or nvbench JSON, or folders."),
    ],
    output: Annotated[
        Path | None, options.text("DIR", "Where to put index.html and figures.", "--output", "-o")
    ] = None,
    threshold: options.Threshold = None,
    metric: options.MetricOption = None,
    pattern: options.Filter = None,
    as_json: options.Json = False,
) -> None:
    """Plot each case over commits, and mark where it stepped or drifted."""
    from flopwise.base import locations, terminal
    from flopwise.base.words import count
    from flopwise.gate.history import all_series, cautions, read_runs
    from flopwise.gate.policy import read_policy

    policy = read_policy(None, threshold, pattern).overridden(metric)
    runs = read_runs(files)
    found = all_series(runs, policy)
    notes = cautions(runs, found, policy)
    with terminal.Activity("Drawing the history"):
        from flopwise.gate.history_page import write_history

        page = write_history(found, output or locations.local_results_dir() / "history")
    if as_json:
        cases = list(map(asdict, found))
        terminal.print_json({"cases": cases, "notes": notes, "report": str(page)})
        return
    several = len({series.machine for series in found}) > 1
    for series in (series for series in found if series.remarks()):
        print(one_line(f"{series.name} on {series.machine}" if several else series.name))
        for remark in series.remarks():
            print(f"  {one_line(remark)}")
    for note in notes:
        print(one_line(note))
    moved = sum(series.has_moved for series in found)
    noisy = sum(bool(series.noise_hides) and not series.has_moved for series in found)
    unsure = f", and {noisy} too noisy to tell" * bool(noisy)
    print(f"{count(len(runs), 'run')}: {moved} of {count(len(found), 'case')} changed{unsure}.")
    print(f"Report: {page}")
