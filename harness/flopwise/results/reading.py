"""Which result files a command reads: those named, the user's local ones, the bundled ones."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from flopwise.base import locations, pool, terminal
from flopwise.base.errors import InputError
from flopwise.base.files import json_files, json_files_in
from flopwise.base.words import count
from flopwise.results.file import ResultFile, case_of, read_result
from flopwise.results.summaries import FileSummary, summarize

_Read = TypeVar("_Read")


def read_summaries(paths: Sequence[Path] | None) -> list[FileSummary]:
    """Of the files that the user named, or else of the default ones."""
    summaries = read_named(paths) if paths else read_default()
    _note_unfinished(summaries)
    return summaries


def _note_unfinished(summaries: Sequence[FileSummary]) -> None:
    if unfinished := [one.path.name for one in summaries if not one.complete]:
        names = ", ".join(unfinished[:3])
        more = f" and {len(unfinished) - 3} more" if unfinished[3:] else ""
        terminal.note(f"Not finished, so cases are missing: {names}{more}. `run --resume` goes on.")


def read_named(paths: Sequence[Path]) -> list[FileSummary]:
    """Each once. A folder stands for its files, and the first that cannot be read is an error."""
    return _each_file(_read, paths)


def read_each(paths: Sequence[Path]) -> dict[Path, FileSummary | str]:
    """As `read_named`, with the cause in the place of a file that cannot be read."""
    found = dict(_each_file(_read_or_explain, paths))
    _note_unfinished([one for one in found.values() if not isinstance(one, str)])
    return found


def _each_file(read: Callable[[Path], _Read], paths: Sequence[Path]) -> list[_Read]:
    files = {file.resolve(): file for path in paths for file in json_files(_or_bundled(path))}
    with terminal.Activity(lambda: f"Reading {count(len(files), 'file')}"):
        return pool.run_all([partial(read, file) for file in files.values()], least_each=4)


def _read_or_explain(path: Path) -> tuple[Path, FileSummary | str]:
    try:
        return path, _read(path)
    except InputError as error:
        return path, str(error)


def _read(path: Path) -> FileSummary:
    result = read_result(path)
    result.bundled = locations.is_bundled(path)
    return summarize(result)


def _or_bundled(path: Path) -> Path:
    """`results/NAME.json` names a bundled file from any folder, unless there is such a file."""
    for bundled in locations.bundled_results():
        if path == Path("results", bundled.name) and not os.path.lexists(path):
            terminal.note(f"There is no {path} here, so the bundled file of that name is used.")
            return bundled
    return path


def read_bundled() -> list[FileSummary]:
    return [summarize(replace(r, bundled=True)) for r in _readable(locations.bundled_results())]


def read_default() -> list[FileSummary]:
    """The user's latest result for each machine and case, and the bundled ones."""
    local = _readable(json_files_in(locations.local_results_dir()))
    local.sort(key=lambda result: str(result.context.get("date")), reverse=True)
    seen: set[tuple[str, str, str]] = set()
    for result in local:
        machine = result.machine
        # The same ranks spread over more nodes are another measurement, and not a newer one.
        keys = [(machine, case_of(row), str(row.get("nodes", 1))) for row in result.rows]
        result.rows = [row for row, key in zip(result.rows, keys, strict=True) if key not in seen]
        seen.update(keys)
    if not (summaries := [*map(summarize, local), *read_bundled()]):
        raise InputError("there are no results yet: use `flopwise run`, or name result files")
    return summaries


def _readable(paths: Iterable[Path]) -> list[ResultFile]:
    """One bad file that the user never asked for must not stop the command."""
    results = []
    for path in paths:
        try:
            results.append(read_result(path))
        except InputError as error:
            terminal.note(f"Left out: {error}")
    return results
