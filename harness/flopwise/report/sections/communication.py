"""What it costs to use several ranks, and which transport costs least."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from flopwise.base.groups import grouped
from flopwise.base.units import in_bytes, si
from flopwise.report.points import Point, PointPanel, point_of, rate_of, unless_noise
from flopwise.report.survey import ReportData, Section
from flopwise.results.fields import BASELINE_FRACTION
from flopwise.results.labels import device_of, resources
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import CEILING_KERNEL
from flopwise.results.selection import drawable, limited, message_bytes, rate, usable
from flopwise_plots.charts import Chart, RowChart

_TRANSPORT = "transport"
_MOST_DEVICES = 10


def section(data: ReportData) -> Section:
    shared = any(row.shares_gpu for row in data.rows)
    remark = (
        "Ranks that share a GPU are not multi-GPU scaling. Only `staged` crosses a link, the "
        "card's PCIe, and the others show their cost in software. Without MPS the ranks also wait "
        "for turns on the card, which lengthens every message."
    )
    return Section(
        anchor="communication",
        label="Transports",
        question="What does communication cost?",
        remarks=[remark] * shared,
        charts=_transports(data),
        folded=[*data.views("sizes"), *data.views("exposed"), *data.views("ranks")],
    )


def _is_message(row: Measurement) -> bool:
    """One between the first two ranks, which stand for all."""
    between_ranks = row.kernel == CEILING_KERNEL and row.options.get("pair") == "0-1"
    return between_ranks and message_bytes(row) > 0 and rate(row)[1] == "B/s"


def _is_exchange(row: Measurement) -> bool:
    """A kernel's plain case over a named transport."""
    only_that = list(row.options) == [_TRANSPORT]
    return only_that and usable(row[BASELINE_FRACTION]) and row.kernel != CEILING_KERNEL


def _transports(data: ReportData) -> list[Chart]:
    several = [row for row in data.rows if row.ranks > 1]
    rows = [row for row in several if (_is_message(row) or _is_exchange(row)) and drawable(row)]
    devices, note = limited(rows, _MOST_DEVICES)
    devices.sort(key=lambda device: device[0].backend == "cpu")
    rows = [row for device in devices for row in sorted(device, key=_transport)]

    def placed(point: Point) -> Point:
        row = point.source
        name, detail = data.labels.device(row, resources(row))
        return replace(point, row=(f"{name}: {_transport(row)}", detail))

    panels = [
        *_messages(data, list(filter(_is_message, rows))),
        *_exchanges(data, list(filter(_is_exchange, rows))),
    ]
    panels = [replace(panel, points=list(map(placed, panel.points))) for panel in panels]
    drawn = {(device_of(p.source), p.source.case): p.row for panel in panels for p in panel.points}
    order = [drawn[key] for row in rows if (key := (device_of(row), row.case)) in drawn]
    chart = RowChart(
        name="transports",
        title="Transports between ranks",
        caption="A message's time includes the kernel that packs it. A kernel's speed is set "
        "against the same ranks with no exchange." + note,
        panels=panels,
        rows=list(dict.fromkeys(order)),
        keyed=False,
    )
    return [chart] if panels else []


def _transport(row: Measurement) -> str:
    return row.options.get(_TRANSPORT, "MPI" if row.backend == "cpu" else "auto")


def _messages(data: ReportData, rows: Rows) -> Sequence[PointPanel]:
    """At the smallest and the largest of the sizes that most have run."""
    if not rows:
        return []
    runs = Counter(map(message_bytes, rows))
    sizes = sorted(size for size, number in runs.items() if number == max(runs.values()))
    small, large = ([r for r in rows if message_bytes(r) == size] for size in (sizes[0], sizes[-1]))
    times = [point_of(r, 1 / r.items_per_second, data.labels, is_time=True) for r in small]
    rates = [rate_of(row, data.labels) for row in large]
    return [
        PointPanel(
            "Latency", in_bytes(sizes[0]), "seconds one way", times, show=lambda s: si(s, "s")
        ),
        PointPanel("Bandwidth", in_bytes(sizes[-1]), "B/s", rates),
    ]


def _exchanges(data: ReportData, rows: Rows) -> Sequence[PointPanel]:
    """In one precision, since the panels beside them have none."""
    panels = []
    for (kernel, workload), same in grouped(rows, lambda row: (row.kernel, row.workload)).items():
        precision = min(row.precision for row in same)
        points = [
            unless_noise(point_of(row, row[BASELINE_FRACTION], data.labels), 1)
            for row in same
            if row.precision == precision
        ]
        unit = "share of the speed with no exchange"
        panels.append(PointPanel(f"{kernel}/{workload}", precision.upper(), unit, points))
    return panels
