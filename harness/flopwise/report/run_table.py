"""A run's results for the terminal, beside those of the bundled reference card."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rich.console import Console
from rich.table import Table

from flopwise.base import terminal
from flopwise.base.groups import collected, grouped
from flopwise.base.units import format_count, format_seconds
from flopwise.report.marks import FOOTNOTES, NOT_COMPARABLE, marks, ratio_text
from flopwise.report.run_summary import summary_of
from flopwise.results import fields, noise
from flopwise.results.comparable import comparable, same_work
from flopwise.results.measurement import Measurement, Omission, Rows
from flopwise.results.names import CEILING_KERNEL, CaseName
from flopwise.results.selection import rate, rate_figure, rate_text
from flopwise.results.summaries import FileSummary

_REFERENCE_CARD = "H100 SXM"


def print_table(run: FileSummary, bundled: Sequence[FileSummary], console: Console) -> None:
    measurements, omissions = run.measurements, run.omissions
    # The oldest comes last and wins, so that a file added later never replaces the reference.
    reference = {
        row.case: row
        for other in sorted(bundled, key=lambda other: other.date, reverse=True)
        for row in other.measurements
        if row.device == _REFERENCE_CARD
    }
    twins = {row.case: twin for row in measurements if (twin := _twin(row, reference))}
    console.print(f"\n{run.machine}", style="bold")
    if measurements:
        _print_timings(measurements, twins, console)
        _print_exposure(measurements, console)
        _print_task_graphs(measurements, console)
    _print_omissions(omissions, console)
    failed = sum(omission.failed for omission in omissions)
    console.print(
        f"{len(measurements)} verified, {len(omissions) - failed} skipped, {failed} failed."
    )
    if reason := noise.why_too_busy(measurements):
        console.print(
            f"The machine was too busy for steady timings: {reason}. Run again when it is idle.",
            style="bold",
        )
    if lines := summary_of(measurements, twins):
        console.print("\nSummary", style="bold")
        console.print("\n".join([*lines, ""]))


def _print_timings(measurements: Rows, twins: Mapping[str, Measurement], console: Console) -> None:
    for same in grouped(measurements, lambda row: (row.kernel, bool(row.ns_per_day))).values():
        console.print()
        console.print(_kernel_table(same, twins))
    console.print()
    letters = "".join(map(marks, measurements))
    for letter, meaning in FOOTNOTES.items():
        if letter in letters:
            console.print(f"({letter}) {meaning}", style="dim")
    console.print("Spread: half the range of the samples.", style="dim")
    if any(entry.above_ceiling for entry in measurements):
        console.print(
            "above: faster than its ceiling, which was disturbed, or does not allow for the cache.",
            style="dim",
        )
    if any(not comparable(row, twins.get(row.case, row)) for row in measurements):
        console.print(f"‡ {NOT_COMPARABLE}", style="dim")
    if twins:
        console.print(
            f"Ratio: this machine over the bundled {_REFERENCE_CARD} result. "
            "CPU cases stand beside the same work on that one GPU.",
            style="dim",
        )


def _kernel_table(entries: Rows, twins: Mapping[str, Measurement]) -> Table:
    units = {rate(entry)[1] for entry in entries}
    one_unit = len(units) == 1
    has_ceiling = any(map(noise.ceiling_share, entries))
    table = terminal.table(
        "Case",
        "Time",
        "Spread",
        units.pop() if one_unit else "Throughput",
        *(["Ceiling"] if has_ceiling else []),
        *([_REFERENCE_CARD, "Ratio"] if any(entry.case in twins for entry in entries) else []),
    )
    for entry in entries:
        cells = [
            f"{entry.case} {marks(entry)}".rstrip(),
            format_seconds(entry.seconds),
            f"±{entry.spread:.{int(entry.spread < 0.095)}%}" if entry.low < entry.high else "",
            rate_figure(entry) if one_unit else rate_text(entry),
        ]
        if has_ceiling:
            cells.append(noise.ceiling_share(entry))
        if twin := twins.get(entry.case):
            ratio = ratio_text(entry.items_per_second / twin.items_per_second)
            cells += [rate_figure(twin), ratio if comparable(entry, twin) else "‡"]
        table.add_row(*cells)
    return table


def _twin(entry: Measurement, reference: Mapping[str, Measurement]) -> Measurement | None:
    """The reference card's measurement of the same work."""
    name = CaseName.parse(entry.case)
    if name.backend == "cpu":
        name = replace(name, backend="gpu", ranks=1)
    twin = reference.get(str(name))
    fits = twin and (same_work(entry, twin) or entry.kernel == CEILING_KERNEL)
    return twin if twin and fits and twin.shares_gpu == entry.shares_gpu else None


def _print_exposure(measurements: Rows, console: Console) -> None:
    table = terminal.table("Case", "Exposed per step", "Speed kept")
    for entry in measurements:
        if fields.EXPOSED_SECONDS in entry and not entry.is_task_graph:
            exposed, kept = entry[fields.EXPOSED_SECONDS], entry[fields.BASELINE_FRACTION]
            if entry.within_noise:
                table.add_row(entry.case, "within noise")
            else:
                table.add_row(entry.case, format_seconds(exposed), f"{kept:.0%}")
    if table.row_count:
        console.print("\nCost of communication, against the same case without it", style="bold")
        console.print(table)
        console.print()


def _print_task_graphs(measurements: Rows, console: Console) -> None:
    table = terminal.table("Case", "Of plain", "On GPUs", "B via RAM", "B GPU-GPU")
    for entry in (entry for entry in measurements if entry.is_task_graph):
        table.add_row(
            entry.case,
            f"{entry[fields.BASELINE_FRACTION]:.0%}" if fields.BASELINE_FRACTION in entry else "",
            f"{entry[fields.GPU_TASK_SHARE]:.0%}",
            format_count(entry[fields.RAM_TO_GPU_BYTES] + entry[fields.GPU_TO_RAM_BYTES]),
            format_count(entry[fields.GPU_TO_GPU_BYTES]),
        )
    if table.row_count:
        console.print("\nStarPU: speed, share of the tasks, bytes per iteration", style="bold")
        console.print(table)
        console.print()


def _print_omissions(omissions: Sequence[Omission], console: Console) -> None:
    skipped = collected((one.reason, one.case) for one in omissions if not one.failed)
    for reason, cases in skipped.items():
        others = f" and {len(cases) - 1} more" if len(cases) > 1 else ""
        console.print(f"Skipped {cases[0]}{others}: {reason}", soft_wrap=True)
    for omission in omissions:
        if omission.failed:
            console.print(f"FAILED {omission.case}: {omission.reason}", style="red", soft_wrap=True)
