"""Machines side by side, for the terminal."""

import re
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console

from flopwise.base import terminal
from flopwise.base.groups import grouped
from flopwise.base.units import format_count, format_money, format_seconds
from flopwise.base.words import count, one_line
from flopwise.report.marks import FOOTNOTES, NOT_COMPARABLE, marks, ratio_text
from flopwise.report.side_by_side import Entry, SideBySide, Standing, state_of
from flopwise.results.labels import resources
from flopwise.results.selection import counts_in, rate, rate_figure

MOST_COLUMNS = 4
"""Machines across the page. More go down it."""
_MOST_FAILURES = 20
_POOLED = "[…]"
_MEANINGS = {f"({letter})": meaning for letter, meaning in FOOTNOTES.items()} | {
    "~": "the two differ by less than the spread of their samples",
    "†": "the same CPU, with another number of threads",
    "‡": NOT_COMPARABLE,
    _POOLED: "the range of several runs, around their median. `fleet` names a slow one",
}


class Printer:
    def __init__(self, comparison: SideBySide, console: Console) -> None:
        self._comparison = comparison
        self._console = console
        timed = {entry.row.machine for entries in comparison.cases.values() for entry in entries}
        self._machines = [machine for machine in comparison.machines if machine in timed]
        self._signs: set[str] = set()

    def print(self, *, every_case: bool) -> None:
        """The headline comes last, where it stays in sight."""
        comparison = self._comparison
        few = len(self._machines) <= MOST_COLUMNS
        listed = few or every_case or not comparison.standings
        if few:
            self._across()
        elif listed:
            self._down()
        for standings in comparison.standings:
            self._headline(standings)
        self._say("")
        for sign, meaning in _MEANINGS.items():
            if sign in self._signs:
                self._say(f"{sign} {meaning}", "dim")
        if listed and len(self._machines) > 1:
            first = "the first machine that has the case" + " and no ‡" * ("‡" in self._signs)
            self._say(f"Ratio: throughput over that of {first}.", "dim")
        self._omissions()
        cases, machines = len(comparison.cases), len(self._machines)
        size = f"{count(cases, 'case')} on {count(machines, 'machine')}"
        self._say(f"{size}." if listed else f"{size}: list them with --filter REGEX or --all.")

    def _say(self, line: str, style: str | None = None) -> None:
        self._console.print(line, style=style, soft_wrap=True)

    def _marks(self, entry: Entry) -> str:
        letters = marks(entry.row)
        self._signs.update(f"({letter})" for letter in letters)
        return letters

    def _ratio(self, entry: Entry) -> str:
        row, base = entry.row, entry.base
        if entry.ratio is None:
            self._signs.add("‡")
            return "‡"
        level = row is not base and row.low <= base.high and base.low <= row.high
        threads = row.backend == "cpu" and row.device == base.device and row.threads != base.threads
        signs = "†" * threads + "~" * level
        self._signs.update(signs)
        return signs + ratio_text(entry.ratio)

    def _across(self) -> None:
        for number, machine in enumerate(self._machines, 1):
            self._say(f"[{number}] {one_line(machine)}", "bold")
        heads = [head for n in range(len(self._machines)) for head in (f"[{n + 1}]", "Ratio")]
        del heads[1:2]
        cases = self._comparison.cases.values()
        for (kernel, unit), same in grouped(cases, _kernel_and_unit).items():
            lines = list(map(self._cells, same))
            widths = [max(map(len, column)) + 2 for column in zip(heads, *lines, strict=True)]
            table = terminal.table(f"{kernel}, {unit}", *heads)
            for entries, cells in zip(same, lines, strict=True):
                name = _folded(one_line(entries[0].row.case), self._console.width - sum(widths))
                table.add_row(name, *cells)
            self._say("")
            self._console.print(table)

    def _cells(self, entries: Sequence[Entry]) -> list[str]:
        """Each machine's figure, and but for the first its ratio."""
        by_machine = {entry.row.machine: entry for entry in entries}
        cells = []
        for index, entry in enumerate(map(by_machine.get, self._machines)):
            cells.append(self._figure(entry))
            if index:
                cells.append(self._ratio(entry) if entry and len(entries) > 1 else "")
            elif entry and entry.ratio is None:
                cells[0] += f" {self._ratio(entry)}"
        return cells

    def _figure(self, entry: Entry | None) -> str:
        if not entry:
            return ""
        parts = self._marks(entry), rate_figure(entry.row), self._spread(entry)
        return " ".join(filter(None, parts))

    def _spread(self, entry: Entry) -> str:
        """Of pooled runs, whose median would hide a slow one."""
        row = entry.row
        if row.runs == 1:
            return ""
        self._signs.add(_POOLED)
        low, high = (end / row.items_per_second - 1 for end in (row.low, row.high))
        return f"[{low:+.0%} {high:+.0%}]"

    def _down(self) -> None:
        """Without rich's tables, which take minutes over a hundred thousand lines."""
        names = {machine: one_line(machine) for machine in self._machines}
        width = max(map(cell_len, names.values()))
        padded = {machine: name + " " * (width - cell_len(name)) for machine, name in names.items()}
        for case, entries in self._comparison.cases.items():
            lines = [f"{one_line(case)}: {_kernel_and_unit(entries)[1]}, time, ratio"]
            for entry in sorted(entries, key=lambda entry: -entry.row.items_per_second):
                figures = rate_figure(entry.row), format_seconds(entry.row.seconds)
                columns = "".join(f"{text:>9}" for text in (*figures, self._ratio(entry)))
                more = " ".join(filter(None, [self._marks(entry), self._spread(entry)]))
                lines.append(f"  {padded[entry.row.machine]}{columns} {more}".rstrip())
            print("\n".join(lines), end="\n\n", file=self._console.file)

    def _headline(self, standings: Sequence[Standing]) -> None:
        rows = [entry.row for standing in standings for entry in standing.entries.values()]
        precisions = sorted({row.precision for row in rows})
        first = rows[0]
        about = (f"{first.kernel}/{first.workload}", counts_in(rows), f"in {rate(first)[1]}")
        self._say(f"\n{one_line(', '.join(filter(None, about)))}", "bold")
        heads = [head for precision in precisions for head in (precision.upper(), "Of best")]
        table = terminal.table("Device", *heads, "FP64 cost")
        for standing in standings:
            cells = [self._device(standing)]
            for entry in map(standing.entries.get, precisions):
                cells += [self._figure(entry), self._ratio(entry) if entry else ""]
            table.add_row(*cells, f"{standing.fp64_cost:.1f}x" if standing.fp64_cost else "")
        self._console.print(table)
        self._for_the_price(standings, precisions)

    def _for_the_price(self, standings: Sequence[Standing], precisions: Sequence[str]) -> None:
        context = self._comparison.context
        priced = [(one, one.price) for one in standings if one.price]
        priced.sort(key=lambda pair: -pair[0].row.items_per_second / pair[1])
        heads = map(str.upper, precisions)
        table = terminal.table(f"The same per {context.currency}", "Price", *heads)
        for standing, price in priced:
            source = context.prices[standing.row.device].source
            entries = map(standing.entries.get, precisions)
            table.add_row(
                self._device(standing),
                f"{format_money(price, context.currency)} ({source})",
                *(self._per(entry, price) if entry else "" for entry in entries),
            )
        if priced:
            self._say("")
            self._console.print(table)

    def _per(self, entry: Entry, price: float) -> str:
        return "‡ " * (entry.ratio is None) + format_count(rate(entry.row)[0] / price)

    def _device(self, standing: Standing) -> str:
        row = standing.row
        detail = resources(row) if row.backend == "cpu" or row.ranks > 1 else ""
        return one_line(" · ".join(filter(None, self._comparison.labels.device(row, detail))))

    def _omissions(self) -> None:
        states = grouped(self._comparison.omissions, state_of)
        failed = states.get("failed", [])
        for one in failed[:_MOST_FAILURES]:
            self._say(
                f"FAILED {one_line(f'{one.case} on {one.machine}')}: {one_line(one.reason)}", "red"
            )
        others = {
            "more failed": len(failed[_MOST_FAILURES:]),
            "skipped": len(states.get("skipped", ())),
            "without their earlier runs, which were not like for like": len(
                states.get("outdated", ())
            ),
        }
        if said := [f"{number} {what}" for what, number in others.items() if number]:
            self._say(f"Cases: {'; '.join(said)}. --json gives the reasons.")


def _kernel_and_unit(entries: Sequence[Entry]) -> tuple[str, str]:
    return entries[0].row.kernel, one_line(rate(entries[0].row)[1])


def _folded(case: str, width: int) -> str:
    """Broken after slashes, where a narrow terminal would break it in the middle of a word."""
    lines = [""]
    for part in re.findall(r"[^/]+/?", case):
        if lines[-1].strip() and cell_len(lines[-1] + part) > width:
            lines.append("  ")
        lines[-1] += part
    return "\n".join(lines)
