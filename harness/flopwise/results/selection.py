"""Chooses the rows that stand for a device or a kernel, and puts devices in order."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

from flopwise.base.groups import grouped
from flopwise.base.units import format_count, format_rate, rounded
from flopwise.results.fields import BYTES_PER_SECOND, FLOPS_PER_SECOND, NS_PER_DAY
from flopwise.results.labels import device_of
from flopwise.results.measurement import DYNAMICS, Measurement, Rows
from flopwise.results.names import CEILING_KERNEL, whole_number

MESSAGE_OPTION = "bytes"
"""Cases that differ only in this option form a sweep over message size."""


def usable(number: float | None) -> bool:
    """Whether it can be divided by, multiplied and put on a logarithmic axis."""
    return number is not None and 1e-30 < number < 1e30


def rate(row: Measurement) -> tuple[float, str]:
    """A row's headline figure and its unit. A ceiling is known by its bytes or operations."""
    if row.kernel == CEILING_KERNEL or MESSAGE_OPTION in row.options:
        for known in (BYTES_PER_SECOND, FLOPS_PER_SECOND):
            if row[known]:
                return row[known], known.unit
    if row.ns_per_day:
        return row.ns_per_day, NS_PER_DAY.unit
    return row.items_per_second, f"{row.unit}/s"


def rate_figure(row: Measurement) -> str:
    """Without its unit, such as `2.48 G`."""
    return rounded(row.ns_per_day, 3) if row.ns_per_day else format_count(rate(row)[0])


def rate_range(row: Measurement) -> tuple[str, str]:
    """The lowest and the highest throughput, in the unit of `rate_figure`."""
    if scale := row.ns_per_day / row.items_per_second:
        return rounded(row.low * scale, 3), rounded(row.high * scale, 3)
    return format_count(row.low), format_count(row.high)


def rate_text(row: Measurement) -> str:
    """Such as `2.48 G cells/s`, or `3,760 ns/day`."""
    value, unit = rate(row)
    if row.ns_per_day:
        return f"{rate_figure(row)} {unit}"
    return format_rate(value, unit.removesuffix("/s"))


def drawable(row: Measurement) -> bool:
    return usable(row.items_per_second) and usable(row.seconds) and usable(rate(row)[0])


def items_of(rows: Rows) -> float:
    """Items in an iteration of one workload."""
    return max(row.items for row in rows)


def message_bytes(row: Measurement) -> int:
    return whole_number(row.options.get(MESSAGE_OPTION, ""))


def count_of(row: Measurement) -> int:
    """The row's place in a sweep over its size option. 0 if it has none, or other options too."""
    return row.size.value if row.size and row.options and not row.other_options else 0


def counted(rows: Iterable[Measurement]) -> str:
    """The size options that the rows sweep, such as `electrons`."""
    return " or ".join(sorted({row.size.option for row in rows if row.size and count_of(row)}))


def counts_in(rows: Rows) -> str:
    """Devices may stand at different places in a sweep, which their comparison has to show."""
    counts = sorted(set(map(count_of, rows)) - {0})
    ends = dict.fromkeys(f"{number:,}" for number in counts[:1] + counts[-1:])
    return f"{' to '.join(ends)} {counted(rows)}" if counts else ""


def is_one_card(row: Measurement) -> bool:
    return row.backend == "gpu" and row.ranks == 1


def plain(rows: Rows) -> list[Measurement]:
    """Each device's cases of a kernel without options, on its fewest ranks: as a rule, one.

    Of a sweep over the amount of work, the largest case stands for all.
    """
    return _on_fewest_ranks(row for row in rows if not row.other_options)


def dynamics(rows: Rows) -> list[Measurement]:
    """The same for the cases of molecular dynamics."""
    return _on_fewest_ranks(row for row in rows if row.job == DYNAMICS)


def _on_fewest_ranks(rows: Iterable[Measurement]) -> list[Measurement]:
    chosen = []
    for own in grouped(filter(drawable, rows), lambda row: (device_of(row), row.kernel)).values():
        fewest = min(row.ranks for row in own)
        sweeps = grouped((r for r in own if r.ranks == fewest), lambda r: (r.workload, r.precision))
        chosen += [max(sweep, key=count_of) for sweep in sweeps.values()]
    return chosen


def headline(plain_rows: Rows, preferred: Sequence[tuple[str, str]] = ()) -> dict[str, Rows]:
    """For each kernel, the largest of the workloads that the most devices have run.

    Among those, a `preferred` pair of kernel and workload goes before size. A device has the same
    ranks in every kernel, so that one name serves for all its rows.
    """

    def merit(rows: Rows) -> tuple[bool, int, bool, float]:
        wanted = (rows[0].kernel, rows[0].workload) in preferred
        return any(r.own for r in rows), len(set(map(device_of, rows))), wanted, items_of(rows)

    chosen: list[Measurement] = []
    for own in grouped(
        (row for row in plain_rows if row.kernel != CEILING_KERNEL), device_of
    ).values():
        fewest = min(row.ranks for row in own)
        chosen += (row for row in own if row.ranks == fewest)
    return {
        kernel: max(grouped(rows, lambda row: row.workload).values(), key=merit)
        for kernel, rows in sorted(grouped(chosen, lambda row: row.kernel).items())
    }


def fastest_first(rows: Rows) -> list[list[Measurement]]:
    """The rows of each device, ordered by how it fares against the best in the cases it ran."""
    works = {}
    for row in rows:
        if row.case not in works:
            options = () if count_of(row) else tuple(row.options.items())
            works[row.case] = row.kernel, row.workload, row.precision, options
    by_work = grouped(rows, lambda row: works[row.case])
    best = {work: max(rate(row)[0] for row in same) for work, same in by_work.items()}

    def standing(own: Rows) -> float:
        return statistics.fmean(math.log(rate(row)[0] / best[works[row.case]]) for row in own)

    return sorted(grouped(rows, device_of).values(), key=standing, reverse=True)


def limited(rows: Rows, limit: int) -> tuple[list[list[Measurement]], str]:
    """The rows of at most `limit` devices, fastest first, and a sentence if any is cut.

    The user's few devices are kept. The rest are one of each model before a second of any, taken
    evenly from the fastest to the slowest, so that CPUs are not crowded out.
    """
    devices = fastest_first(rows)
    if len(devices) <= limit:
        return devices, ""
    own = [index for index, device in enumerate(devices) if device[0].own]
    kept = set(own if len(own) <= limit / 2 else ())
    models = grouped(range(len(devices)), lambda index: devices[index][0].device).values()
    turn = 0
    while room := limit - len(kept):
        offered = sorted({same[turn] for same in models if turn < len(same)} - kept)
        step = max(1, (len(offered) - 1) / max(1, room - 1))
        kept.update(offered[round(place * step)] for place in range(min(room, len(offered))))
        turn += 1
    note = (
        f" Of {len(devices)} devices, {limit} are drawn, from the fastest to the slowest; "
        "measurements.csv has them all."
    )
    return [devices[index] for index in sorted(kept)], note


def median_run(rows: Rows) -> Measurement:
    """The middle run, whole, so that its stages and its energy still belong to its time."""
    if len(rows) == 1:
        return rows[0]
    middle = sorted(rows, key=lambda row: row.items_per_second)[(len(rows) - 1) // 2]
    low, high = min(row.low for row in rows), max(row.high for row in rows)
    return replace(middle, low=low, high=high, runs=len(rows))
