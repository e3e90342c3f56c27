"""Finds the titles and the rows in a table of timings."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.base.files import error_at
from flopwise.base.words import listed, one_line
from flopwise.inputs import study_titles as titles
from flopwise.inputs.study_cells import has_number
from flopwise.inputs.study_titles import Role
from flopwise.inputs.tables import TableRow, read_tables

_Value = TypeVar("_Value")
_SUCCESS = r"(?i)|0(:0)?|ok|cd|completed?|done|finished|pass(ed)?|succe(ss|ssful|eded)|converged"


def _is_titles(row: TableRow) -> bool:
    return sum(map(bool, row.cells)) > 1 and any(map(titles.axis_of, row.cells))


def _is_units(row: TableRow) -> bool:
    return not any(map(has_number, row.cells)) and any(map(titles.quantity_of, row.cells))


def _with_units(head: TableRow, units: TableRow) -> TableRow:
    def joined(title: str, unit: str) -> str:
        stated = titles.quantity_of(title)
        is_new = titles.quantity_of(unit) and not (stated and stated.seconds)
        return f"{title} ({unit.strip('[]()')})" if is_new else title

    return TableRow(head.line, [joined(title, units[c]) for c, title in enumerate(head.cells)])


class StudyTable:
    """The rows with a count, and what each column is for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        found = [
            (next(filter(_is_titles, rows), None), rows, delimiter)
            for rows, delimiter in read_tables(path)
        ]
        head, rows, self.delimiter = min(found, key=lambda f: f[0].line if f[0] else float("inf"))
        if not head:
            raise error_at(
                path,
                None,
                "no column is titled gpus, nodes, ranks, cores or threads. A table of timings "
                "starts like `gpus,seconds`, in one row, with commas, semicolons or tabs. "
                "For Slurm, use `sacct -P`",
            )
        body = [row for row in rows if row.line > head.line and any(row.cells)]
        if body and _is_units(body[0]):
            head, body = _with_units(head, body[0]), body[1:]
        self.head = head
        self.heading = " ".join(c for row in rows if row.line < head.line for c in row.cells)
        self._roles = [titles.role_of(title) for title in head.cells]
        for column in self.having(Role.COUNT):  # `GPU` may title the names of cards.
            cells = [row[column] for row in body if row[column] and row.cells != head.cells]
            if cells and not any(re.match(r"'?\+?\d[\d.,' ]*[A-Za-z]*$", cell) for cell in cells):
                self._roles[column] = Role.SERIES
        self.rows = list(filter(self._succeeded, self._whole_jobs(list(self._with_counts(body)))))
        if not self.rows:
            raise error_at(
                path, head.line, "no row below these titles is a finished run with a count"
            )
        for column in self.having(Role.UNKNOWN, Role.SERIES, Role.RUN, Role.ASIDE):
            if all(titles.scaling_of(row[column]) for row in self.rows):
                self._roles[column] = Role.SCALING

    def having(self, *roles: Role) -> list[int]:
        return [column for column, role in enumerate(self._roles) if role in roles]

    def title(self, column: int) -> str:
        return repr(one_line(self.head[column], 60))

    def _with_counts(self, body: Sequence[TableRow]) -> Iterator[TableRow]:
        """Text may follow the table. Within it, it could be the heading of another one."""
        text = None
        for row in body:
            is_comment = row[0].startswith("#") and not re.search(
                "(?i)weak|strong", " ".join(row.cells)
            )
            if is_comment or (row.cells == self.head.cells and self.having(Role.SCALING)):
                continue
            counts = [row[column] for column in self.having(Role.COUNT)]
            if not any(re.match(r"\W?\d", cell) for cell in counts):
                if any(has_number(row[column]) for column in self.having(Role.FIGURE)):
                    if not any(counts) and not re.search(r"[^\W\d]{2}", row[0]):
                        raise error_at(self.path, row.line, "this row has a timing and no count")
                    self.pass_over(row, "it has no count")
                text = text or row
                continue
            if text:
                cause = "this line divides the table. Keep one, with a `series` or `scaling` column"
                raise error_at(self.path, text.line, cause)
            if any(row.cells[len(self.head.cells) :]):
                cause = "this row has more cells than there are titles. Is a comma a decimal mark?"
                raise error_at(self.path, row.line, cause)
            yield row

    def _whole_jobs(self, rows: Sequence[TableRow]) -> Sequence[TableRow]:
        """Slurm's `sacct` also lists a job's steps, as `123.batch` or `123.0`."""
        for column in self.having(Role.RUN):
            jobs = {row[column] for row in rows if "." not in row[column]} - {""}
            rows = [row for row in rows if row[column].rpartition(".")[0] not in jobs]
        return rows

    def _succeeded(self, row: TableRow) -> bool:
        for column in self.having(Role.STATUS):
            if not re.fullmatch(_SUCCESS, row[column]):
                self.pass_over(row, f"its {self.title(column)} is {one_line(row[column], 40)!r}")
                return False
        return True

    def pass_over(self, row: TableRow, cause: str) -> None:
        terminal.note(f"{self.path}, line {row.line} is passed over: {cause}.")

    def figure_columns(self, chosen: Sequence[str]) -> list[int]:
        filled = [c for c in range(len(self._roles)) if any(has_number(r[c]) for r in self.rows)]
        found = [column for column in self.having(Role.FIGURE) if column in filled]
        if chosen:
            return list(dict.fromkeys(map(self._named, chosen)))
        if len(found) == 1 or (found and self.are_runs(found)):
            return found
        if found:
            cause = f"{listed(map(self.title, found))} could each be drawn: choose with --column"
            raise error_at(self.path, self.head.line, cause)
        raise self._not_a_figure([c for c in filled if c not in self.having(Role.COUNT)])

    def _named(self, name: str) -> int:
        for column, title in enumerate(self.head.cells):
            if name.strip().casefold() in (title.casefold(), str(column + 1)):
                if not titles.quantity_of(title):
                    raise self._not_a_figure([column])
                return column
        known = listed(map(self.title, range(len(self._roles))))
        raise error_at(self.path, self.head.line, f"no column is {name!r}. There are {known}")

    def _not_a_figure(self, columns: Sequence[int]) -> InputError:
        which = listed(map(self.title, columns), "or") if columns else "any column"
        cause = f"cannot tell whether {which} has wall times or throughputs"
        return error_at(self.path, self.head.line, f"{cause}: title it like `time (s)` or `ns/day`")

    def are_runs(self, columns: Sequence[int]) -> bool:
        """As `run 1 (s)` and `run 2 (s)` are."""
        each = r"\b(run|rep|repeat|trial) ?\d+"
        plain = [titles.words(self.head[column]) for column in columns]
        return len({re.sub(each, "", title) for title in plain}) == 1 < len(set(plain))

    def read(self, row: TableRow, column: int, reader: Callable[[str], _Value]) -> _Value:
        try:
            return reader(row[column])
        except ValueError as error:
            cause = f"cannot use {one_line(row[column], 40)!r} in {self.title(column)}: {error}"
            raise error_at(self.path, row.line, cause) from None
