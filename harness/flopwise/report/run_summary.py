"""What a run found, in a line for each kernel and one for molecular dynamics."""

from collections.abc import Mapping

from flopwise.base.units import fraction
from flopwise.base.words import count, listed, one_line
from flopwise.models.kernels import model_of
from flopwise.report.survey import work_name
from flopwise.results.comparable import comparable
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.selection import (
    counts_in,
    dynamics,
    fastest_first,
    headline,
    plain,
    rate_text,
)


def summary_of(rows: Rows, twins: Mapping[str, Measurement]) -> list[str]:
    """`twins` are the reference card's measurements, by the cases of `rows`."""
    usual = [(row.kernel, model_of(row).usual_workload) for row in rows]
    groups = (same for pick in (plain, dynamics) for same in headline(pick(rows), usual).values())
    return [one_line(_line(same, twins)) for same in groups]


def _line(rows: Rows, twins: Mapping[str, Measurement]) -> str:
    fastest, *others = fastest_first(rows)
    fastest.sort(key=lambda row: row.precision)
    first = fastest[0]
    speeds = (f"{rate_text(row)} in {row.precision.upper()}" for row in fastest)
    ratios = [_against(fastest, [twins[r.case] for r in fastest if r.case in twins], "bundled")]
    ratios += [_against(fastest, other, "host's") for other in others if other[0].backend == "cpu"]
    line = f"{work_name(fastest)}, {count(first.ranks, 'rank')}: the {first.device} does "
    compared = f" That is {', and '.join(filter(None, ratios))}." * any(ratios)
    return f"{line}{listed(speeds)}.{compared}"


def _against(rows: Rows, others: Rows, adjective: str) -> str:
    ratios = [
        row.items_per_second / other.items_per_second
        for row in rows
        for other in others
        if row.precision == other.precision and comparable(row, other)
    ]
    if not ratios:
        return ""
    times = "of" if max(ratios) < 0.995 else "times"
    size = counts_in(others) if counts_in(others) != counts_in(rows) else ""
    device = others[0].device + f" with {size}" * bool(size)
    figures = listed(dict.fromkeys(map(fraction, ratios)))
    return f"{figures} {times} the speed of the {adjective} {device}"
