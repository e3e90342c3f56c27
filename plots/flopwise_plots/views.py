"""Chooses what each figure shows. A new figure is one more method here, and a line in `kernel`."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from flopwise_plots.charts import MAX_LINES, SHARE, Chart, LineChart, Panel, Point, RowChart
from flopwise_plots.labels import Labels, device_of, resources, variant
from flopwise_plots.tables import Measurement
from flopwise_plots.text import count, natural, si

CEILING = "ceiling"
"""The pseudo-kernel whose rows give what a machine can reach."""
SIZE_OPTION = "bytes"
"""Cases that differ only in this option form a sweep over message size."""
COUNT_OPTION = "electrons"
"""Cases that differ only in this option form a sweep over the amount of work."""

MAX_DEVICE_ROWS = 64
MAX_DEVICE_PANELS = 6

Rows = Sequence[Measurement]
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def rate(row: Measurement) -> tuple[float, str]:
    """A row's headline figure and its unit. A ceiling is known by its bytes or operations."""
    if row.kernel == CEILING or SIZE_OPTION in row.options:
        for name, unit in (("bytes_per_second", "B/s"), ("flops_per_second", "FLOP/s")):
            if row.extras.get(name, 0) > 0:
                return row.extras[name], unit
    return row.items_per_second, f"{row.unit}/s"


def _size(rows: Rows) -> float:
    """Items in an iteration of one workload."""
    return max(row.items_per_second * row.seconds for row in rows)


def _drawable(row: Measurement) -> bool:
    return all(
        1e-30 < number < 1e30 for number in (rate(row)[0], row.items_per_second, row.seconds)
    )


def _whole_option(row: Measurement, option: str) -> int:
    size = row.options.get(option, "")
    return int(size) if size.isdecimal() and len(size) < 19 else 0


def _message_bytes(row: Measurement) -> int:
    return _whole_option(row, SIZE_OPTION)


def count_of(row: Measurement) -> int:
    """The row's place in a sweep over COUNT_OPTION. 0 if it has none, or other options too."""
    return _whole_option(row, COUNT_OPTION) if len(row.options) == 1 else 0


def _counts_drawn(points: Sequence[Point]) -> str:
    """Devices may stand at different places in a sweep, which a figure alone has to show."""
    counts = sorted({count_of(point.source) for point in points} - {0})
    ends = dict.fromkeys(f"{number:,}" for number in counts[:1] + counts[-1:])
    return f"{' to '.join(ends)} {COUNT_OPTION}" if counts else ""


def _overtaking(rows: Rows) -> str:
    """Where the GPU gets ahead of the CPU for good, among one machine's rows in one precision."""
    seconds = {(row.backend, count_of(row)): row.seconds for row in rows}
    leads = [
        (size, math.log(cpu / seconds["gpu", size]))
        for (backend, size), cpu in sorted(seconds.items())
        if backend == "cpu" and ("gpu", size) in seconds
    ]
    if not leads:
        return ""
    if leads[-1][1] <= 0:
        return f"not by {leads[-1][0]:,}"
    for (high, ahead), (low, behind) in itertools.pairwise(reversed(leads)):
        if behind <= 0:
            size = low * (high / low) ** (behind / (behind - ahead))
            return f"near {float(f'{size:.2g}'):,.0f}"
    return f"by {leads[0][0]:,}"


def _fastest_first(rows: Rows) -> list[list[Measurement]]:
    """The rows of each device, ordered by how it fares against the best in the cases it ran."""

    def work(row: Measurement) -> tuple[str, str, str]:
        return row.kernel, variant(row), row.precision

    best = {key: max(rate(row)[0] for row in same) for key, same in grouped(rows, work).items()}

    def standing(own: Rows) -> float:
        return statistics.fmean(math.log(rate(row)[0] / best[work(row)]) for row in own)

    return sorted(grouped(rows, device_of).values(), key=standing, reverse=True)


def _limited(rows: Rows, limit: int) -> tuple[list[list[Measurement]], str]:
    """The rows of at most `limit` devices, the user's among them, and a sentence if any is cut."""
    devices = _fastest_first(rows)
    kept = sorted(sorted(range(len(devices)), key=lambda i: not devices[i][0].own)[:limit])
    note = f" Of {len(devices)} devices, yours and the fastest are drawn; the table has them all."
    return [devices[i] for i in kept], note if len(devices) > limit else ""


class Views:
    """The charts of one report."""

    def __init__(self, rows: Rows, labels: Labels | None = None) -> None:
        self.labels = labels or Labels(rows)
        self._rows = [row for row in rows if _drawable(row)]

    def _point(self, row: Measurement, value: float, *, is_time: bool = False) -> Point:
        """`value`, with the spread of the row's samples carried over to it."""
        ends = [end / row.items_per_second for end in (row.low, row.high) if 1e-30 < end < 1e30]
        values = [value, *(value / end if is_time else value * end for end in ends)]
        return Point(row, value, min(values), max(values), row.case in self.labels.differing)

    def _rate(self, row: Measurement) -> Point:
        return self._point(row, rate(row)[0])

    def _plain(self, kernel: str) -> list[Measurement]:
        """Each device's cases without options, on its fewest ranks: as a rule, one.

        Of a sweep over the amount of work, the largest case stands for all.
        """
        rows = [r for r in self._rows if r.kernel == kernel and (not r.options or count_of(r))]
        sweeps = grouped(rows, lambda r: (device_of(r), r.workload, r.precision, r.ranks))
        rows = [max(sweep, key=count_of) for sweep in sweeps.values()]
        fewest = {key: min(r.ranks for r in own) for key, own in grouped(rows, device_of).items()}
        return [row for row in rows if row.ranks == fewest[device_of(row)]]

    def overview(self) -> list[Chart]:
        """For each kernel, the largest of the workloads that the most devices have run."""

        def merit(rows: Rows) -> tuple[bool, int, float]:
            return any(row.own for row in rows), len(set(map(device_of, rows))), _size(rows)

        chosen: list[Measurement] = []
        for kernel in sorted({row.kernel for row in self._rows} - {CEILING}):
            workloads = grouped(self._plain(kernel), lambda row: row.workload)
            chosen += max(workloads.values(), key=merit, default=[])
        caption = "For each kernel, the largest workload that these machines have in common."
        return self._devices_down("overview", "Throughput by kernel", caption, chosen)

    def kernel(self, kernel: str) -> list[Chart]:
        rows = [row for row in self._rows if row.kernel == kernel]
        swept = [row for row in rows if _message_bytes(row)]
        rows = [row for row in rows if not _message_bytes(row)]
        plain = self._plain(kernel)
        title = "What the machines can reach" if kernel == CEILING else f"{kernel}: throughput"
        return [
            *self._devices_down(f"{kernel}-throughput", title, "Further right is faster.", plain),
            *self._share(kernel, plain),
            *(self._ranks(kernel, rows) if kernel != CEILING else ()),
            *self._variants(kernel, [row for row in rows if not count_of(row)]),
            *self._counts(kernel, [row for row in rows if count_of(row) and row.ranks == 1]),
            *self._exposed(kernel, rows),
            *self._sweep(kernel, swept),
        ]

    def _devices_down(
        self, name: str, title: str, caption: str, rows: Rows, *, share: bool = False
    ) -> list[Chart]:
        """Devices down the side, and a panel for each workload."""
        devices, note = _limited(rows, MAX_DEVICE_ROWS)
        points = [
            replace(
                self._point(row, row.ceiling_fraction or 0) if share else self._rate(row),
                row=self.labels.device(row, resources(row)),
            )
            for device in devices
            for row in device
        ]
        groups = grouped(points, lambda p: (p.source.kernel, p.source.workload, rate(p.source)[1]))
        panels = [
            Panel(f"{kernel}/{workload}", _counts_drawn(group), unit, group)
            if not share
            else Panel(f"{kernel}/{workload}", f"of {group[0].source.ceiling}", SHARE, group)
            for (kernel, workload, unit), group in groups.items()
        ]
        panels.sort(key=lambda p: (p.points[0].source.kernel, _size([q.source for q in p.points])))
        order = list(dict.fromkeys(point.row for point in points))
        if any(map(count_of, rows)):
            note += f" Where the number of {COUNT_OPTION} varies, each device's largest is drawn."
        chart = RowChart(
            name=name, title=title, caption=caption + note, panels=panels, rows=order, bars=share
        )
        return [chart] if panels else []

    def _share(self, kernel: str, plain: Rows) -> list[Chart]:
        return self._devices_down(
            f"{kernel}-share",
            f"{kernel}: share of the ceiling",
            "Each case against the ceiling measured on the same device, in the same precision. "
            "A case that fits in cache can pass a ceiling set by memory. Otherwise a share well "
            "over 100% means that the machine was busy while its ceiling was measured.",
            [row for row in plain if 0 < (row.ceiling_fraction or 0) < 1e30],
            share=True,
        )

    def _cases_down(
        self,
        heading: tuple[str, str, str],
        rows: Rows,
        measure: Callable[[Measurement], tuple[Point, str]],
    ) -> list[Chart]:
        """Cases down the side, and a panel for each device."""

        def label(row: Measurement) -> tuple[str, str]:
            return variant(row), f"{row.ranks} ranks" if row.ranks > 1 else ""

        devices, note = _limited(rows, MAX_DEVICE_PANELS)
        panels = []
        for device in devices:
            for unit, pairs in grouped(map(measure, device), lambda pair: pair[1]).items():
                points = [replace(point, row=label(point.source)) for point, _ in pairs]
                panels.append(Panel(*self.labels.device(device[0]), unit, points))
        cases = [row for device in devices for row in device]
        cases.sort(key=lambda row: (natural(row.workload), row.ranks, natural(variant(row))))
        order = list(dict.fromkeys(map(label, cases)))
        name, title, caption = heading
        chart = RowChart(
            name=name, title=title, caption=caption + note, panels=panels, rows=order, bars=True
        )
        return [chart] if panels else []

    def _variants(self, kernel: str, rows: Rows) -> list[Chart]:
        varied = {(device_of(row), row.workload, row.ranks) for row in rows if row.options}
        caption = (
            "Cases with options, beside the plain case. An option may change the work done. "
            "Each device has its own scale."
        )
        return self._cases_down(
            (f"{kernel}-variants", f"{kernel}: variants", caption),
            [row for row in rows if (device_of(row), row.workload, row.ranks) in varied],
            lambda row: (self._rate(row), rate(row)[1]),
        )

    def _exposed(self, kernel: str, rows: Rows) -> list[Chart]:
        def measure(row: Measurement) -> tuple[Point, str]:
            seconds = row.extras["exposed_seconds"]
            return replace(self._rate(row), value=seconds, low=seconds, high=seconds), "s"

        caption = "The time that communication adds to an iteration. Noise can make it negative."
        return self._cases_down(
            (f"{kernel}-exposed", f"{kernel}: exposed communication", caption),
            [row for row in rows if abs(row.extras.get("exposed_seconds", math.nan)) < 1e30],
            measure,
        )

    def _ranks(self, kernel: str, rows: Rows) -> list[Chart]:
        lines = [line for own in grouped(rows, device_of).values() for line in _rank_lines(own)]
        devices, note = _limited([row for _, line in lines for row in line], MAX_DEVICE_PANELS)
        by_device = grouped(lines, lambda line: device_of(line[1][0]))
        panels = []
        for device in devices:
            own = by_device[device_of(device[0])]
            # Other options would bury the plain lines, and have the figure of variants.
            own = [
                line for line in own if set(line[1][-1].options) <= {"scaling", COUNT_OPTION}
            ] or own
            for shared, same in grouped(own, lambda line: line[1][-1].shares_gpu).items():
                points = [
                    replace(self._point(row, row.seconds, is_time=True), line=name, x=row.ranks)
                    for name, line in same
                    for row in line
                ]
                ticks = {point.x: _rank_tick(point.source) for point in points}
                detail = "ranks share a GPU: not multi-GPU scaling" if shared else ""
                names = self.labels.device(device[0], detail)
                panels += _split(Panel(*names, "s", points, sorted(ticks.items())))
        chart = LineChart(
            name=f"{kernel}-ranks",
            title=f"{kernel}: time of an iteration against ranks",
            caption="Weak scaling keeps the work of each rank, and strong scaling the total. "
            "The time falls only where more ranks bring more hardware." + note,
            panels=panels,
            x_label="ranks",
        )
        return [chart] if panels else []

    def _sweep(self, kernel: str, rows: Rows) -> list[Chart]:
        devices, note = _limited(rows, MAX_DEVICE_PANELS)
        panels = []
        for device in devices:
            for (where, unit), same in grouped(
                device, lambda r: (resources(r), rate(r)[1])
            ).items():
                points = [
                    replace(
                        self._rate(r), line=variant(r, without=SIZE_OPTION), x=_message_bytes(r)
                    )
                    for r in same
                ]
                ticks = _byte_ticks([point.x for point in points])
                panels += _split(Panel(*self.labels.device(same[0], where), unit, points, ticks))
        chart = LineChart(
            name=f"{kernel}-sizes",
            title="Bandwidth against message size",
            caption="Latency sets the slope on the left, and bandwidth the level on the right."
            + note,
            panels=panels,
            x_label="message size",
        )
        return [chart] if panels else []

    def _counts(self, kernel: str, rows: Rows) -> list[Chart]:
        """For each machine, the workload that it ran in the most sizes."""

        def sizes(own: Rows) -> list[int]:
            return sorted(set(map(count_of, own)))

        devices, note = _limited(rows, 2 * MAX_DEVICE_PANELS)
        panels = []
        for machine in grouped(itertools.chain(*devices), lambda row: row.machine).values():
            own = max(grouped(machine, lambda r: r.workload).values(), key=lambda r: len(sizes(r)))
            if len(sizes(own)) < 3:
                continue
            points = [
                replace(self._point(r, r.seconds, is_time=True), line=r.device, x=count_of(r))
                for r in own
            ]
            findings = [
                f"{finding} in {precision.upper()}"
                for precision, same in sorted(grouped(own, lambda row: row.precision).items())
                if (finding := _overtaking(same))
            ]
            subtitle = f"The GPU overtakes the CPU {' and '.join(findings)}" if findings else ""
            ticks = [(float(size), si(size)) for size in sizes(own)]
            panels += _split(
                Panel(f"{own[0].workload} on {own[0].machine}", subtitle, "s", points, ticks)
            )
        chart = LineChart(
            name=f"{kernel}-counts",
            title=f"{kernel}: time against the number of {COUNT_OPTION}",
            caption="A GPU takes as long for a few as for thousands. Where it overtakes the CPU is "
            "interpolated between the sizes that were run." + note,
            panels=panels,
            x_label=f"starting {COUNT_OPTION}",
        )
        return [chart] if panels else []


def _rank_lines(rows: Rows) -> list[tuple[str, list[Measurement]]]:
    """One device's named series over ranks. Ranks that share a GPU form a series apart."""
    alone = {(variant(row), row.precision): row for row in rows if row.ranks == 1}
    options_alone = {key for row in alone.values() for key in row.options}
    several = sorted((row for row in rows if row.ranks > 1), key=lambda row: row.ranks)
    lines = []
    for line in grouped(several, lambda r: (variant(r), r.precision, r.shares_gpu)).values():
        first = line[0]
        # An option that one rank never has, such as a transport, leaves the one-rank case as it is.
        kept = {key: value for key, value in first.options.items() if key in options_alone}
        start = alone.get((variant(replace(first, options=kept)), first.precision))
        if start or len(line) > 1:
            scaling = f" ({first.scaling})" if first.scaling else ""
            name = variant(first, without="scaling" if scaling else "") + scaling
            lines.append((name, [start, *line] if start else line))
    return lines


def _rank_tick(row: Measurement) -> str:
    hardware = count(row.gpus, "GPU") if row.gpus else f"× {row.threads} thr."
    return f"{row.ranks}\n{hardware}"


def _byte_ticks(sizes: Sequence[float]) -> list[tuple[float, str]]:
    first, last = math.floor(math.log2(min(sizes))), math.ceil(math.log2(max(sizes)))
    step = next(step for step in (1, 2, 5, 10, 20) if last - first <= 5 * step)
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    powers = [power for power in range(first, last + 1) if power % step == 0]
    return [(2.0**power, f"{2 ** (power % 10)} {units[power // 10]}") for power in powers]


def _split(panel: Panel) -> list[Panel]:
    """As many copies of the panel as its lines need to be told apart."""
    names = sorted({point.line for point in panel.points}, key=natural)
    chunks = [names[start : start + MAX_LINES] for start in range(0, len(names), MAX_LINES)]
    return [replace(panel, points=[p for p in panel.points if p.line in c]) for c in chunks]
