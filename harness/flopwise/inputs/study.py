"""Reads an application's scaling study from a table. docs/own-timings.md has the rules."""

import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from flopwise.base import terminal
from flopwise.base.files import error_at
from flopwise.base.groups import collected, grouped
from flopwise.base.words import listed, one_line
from flopwise.inputs import study_titles as titles
from flopwise.inputs.study_cells import CellReader, has_number
from flopwise.inputs.study_table import StudyTable
from flopwise.inputs.study_titles import Quantity, Role
from flopwise.inputs.tables import TableRow

MOST_SERIES, MOST_COUNTS = 24, 256
_MOST_NOISE = 1.5
_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xls", ".ods")


@dataclass(frozen=True, kw_only=True)
class Study:
    """One series, in strong or in weak scaling."""

    path: Path
    series: str
    """Empty where the file has only one."""
    axis: str
    weak: bool
    column: str
    quantity: Quantity
    figures: Mapping[int, Sequence[float]]
    """By rising count."""
    nodes: Mapping[int, int]
    """By count, where the table has them."""


def is_table(path: Path) -> bool:
    return path.suffix.casefold() in _SUFFIXES and not path.is_dir()


def read_studies(path: Path, chosen: Sequence[str] = ()) -> list[Study]:
    """`chosen` has the titles or numbers of the columns to draw."""
    table = StudyTable(path)
    columns = table.figure_columns(chosen)
    runs = table.are_runs(columns)
    studies = [
        study
        for some in ([columns] if runs else [[column] for column in columns])
        for study in _studies(table, some, is_named=len(columns) > 1 and not runs)
    ]
    if not any(len(study.figures) > 1 for study in studies):
        raise error_at(path, None, "no series has timings at two counts")
    if len(studies) > MOST_SERIES:
        raise error_at(path, None, f"it has {len(studies)} curves, and the limit is {MOST_SERIES}")
    # Job numbers, which are all different, do not say that rows are repeats.
    numbered = any(
        len({r[c] for r in table.rows}) < len(table.rows) for c in table.having(Role.RUN)
    )
    for study in studies:
        if not (runs or numbered):
            _refuse_unlike_repeats(study)
        if len(study.figures) < 2:
            terminal.note(f"{path}: {one_line(study.series, 80)!r} is left out: it has one count.")
    return [study for study in studies if len(study.figures) > 1]


def _refuse_unlike_repeats(study: Study) -> None:
    """One slow run is noise. Where most counts have one, two studies may have been mixed."""
    ratios = [max(runs) / min(runs) for runs in study.figures.values() if len(runs) > 1]
    if len(ratios) > 1 and (usual := statistics.median_low(ratios)) > _MOST_NOISE:
        cause = (
            f"rows of one count differ {usual:.1f} times over. Tell them apart with a `scaling` or "
            "`series` column. If they are repeats, number them in a `run` column"
        )
        raise error_at(study.path, None, cause)


def _scaling(cell: str) -> str:
    if found := titles.scaling_of(cell):
        return found
    raise ValueError("it is neither `strong` nor `weak`")


def _stated_scaling(table: StudyTable, column: int) -> str:
    """For a table without a column for it. `weak_lensing.csv` may or may not say so."""
    texts = [titles.words(text) for text in (table.head[column], table.heading, table.path.stem)]
    if not any(re.search(r"\bweak(scal\w*)?\b", text) for text in texts):
        return "strong"
    said = any(re.search(r"\bweak( ?scaling| time|$)", text) for text in texts)
    if said and not any(re.search(r"\bstrong", text) for text in texts):
        return "weak"
    cause = "the word `weak` in its name or titles may mean weak scaling: add a `scaling` column"
    raise error_at(table.path, None, cause)


def _studies(table: StudyTable, columns: Sequence[int], *, is_named: bool) -> Iterator[Study]:
    cells = [row[column] for row in table.rows for column in columns if has_number(row[column])]
    counting, others = table.having(Role.COUNT), table.having(Role.FIGURE, Role.ASIDE, Role.SIZE)
    try:
        numbers = CellReader(
            table.head[columns[0]],
            cells,
            counts=[row[column] for row in table.rows for column in counting],
            others=[row[column] for row in table.rows for column in others],
            delimiter=table.delimiter,
        )
    except ValueError as error:
        raise error_at(table.path, None, str(error)) from None
    title = table.head[columns[0]]
    quantity = titles.quantity_of(title)
    assert quantity is not None  # `figure_columns` gives no others.
    if not (quantity.is_rate or quantity.seconds) and all(map(numbers.states_time, cells)):
        quantity = replace(quantity, seconds=1.0)
    rows = [row for row in table.rows if _has_figure(table, row, columns)]
    counts = {r.line: {c: table.read(r, c, numbers.count) for c in counting} for r in rows}
    told = next(iter(table.having(Role.SCALING)), None)
    stated = _stated_scaling(table, columns[0]) if told is None else ""
    scalings = {r.line: stated if told is None else table.read(r, told, _scaling) for r in rows}
    naming = _series_columns(table, rows, lambda r: (scalings[r.line], *counts[r.line].values()))

    def series_of(row: TableRow) -> str:
        bare = table.having(Role.SERIES)
        names = [row[c] if c in bare else f"{table.head[c]} {row[c]}" for c in naming]
        return ", ".join([*names, *[title] * is_named])

    for (series, scaling), some in grouped(
        rows, lambda r: (series_of(r), scalings[r.line])
    ).items():
        along = _count_column(table, [counts[row.line] for row in some])
        _refuse_changes(table, some, quantity, weak=scaling == "weak")
        axis, figure = titles.axis_of(table.head[along]), partial(numbers.figure, quantity=quantity)
        if quantity.of_each not in ("", axis):
            cause = f"{table.title(columns[0])} is for each of the {quantity.of_each}"
            raise error_at(table.path, table.head.line, f"{cause}, and the study counts {axis}")
        by_count = sorted(collected((counts[row.line][along], row) for row in some).items())
        if len(by_count) > MOST_COUNTS:
            raise error_at(table.path, None, f"a series has more than {MOST_COUNTS} counts")
        nodes = [column for column in counting if titles.axis_of(table.head[column]) == "nodes"]
        yield Study(
            path=table.path,
            series=series,
            axis=axis,
            weak=scaling == "weak",
            column=title,
            quantity=quantity,
            figures={
                n: [table.read(r, c, figure) for r in same for c in columns if has_number(r[c])]
                for n, same in by_count
            },
            nodes={n: counts[same[0].line][c] for n, same in by_count for c in nodes},
        )


def _has_figure(table: StudyTable, row: TableRow, columns: Sequence[int]) -> bool:
    if not (found := any(has_number(row[column]) for column in columns)):
        table.pass_over(row, f"{table.title(columns[0])} has no number")
    return found


def _series_columns(
    table: StudyTable, rows: Sequence[TableRow], place: Callable[[TableRow], tuple[object, ...]]
) -> list[int]:
    """Those titled as such, and any other whose values each tell a curve from the rest."""
    naming = [c for c in table.having(Role.SERIES) if any(row[c] for row in rows)]
    for column in naming:
        for row in (row for row in rows if not row[column]):
            raise error_at(table.path, row.line, f"{table.title(column)} is empty: fill it down")
    varying = [column for column in naming if len({row[column] for row in rows}) > 1]
    naming, is_strong = varying or naming[:1], all("strong" in place(row) for row in rows)
    for column in table.having(Role.SIZE, Role.UNKNOWN):
        repeats = collected(((place(row), *(row[c] for c in naming)), row) for row in rows)
        divides = any(len({row[column] for row in same}) > 1 for same in repeats.values())
        by_value = collected((row[column], row) for row in rows)
        spans = [len(set(map(place, same))) > 1 for same in by_value.values()]
        is_text = not any(re.match(r"\W?\d", value) for value in by_value)
        # Several sizes in strong scaling are several studies, at whatever counts.
        divides |= column in table.having(Role.SIZE) and len(by_value) > 1 and is_strong
        if divides and (all(spans) or (is_text and any(spans) and "" not in by_value)):
            naming = [*naming, column]
    return naming


def _count_column(table: StudyTable, counts: Sequence[Mapping[int, int]]) -> int:
    """The one that the others follow, as nodes follow GPUs."""
    axes = {column: titles.axis_of(table.head[column]) for column in counts[0]}
    ordered = sorted(axes, key=lambda column: titles.in_order_of_choice(axes[column]))
    varying = [column for column in ordered if len({each[column] for each in counts}) > 1]
    # Threads may be those of each rank or of all.
    if {axes[column] for column in varying} != {"ranks", "threads"}:
        for column in varying or ordered:
            steps = sorted({(each[column], *(each[c] for c in varying)) for each in counts})
            if all(
                low[0] < high[0] and all(a <= b for a, b in zip(low, high, strict=True))
                for low, high in pairwise(steps)
            ):
                return column
    cause = f"{listed(map(table.title, varying))} vary apart, so the count is not clear"
    raise error_at(table.path, table.head.line, f"{cause}: keep one, or add a `series` column")


def _refuse_changes(
    table: StudyTable, rows: Sequence[TableRow], quantity: Quantity, *, weak: bool
) -> None:
    """Along one curve, nothing but the count may change. In weak scaling, the size follows it."""
    counting = table.having(Role.COUNT)
    has_total = any(titles.axis_of(table.head[c]) in ("gpus", "cores") for c in counting)
    repeats = grouped(rows, lambda row: tuple(row[c] for c in counting)).values()
    is_of_run = not (quantity.is_rate or quantity.work)
    advice = {
        Role.SIZE: "" if weak else "say `weak` in a `scaling` column, or add a `series` column",
        Role.SHAPE: "" if has_total else "add a column with the total of GPUs or cores",
        Role.LENGTH: "give the time of one step, as in `seconds per step`" * is_of_run,
    }
    for role, remedy in advice.items():
        for column in table.having(role):
            if remedy and len({row[column] for row in rows}) > 1:
                cause = f"changes along the curve: {remedy}"
            elif role is not Role.LENGTH and any(len({r[column] for r in s}) > 1 for s in repeats):
                cause = "differs between rows of one count: add a `series` column"
            else:
                continue
            raise error_at(table.path, table.head.line, f"{table.title(column)} {cause}")
