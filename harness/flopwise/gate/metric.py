"""Whether a case is judged by wall time or by CPU time.

Other programs stretch a case's wall time, and hardly its CPU time. But CPU time is blind to what a
case waits for, such as a GPU, a disk or another thread. So without --metric it serves only where
the wall time is plainly disturbed, and the disturbance explains all of the difference.
"""

import itertools
import re
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from flopwise.base.words import count
from flopwise.gate.runs import LOAD_PER_CPU, GateRun, log_seconds
from flopwise.results.file import Row
from flopwise.results.samples import Samples, seconds_in

REAL, CPU = "real", "cpu"
# Its author asked for another clock, or it is threaded, or it has a GPU in its name.
_NEEDS_WALL_TIME = re.compile(
    r"/(manual_time|real_time|process_time)\b|/threads:(?!1\b)|(?i:gpu|cuda|opencl|sycl|vulkan)"
)
_LEAST_STRETCH, _LEAST_SCATTER_RATIO = 1.15, 2.0
_MOST_STRETCH_OVER_OTHERS, _MOST_STRETCH_OVER_LOAD = 1.15, 1.25
_MOST_GROWTH_OF_STRETCH = 1.1


def _swapped(row: Row) -> Row:
    return {**row, "real_time": row.get("cpu_time")}


def cpu_seconds_in(row: Row) -> float | None:
    return seconds_in(_swapped(row))


def in_cpu_time(samples: Samples) -> Samples:
    """The same, with each row's CPU time in the place of its wall time."""
    launches = {
        launch: timed
        for launch, rows in samples.launches.items()
        if (timed := list(filter(seconds_in, map(_swapped, rows))))
    }
    absence = samples.absence or "it has no CPU time" * bool(samples.launches and not launches)
    aggregates = {name: _swapped(row) for name, row in samples.aggregates.items()}
    return replace(samples, launches=launches, aggregates=aggregates, absence=absence)


def stretch(rows: Sequence[Row]) -> float:
    """The usual wall time over CPU time. 0 if a row lacks the CPU time."""
    times = [(seconds_in(row), cpu_seconds_in(row)) for row in rows]
    ratios = [wall / cpu for wall, cpu in times if wall and cpu]
    return statistics.median(ratios) if ratios and len(ratios) == len(rows) else 0.0


def may_use_cpu_time(name: str, rows: Sequence[Row]) -> bool:
    """Whether it has one thread, no GPU and no clock of its own."""
    return not _NEEDS_WALL_TIME.search(name) and not any(
        row.get("on_gpu") or "check_limit" in row or row.get("threads", 1) != 1 for row in rows
    )


def is_stretched(sides: Sequence[Samples]) -> bool:
    """Whether the wall time is plainly longer than the CPU time."""
    stretches = [stretch(side.rows) for side in sides]
    return all(stretches) and max(stretches) >= _LEAST_STRETCH


def _has_rough_wall_time(sides: Sequence[Samples]) -> bool:
    if not is_stretched(sides):
        return False
    return _scatter(sides) > _LEAST_SCATTER_RATIO * _scatter(list(map(in_cpu_time, sides)))


def _scatter(sides: Sequence[Samples]) -> float:
    """The usual change from one row to the next, which a step or a drift leaves alone."""
    pairs = (pair for side in sides for pair in itertools.pairwise(map(log_seconds, side.rows)))
    return statistics.median([abs(b - a) for a, b in pairs] or [0.0])


def _only_queued(
    name: str, runs: Sequence[GateRun], stretches: Sequence[Mapping[str, float]]
) -> bool:
    """Whether the machine's load explains the case's stretch, as the other cases show it."""
    unexplained = []
    for run, of_cases in zip(runs, stretches, strict=True):
        others = [value for other, value in of_cases.items() if other != name and value]
        load = statistics.median(row[LOAD_PER_CPU] for row in run.cases[name].rows)
        if not others or of_cases[name] > min(
            _MOST_STRETCH_OVER_LOAD * (1 + load),
            _MOST_STRETCH_OVER_OTHERS * statistics.median(others),
        ):
            return False
        unexplained.append(statistics.median([of_cases[name], *others]) / max(1, load))
    # Cases that all wait for longer would vouch for each other.
    return unexplained[-1] <= _MOST_GROWTH_OF_STRETCH * unexplained[0]


def by_cpu_time(runs: Sequence[GateRun], metric: str | None) -> tuple[set[str], set[str]]:
    """The cases to judge by CPU time, and the disturbed ones that may wait, and so cannot pass."""
    names = {name for run in runs for name in run.cases}
    if metric:
        return names if metric == CPU else set(), set()
    shared = (name for name in names if all(name in run.cases for run in runs))
    disturbed = {
        name
        for name in shared
        if all(may_use_cpu_time(name, run.cases[name].rows) for run in runs)
        and _has_rough_wall_time([run.cases[name] for run in runs])
    }
    if not disturbed:
        return set(), set()
    stretches = [{name: stretch(case.rows) for name, case in run.cases.items()} for run in runs]
    queued = {name for name in disturbed if _only_queued(name, runs, stretches)}
    return queued, disturbed - queued


def with_cpu_time(run: GateRun, names: Collection[str]) -> GateRun:
    cases = {name: in_cpu_time(case) if name in names else case for name, case in run.cases.items()}
    return replace(run, cases=cases)


def note_on(names: Collection[str]) -> list[str]:
    """For cases that were judged by CPU time unasked."""
    first, *others = sorted(names) or [""]
    which = first + f" and {count(len(others), 'other case')}" * bool(others)
    return [
        f"Other programs disturbed the wall time, so CPU time is used for {which}. "
        "--metric real uses wall time."
    ] * bool(names)
