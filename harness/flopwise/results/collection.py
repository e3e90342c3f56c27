"""Several result files together: finding them, naming their machines, drawing their report."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from flopwise import locations, terminal
from flopwise.errors import InputError
from flopwise.results.file import ResultFile, Row, case_of, is_measured, read_result
from flopwise.results.measurements import tabulate
from flopwise.results.names import CaseName
from flopwise_plots.tables import Measurement, Omission


def read_named(paths: Sequence[Path]) -> list[ResultFile]:
    """The files that the user named. A folder stands for the result files in it."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted(path.glob("*.json")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"there are no result files in {path}")
        files.update({file.resolve(): file for file in found})
    bundled = {path.resolve() for path in locations.bundled_results()}
    results = [read_result(path) for path in files.values()]
    for result in results:
        result.bundled = result.path.resolve() in bundled
    return results


def read_bundled(*, but: Path | None = None) -> list[ResultFile]:
    paths = locations.bundled_results()
    results = _read_those_that_can_be(p for p in paths if not but or p.resolve() != but.resolve())
    for result in results:
        result.bundled = True
    return results


def keep_workloads_of(result: ResultFile, others: Iterable[ResultFile]) -> None:
    """Leave in `others` only the workloads that `result` has, on any backend or ranks."""

    def workload(row: Row) -> tuple[str, str]:
        name = CaseName.parse(case_of(row))
        return name.kernel, name.workload

    wanted = {workload(row) for row in result.rows}
    for other in others:
        other.rows = [row for row in other.rows if workload(row) in wanted]


def read_default() -> list[ResultFile]:
    """The user's latest result for each machine and case, and the bundled ones."""
    local = _read_those_that_can_be(sorted(locations.local_results_dir().glob("*.json")))
    local.sort(key=lambda result: str(result.context.get("date")), reverse=True)
    seen: set[tuple[str, str, str]] = set()
    for result in local:
        machine = result.machine
        # The same ranks spread over more nodes are another measurement, and not a newer one.
        keys = [(machine, case_of(row), str(row.get("nodes", 1))) for row in result.rows]
        result.rows = [row for row, key in zip(result.rows, keys, strict=True) if key not in seen]
        seen.update(keys)
    results = [*local, *read_bundled()]
    if not results:
        raise InputError("there are no results yet: use `flopwise run`, or name result files")
    return results


def _read_those_that_can_be(paths: Iterable[Path]) -> list[ResultFile]:
    """One bad file that the user never asked for must not stop the command."""
    results = []
    for path in paths:
        try:
            results.append(read_result(path))
        except InputError as error:
            terminal.note(f"Left out: {error}")
    return results


def machine_labels(results: Sequence[ResultFile]) -> list[str]:
    """A label for each file. Files of one machine share theirs, unless they share cases too."""
    cases = [{case_of(row) for row in result.rows if is_measured(row)} for result in results]
    labels = [result.machine for result in results]
    for machine in set(labels):
        group = [i for i, label in enumerate(labels) if label == machine]
        if len({results[i].bundled for i in group}) > 1:
            for i in group:
                labels[i] += " (bundled)" if results[i].bundled else ""
    for label in set(labels):
        group = [i for i, other in enumerate(labels) if other == label]
        if any(cases[i] & cases[j] for i, j in itertools.combinations(group, 2)):
            stems = [results[i].path.stem for i in group]
            for number, (i, stem) in enumerate(zip(group, stems, strict=True), 1):
                labels[i] += f" ({stem})" if stems.count(stem) == 1 else f" ({stem} {number})"
    return labels


def tables(results: Sequence[ResultFile]) -> tuple[list[Measurement], list[Omission]]:
    measurements, omissions = [], []
    for result, label in zip(results, machine_labels(results), strict=True):
        measured, omitted = tabulate(result, label)
        measurements += measured
        omissions += omitted
    return measurements, omissions


def draw_report(results: Sequence[ResultFile], folder: Path) -> Path:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the report needs a folder")
    with terminal.Activity("Drawing the report"):
        from flopwise_plots import write_report

        return write_report(*tables(results), folder)
