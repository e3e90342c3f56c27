"""Timing a case in several processes, whose times differ by more than repetitions in one do.

The launches go in rounds over the whole suite. A case's samples are then spread over the run, and
show how the machine's speed wanders too.
"""

import itertools
from collections.abc import Mapping, Sequence

from flopwise.results.derive import set_figure
from flopwise.results.file import Row, is_sample
from flopwise.running.plan import Case
from flopwise.strict_json import is_number

DEFAULT_LAUNCHES = 3
_STATISTICS = {"mean": "time", "median": "time", "stddev": "time", "cv": "percentage"}
_NO_STATISTIC = ("launch", "repetition_index", "iterations", "check_error", "check_limit")
_PLACEMENT = ("threads", "gpus", "nodes")


def count(rows: Sequence[Row]) -> int:
    return len({str(row.get("launch")) for row in rows if is_sample(row)})


def affordable(cases: Sequence[Case], seconds: Mapping[str, float], left: float) -> list[Case]:
    """As many as fit in the time `left`, by the `seconds` that each took last, in their order."""
    cheapest = sorted(
        (case.name for case in cases if case.name in seconds), key=seconds.__getitem__
    )
    totals = itertools.accumulate(seconds[name] for name in cheapest)
    fitting = {name for name, total in zip(cheapest, totals, strict=True) if total <= left}
    return [case for case in cases if case.name in fitting]


def merged(earlier: Sequence[Row], latest: Sequence[Row]) -> list[Row]:
    """One case's rows after a further launch. One that fails replaces the others."""
    before, added = list(filter(is_sample, earlier)), list(filter(is_sample, latest))
    if before and all(row.get("skipped") for row in latest):
        return list(earlier)
    alike = before and added and all(before[0].get(f) == added[0].get(f) for f in _PLACEMENT)
    for row in latest:
        row["launch"] = count(before) if alike else 0
    if not alike:
        return list(latest)

    samples = before + added
    for index, row in enumerate(samples):
        row.update(repetitions=len(samples), repetition_index=index)
    # The spread of a limit means nothing, so aggregates carry the check that came closest to it.
    closest = max(samples, key=lambda row: row["check_error"] / (row["check_limit"] or 1))
    shared = {f: value for f, value in closest.items() if f not in ("launch", "repetition_index")}
    aggregates = [
        shared
        | {"name": f"{closest['name']}_{name}", "run_type": "aggregate", "iterations": len(samples)}
        | {"aggregate_name": name, "aggregate_unit": unit}
        for name, unit in _STATISTICS.items()
    ]
    rows = samples + aggregates
    for field, value in closest.items():
        varies = any(row.get(field) != value for row in samples) or field.endswith("_time")
        if varies and is_number(value) and field not in _NO_STATISTIC and "index" not in field:
            _summarize(rows, field)
    return rows


def _summarize(rows: Sequence[Row], field: str) -> None:
    set_figure(rows, field, lambda row: row[field] if is_number(row.get(field)) else None)
