"""Sections for those who write the kernels, more than for those who buy the cards."""

from flopwise.base.groups import grouped
from flopwise.base.words import listed, one_line
from flopwise.models.depths import plain_of
from flopwise.models.kernels.halo import DEPTH_OPTION, depth_of
from flopwise.report import physics, starpu
from flopwise.report.survey import ReportData, Section
from flopwise.results.selection import drawable

_MOST_DEPTH_REMARKS = 4


def task_runtime(data: ReportData) -> Section:
    return Section(
        anchor="starpu",
        label="StarPU",
        question="Would a task runtime be faster?",
        charts=starpu.charts(data.rows, data.labels),
    )


def _gains_of_depth(data: ReportData) -> list[str]:
    """Beyond the cache, on one rank. CPUs are named only where no GPU has such rows."""
    deep = [row for row in data.rows if list(row.options) == [DEPTH_OPTION] and row.ranks == 1]
    beside = grouped(data.rows, lambda row: (row.machine, row.kernel))
    pairs = [(row, plain_of(row, beside[row.machine, row.kernel])) for row in deep if drawable(row)]
    pairs = [(row, plain) for row, plain in pairs if plain is not row and not plain.fits_in_cache]
    pairs = [pair for pair in pairs if pair[0].backend == "gpu"] or pairs
    largest = max((row.extent for row, _ in pairs), default=0)
    pairs = sorted((p for p in pairs if p[0].extent == largest), key=lambda p: not p[0].own)
    remarks = []
    for name, on_device in grouped(pairs, lambda pair: data.name(pair[0])).items():
        by_precision = grouped(on_device, lambda pair: pair[0].precision).values()
        gains = [
            f"{plain.seconds / row.seconds:.1f} times as fast in "
            f"{one_line(row.precision.upper(), 8)} (depth {depth_of(row)})"
            for row, plain in (min(same, key=lambda p: p[0].seconds) for same in by_precision)
        ]
        remarks.append(f"With several steps in each pass, the halo on {name} is {listed(gains)}.")
    return remarks[:_MOST_DEPTH_REMARKS]


def section(data: ReportData) -> Section:
    tracked = [row for row in data.rows if not row.is_task_graph]
    return Section(
        anchor="details",
        label="Variants",
        question="Variants and physics",
        remarks=_gains_of_depth(data),
        folded=[*data.views("variants"), *physics.charts(tracked, data.labels)],
    )
