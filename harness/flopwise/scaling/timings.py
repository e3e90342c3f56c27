"""How the timings of a sweep belong together, with their links and their ceilings."""

from collections.abc import Iterable

from flopwise.hardware.links import Fabric, Link
from flopwise.results.comparable import SPREADING_OPTIONS, comparable
from flopwise.results.fields import SAME_NODE, STEP_FS, TRANSPORT
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import LINK_BYTES, LINK_WORKLOAD, CaseName
from flopwise.results.summaries import FileSummary


def timings_of(summaries: Iterable[FileSummary]) -> list[Measurement]:
    """Oldest file first."""
    return [
        row
        for one in sorted(summaries, key=lambda one: one.date)
        for row in (*one.supporting, *one.measurements)
        if row.threads > 0 and row.backend != "hybrid" and not row.is_task_graph
    ]


def family_of(row: Measurement) -> tuple[str, ...]:
    """What the rows of one curve have in common with the row that it starts from."""
    options = (f"{k}:{v}" for k, v in row.options.items() if k not in ("times", *SPREADING_OPTIONS))
    return row.machine, row.kernel, row.workload, row.precision, row.backend, *options


def curve_name(row: Measurement) -> str:
    """The case's, without what changes along a curve or stands in its title."""
    options = (f"{k}:{v}" for k, v in row.options.items() if k not in ("times", "scaling"))
    return "/".join([row.kernel, row.workload, row.precision, *options])


def sizes_of(one: Measurement, timings: Rows) -> list[Measurement]:
    """The one-rank rows of its workload at other sizes, on the same resources."""
    return [
        other
        for other in timings
        if family_of(other)[:5] == family_of(one)[:5]
        and other[STEP_FS] == one[STEP_FS]
        and (other.ranks, other.shares, comparable(other, one)) == (1, "1", True)
        and (one.backend != "cpu" or other.threads == one.threads)
    ]


def ceiling_beside(row: Measurement, timings: Rows, ceiling: str) -> Measurement | None:
    """That ceiling on the same ranks, in the same run."""
    name = CaseName.parse(row.case).of(ceiling)
    return next((t for t in timings if t.file == row.file and t.case == name), None)


def measured_fabric(row: Measurement, timings: Rows) -> Fabric | None:
    """The links between its ranks, from the ping-pongs of the same run if it has them."""
    pings = [
        other
        for other in sorted(timings, key=lambda other: other.file == row.file)
        if (other.workload, other.machine) == (LINK_WORKLOAD, row.machine)
        and (other.backend, other.crowding) == (row.backend, row.crowding)
        # A kernel that sends nothing opens no transport.
        and row[TRANSPORT] in (other[TRANSPORT], "")
    ]
    within, between = (_link([p for p in pings if p[SAME_NODE] == near]) for near in (True, False))
    per_node = -(-row.ranks // row.nodes)
    if row.nodes == 1:
        return Fabric(within) if within else None
    if between and (within or per_node == 1):
        return Fabric(within or between, between, per_node)
    return None


def _link(pings: Rows) -> Link | None:
    one_way = {ping.options.get("bytes"): ping.seconds / 2 for ping in pings}
    short, long = (one_way.get(str(size)) for size in LINK_BYTES)
    if short is None or long is None:
        return None
    # Noise can make the long message seem no slower than the short one.
    return Link(short, LINK_BYTES[1] / max(long - short, long / 10), measured=True)
