"""Several result files together: finding them, naming their machines, drawing their report."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from flopwise import locations, terminal
from flopwise.advice.prices import Price, price_list
from flopwise.errors import InputError
from flopwise.results.background import background
from flopwise.results.digests import Digest, combine, digest, labels_of
from flopwise.results.file import ResultFile, Row, case_of, read_result
from flopwise.results.names import CaseName
from flopwise.results.reading import named_files, read_digests, read_marked
from flopwise_plots import write_report
from flopwise_plots.tables import Measurement, Omission


def read_named(paths: Sequence[Path]) -> list[ResultFile]:
    """The files that the user named. A folder stands for the result files in it."""
    return list(map(read_marked, named_files(paths)))


def digests_of(paths: Sequence[Path] | None) -> list[Digest]:
    """Of the files that the user named, or else of the default ones. This serves for hundreds."""
    digests = read_digests(paths) if paths else list(map(digest, read_default()))
    if unfinished := [one.path.name for one in digests if not one.complete]:
        names = ", ".join(unfinished[:3]) + f" and {len(unfinished) - 3} more" * (
            len(unfinished) > 3
        )
        terminal.note(f"Not finished, so cases are missing: {names}. `run --resume` goes on.")
    return digests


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
    return labels_of(list(map(digest, results)))


def tables(results: Sequence[ResultFile]) -> tuple[list[Measurement], list[Omission]]:
    combined = combine(list(map(digest, results)))
    return combined.measurements, combined.omissions


def draw_report(results: Sequence[ResultFile], folder: Path) -> Path:
    return draw_digests(list(map(digest, results)), folder, price_list(None), project=True)


def draw_digests(
    digests: Sequence[Digest], folder: Path, prices: Mapping[str, Price], *, project: bool
) -> Path:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the report needs a folder")
    bundled = tables(read_bundled())[0] if project else None
    with terminal.Activity("Drawing the report"):
        combined = combine(digests)
        known = background(combined, prices, bundled)
        return write_report(combined.measurements, combined.omissions, folder, known)
