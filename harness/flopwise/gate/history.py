"""Each case's time over a series of runs, with its steps and its drift."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from flopwise.base import locations
from flopwise.base.errors import InputError
from flopwise.base.files import json_files
from flopwise.base.groups import collected, grouped
from flopwise.base.programs import output_of
from flopwise.base.words import count, natural
from flopwise.gate import causes
from flopwise.gate.metric import CPU, REAL, by_cpu_time, note_on, with_cpu_time
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun, level, read_file
from flopwise.gate.trends import LEAST_RUNS, is_spike, least_visible_step, stretches
from flopwise.results.comparable import is_redefined
from flopwise.results.samples import Samples
from flopwise_plots.series import HistoryPoint, Series, Shift

_MOST_RUNS = 5000


def read_runs(paths: Sequence[Path]) -> list[GateRun]:
    """Oldest first: by commit where git knows them all, else by date, else as given."""
    files = {
        file.resolve(): file
        for path in paths
        for file in sorted(json_files(path), key=lambda file: natural(file.name))
    }
    if len(files) > _MOST_RUNS:
        raise InputError(f"{len(files)} files are more than the limit of {_MOST_RUNS}")
    runs = [read_file(file) for file in files.values()]
    if all(map(_date, runs)):
        runs.sort(key=_date)
    places = _places_in_git({_commit(run) for run in runs})
    if all(_commit(run) in places for run in runs):
        runs.sort(key=lambda run: places[_commit(run)])
    elif len(runs) > 1 and any(run.context.get("date") for run in runs):
        for run in runs:
            if not _date(run):
                date = run.context.get("date")
                fault = f"its date is {date!r}" if date else "it has no date, and others have"
                raise InputError(
                    f"cannot put {run.label} in order: {fault}. Write its context.date as "
                    "2026-03-01T10:00:00, or leave the file out."
                )
    return runs


def _date(run: GateRun) -> float:
    text = str(run.context.get("date")).strip()
    with contextlib.suppress(ValueError):
        date = datetime.fromisoformat(text.replace("/", "-"))
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    # Older versions on Windows write strftime's "%x %X", which in the C locale is this.
    with contextlib.suppress(ValueError):
        return datetime.strptime(text, "%m/%d/%y %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return 0.0


def _commit(run: GateRun) -> str:
    """Other projects can record theirs with --benchmark_context=commit=HASH."""
    return str(run.about.get("commit") or run.context.get("commit") or "").removesuffix("-dirty")


def _places_in_git(commits: set[str]) -> dict[str, int]:
    if not all(re.fullmatch("[0-9a-f]{40}", commit) for commit in commits):
        return {}
    for folder in (locations.checkout(), Path()):
        command = ["git", "rev-list", "--date-order", "--reverse", "--stdin"]
        if order := output_of(command, "\n".join(commits), cwd=folder):
            return {commit: place for place, commit in enumerate(order.split())}
    return {}


def _label(run: GateRun) -> str:
    commit = _commit(run)
    return commit[:8] if re.fullmatch("[0-9a-f]+", commit) else commit or Path(run.label).stem


def all_series(runs: Sequence[GateRun], policy: Policy) -> list[Series]:
    """One for each machine and case. Those that have moved come first."""
    found = []
    for machine, own in grouped(runs, lambda run: run.machine).items():
        on_cpu, _ = by_cpu_time([_pooled(own)], policy.metric)
        timed = ((name, run) for run in own for name in run.cases if run.cases[name].is_timed)
        for name, group in collected(timed).items():
            if not (percent := policy.threshold_of(name)):
                continue
            series = _series(name, machine, group, percent, REAL)
            if name in on_cpu:
                swapped = (
                    with_cpu_time(replace(r, cases={name: r.cases[name]}), {name}) for r in group
                )
                judged = [run for run in swapped if run.cases[name].is_timed]
                if not judged:
                    continue
                by_cpu = _series(name, machine, judged, percent, CPU)
                # A case that starts to wait shows in the wall time alone.
                if policy.metric or _got_slower(by_cpu) or not _got_slower(series):
                    series = by_cpu
            found.append(series)
    if not found:
        which = " matches --filter and" if policy.filter.pattern else ""
        raise InputError(f"no case in these files{which} has a time")
    return sorted(found, key=lambda s: (not s.has_moved, natural(s.name)))


def _got_slower(series: Series) -> bool:
    shifts = (*series.change_points, *series.drifts)
    return any(shift.ratio > 1 for shift in shifts) or (series.newest_ratio or 0) > 1


def _pooled(runs: Sequence[GateRun]) -> GateRun:
    """Each case with the launches of all the runs, in their order."""
    timed = ((name, case) for run in runs for name, case in run.cases.items() if case.is_timed)
    cases = {
        name: Samples(dict(enumerate(case.rows for case in same)))
        for name, same in collected(timed).items()
    }
    return GateRun("", {}, cases)


def cautions(runs: Sequence[GateRun], found: Sequence[Series], policy: Policy) -> list[str]:
    """What a level line in a plot would hide."""
    notes = [] if policy.metric else note_on({s.name for s in found if s.metric == CPU})
    if short := sum(len(series.points) < LEAST_RUNS for series in found):
        notes.append(
            f"Too few runs to show a change in {count(short, 'case')}: it takes {LEAST_RUNS}."
        )
    cases = ((name, run) for run in runs for name in policy.thresholds(run.cases))
    failures = collected((name, run) for name, run in cases if run.cases[name].failure)
    return notes + [
        f"{name} is left out of {count(len(failed), 'run')} in which it failed, last at "
        f"{_label(failed[-1])}: {failed[-1].cases[name].failure}"
        for name, failed in failures.items()
    ]


def _series(
    name: str, machine: str, runs: Sequence[GateRun], threshold_percent: float, metric: str
) -> Series:
    limit = math.log1p(threshold_percent / 100)
    levels = [level(run.cases[name]).value for run in runs]
    redefined = [
        i
        for i in range(1, len(runs))
        if is_redefined(*(run.cases[name].workload for run in runs[i - 1 : i + 1]))
    ]

    def shift(start: int, end: int, change: float) -> Shift:
        changes = tuple(map(str, _changes(name, runs[start], runs[end])))
        labels = _label(runs[start]), _label(runs[end])
        return Shift(start, end, *labels, math.exp(change), changes)

    fitted: list[float] = []
    steps, drifts = [], []
    for begin, end in itertools.pairwise([0, *redefined, len(runs)]):
        parts = stretches(levels[begin:end], least_noise=limit / 6)
        for part in parts:
            size, rise = part.stop - part.start, part.last - part.first
            fitted += [part.first + rise * i / max(1, size - 1) for i in range(size)]
            if abs(rise) >= limit:
                drifts.append(shift(begin + part.start, begin + part.stop - 1, rise))
        steps += [
            shift(begin + after.start - 1, begin + after.start, after.first - before.last)
            for before, after in itertools.pairwise(parts)
            if abs(after.first - before.last) >= limit / 2
        ]
    points = [
        HistoryPoint(
            _label(run), _commit(run), Path(run.label).name, math.exp(found), math.exp(fit)
        )
        for run, found, fit in zip(runs, levels, fitted, strict=True)
    ]
    ratio = math.exp(fitted[-1] - fitted[max(redefined, default=0)])
    latest = levels[max(redefined, default=0) :]
    hidden = newest = None
    if len(latest) >= LEAST_RUNS:
        if not (steps or drifts) and (visible := least_visible_step(latest)) > limit:
            hidden = math.expm1(visible)
        if abs(off := levels[-1] - fitted[-1]) >= limit and is_spike(off, latest):
            newest = math.exp(off)
    return Series(name, machine, ratio, steps, drifts, redefined, points, metric, hidden, newest)


def _changes(name: str, before: GateRun, after: GateRun) -> Iterator[causes.Change]:
    yield from causes.changes_of_run(before, after)
    yield from causes.changes_of_case(before.cases[name], after.cases[name])
