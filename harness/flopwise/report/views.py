"""The figures that any kernel gets, whatever it computes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from flopwise.base.groups import grouped
from flopwise.base.units import in_bytes, si
from flopwise.base.words import count, natural
from flopwise.report.crossovers import crossover_of
from flopwise.report.points import Point, PointPanel, devices_down, point_of, rate_of, unless_noise
from flopwise.results.fields import EXPOSED_SECONDS
from flopwise.results.labels import Labels, device_of, resources, variant
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import CEILING_KERNEL
from flopwise.results.selection import (
    MESSAGE_OPTION,
    count_of,
    counted,
    drawable,
    limited,
    message_bytes,
    plain,
    rate,
    usable,
)
from flopwise_plots.charts import MAX_LINES, SHARE, Chart, LineChart, RowChart

MAX_DEVICE_PANELS = 6


def throughput(name: str, title: str, caption: str, rows: Rows, labels: Labels) -> list[Chart]:
    """Devices down the side, and a panel for each workload."""
    points = [rate_of(row, labels) for row in rows]
    panels, order, note = devices_down(points, labels, lambda row: rate(row)[1])
    if any(" to " in panel.subtitle for panel in panels):
        note += f" Where the number of {counted(rows)} varies, each device's largest is drawn."
    chart = RowChart(name=name, title=title, caption=caption + note, panels=panels, rows=order)
    return [chart] if panels else []


def overview(rows: Rows, labels: Labels) -> list[Chart]:
    caption = "For each kernel, a workload that these machines have in common."
    return throughput("overview", "Throughput by kernel", caption, rows, labels)


class Views:
    """The charts of each kernel."""

    def __init__(self, rows: Rows, labels: Labels) -> None:
        self.labels = labels
        self._rows = grouped(filter(drawable, rows), lambda row: row.kernel)
        self.plain = plain(rows)

    def _rate(self, row: Measurement) -> Point:
        return rate_of(row, self.labels)

    def _time(self, row: Measurement) -> Point:
        return point_of(row, row.seconds, self.labels, is_time=True)

    def by_topic(self, kernel: str) -> dict[str, list[Chart]]:
        rows = [row for row in self._rows.get(kernel, ()) if not message_bytes(row)]
        swept = [row for row in self._rows.get(kernel, ()) if message_bytes(row)]
        bare = [row for row in self.plain if row.kernel == kernel]
        title = (
            "What the machines can reach" if kernel == CEILING_KERNEL else f"{kernel}: throughput"
        )
        caption = "Further right is faster."
        return {
            "throughput": throughput(f"{kernel}-throughput", title, caption, bare, self.labels),
            "share": self._share(kernel, bare),
            "ranks": self._ranks(kernel, rows) if kernel != CEILING_KERNEL else [],
            "variants": self._variants(
                kernel, [r for r in rows if not (count_of(r) or r.ns_per_day)]
            ),
            "counts": self._counts(kernel, [r for r in rows if count_of(r) and r.ranks == 1]),
            "exposed": self._exposed(kernel, rows),
            "sizes": self._sweep(kernel, swept),
        }

    def _share(self, kernel: str, rows: Rows) -> list[Chart]:
        points = [
            point_of(row, row.ceiling_fraction or 0, self.labels)
            for row in rows
            if usable(row.ceiling_fraction)
        ]
        panels, order, note = devices_down(points, self.labels, lambda _: SHARE)
        chart = RowChart(
            name=f"{kernel}-share",
            title=f"{kernel}: share of the ceiling",
            caption="Each case against the ceiling measured on the same device, in the same "
            "precision. Up to 105% is within the ceiling's own noise. A case that fits in cache "
            "has no share of the memory's ceiling, nor has one that beat it by more." + note,
            panels=[
                replace(p, subtitle=", ".join(filter(None, [_of_ceiling(p), p.subtitle])))
                for p in panels
            ],
            rows=order,
            bars=True,
        )
        return [chart] if panels else []

    def _cases_down(
        self,
        heading: tuple[str, str, str],
        rows: Rows,
        measure: Callable[[Measurement], tuple[Point, str]],
    ) -> list[Chart]:
        """Cases down the side, and a panel for each device."""

        def label(row: Measurement) -> tuple[str, str]:
            return variant(row), f"{row.ranks} ranks" if row.ranks > 1 else ""

        devices, note = limited(rows, MAX_DEVICE_PANELS)
        panels = []
        for device in devices:
            for unit, pairs in grouped(map(measure, device), lambda pair: pair[1]).items():
                points = [replace(point, row=label(point.source)) for point, _ in pairs]
                panels.append(PointPanel(*self.labels.device(device[0]), unit, points))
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
            seconds = row[EXPOSED_SECONDS]
            whole = self._time(row)
            low, high = (seconds + end - whole.value for end in (whole.low, whole.high))
            point = replace(whole, value=seconds, low=min(low, seconds), high=max(high, seconds))
            return unless_noise(point, 0), "s"

        caption = "The time that communication adds to an iteration."
        return self._cases_down(
            (f"{kernel}-exposed", f"{kernel}: exposed communication", caption),
            [row for row in rows if EXPOSED_SECONDS in row],
            measure,
        )

    def _ranks(self, kernel: str, rows: Rows) -> list[Chart]:
        by_device = grouped(rows, device_of)
        devices, note = limited([row for row in rows if row.ranks > 1], MAX_DEVICE_PANELS)
        panels = []
        for device in devices:
            own = _rank_lines(by_device[device_of(device[0])])
            # Other options would bury the plain lines, and have the figure of variants.
            own = [line for line in own if set(line[1][-1].other_options) <= {"scaling"}] or own
            for shared, same in grouped(own, lambda line: line[1][-1].shares_gpu).items():
                points = [
                    replace(self._time(row), line=name, x=row.ranks)
                    for name, line in same
                    for row in line
                ]
                ticks = {point.x: _rank_tick(point.source) for point in points}
                detail = "ranks share a GPU: not multi-GPU scaling" if shared else ""
                names = self.labels.device(device[0], detail)
                panels += _split(PointPanel(*names, "s", points, sorted(ticks.items())))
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
        devices, note = limited(rows, MAX_DEVICE_PANELS)
        panels = []
        for device in devices:
            for (where, unit), same in grouped(
                device, lambda r: (resources(r), rate(r)[1])
            ).items():
                points = [
                    replace(
                        self._rate(r), line=variant(r, without=MESSAGE_OPTION), x=message_bytes(r)
                    )
                    for r in same
                ]
                ticks = _byte_ticks([point.x for point in points])
                panels += _split(
                    PointPanel(*self.labels.device(same[0], where), unit, points, ticks)
                )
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

        machines = grouped(rows, lambda row: row.machine)
        # A machine goes by its GPU, where it has one.
        with_gpu = {row.machine for row in rows if row.backend != "cpu"}
        leaders = [row for row in rows if row.backend != "cpu" or row.machine not in with_gpu]
        devices, note = limited(leaders, MAX_DEVICE_PANELS)
        panels = []
        for name in dict.fromkeys(device[0].machine for device in devices):
            machine = machines[name]
            own = max(grouped(machine, lambda r: r.workload).values(), key=lambda r: len(sizes(r)))
            if len(sizes(own)) < 3:
                continue
            points = [replace(self._time(r), line=r.backend.upper(), x=count_of(r)) for r in own]
            findings = [
                f"{found.words()} in {precision.upper()}"
                for precision, same in sorted(grouped(own, lambda row: row.precision).items())
                if (found := crossover_of(same, self.labels))
            ]
            subtitle = f"Crossover {', '.join(findings)}" if findings else ""
            ticks = [(float(size), si(size)) for size in sizes(own)]
            panels += _split(
                PointPanel(f"{own[0].workload} on {own[0].machine}", subtitle, "s", points, ticks)
            )
        chart = LineChart(
            name=f"{kernel}-counts",
            title=f"{kernel}: time against the number of {counted(rows)}",
            caption="A GPU takes as long for a few as for thousands. Where it overtakes the CPU is "
            "interpolated between the sizes that were run." + note,
            panels=panels,
            x_label=next((row.size.unit for row in rows if row.size), ""),
        )
        return [chart] if panels else []


def _of_ceiling(panel: PointPanel) -> str:
    return f"of {panel.points[0].source.ceiling}"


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
    powers = [power for power in range(first, last + 1) if power % step == 0]
    return [(2.0**power, in_bytes(2**power)) for power in powers]


def _split(panel: PointPanel) -> list[PointPanel]:
    """As many copies of the panel as its lines need to be told apart."""
    names = sorted({point.line for point in panel.points}, key=natural)
    chunks = [names[start : start + MAX_LINES] for start in range(0, len(names), MAX_LINES)]
    return [replace(panel, points=[p for p in panel.points if p.line in c]) for c in chunks]
