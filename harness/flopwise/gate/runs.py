"""One side of a comparison, from any project's Google Benchmark JSON."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from flopwise.base.errors import InputError
from flopwise.base.files import json_files
from flopwise.base.strict_json import is_number
from flopwise.gate.estimates import Statistic, trimmed_mean
from flopwise.gate.nvbench import converted, is_nvbench
from flopwise.results.comparable import is_redefined
from flopwise.results.file import (
    SECONDS_PER_UNIT,
    ResultFile,
    Row,
    checked_result,
    is_failed,
    read_json,
)
from flopwise.results.names import CaseName, without_suffixes
from flopwise.results.samples import Samples, failure, seconds_in

# Before 1.5, only its name tells an aggregate from a repetition.
_AGGREGATE_NAME = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)", re.DOTALL)
LOAD_PER_CPU = "load_per_cpu"
"""A field that the reader adds to each row, from its file's context."""


class _NamedRow(NamedTuple):
    row: Row
    name: str
    """Of its case."""
    aggregate: str
    """Empty for a repetition."""


@dataclass
class GateRun:
    label: str
    context: Mapping[str, Any]
    cases: dict[str, Samples] = field(default_factory=dict)

    @property
    def about(self) -> Mapping[str, Any]:
        """`context.flopwise`, which is empty for another project's file."""
        about: Mapping[str, Any] = self.context.get("flopwise") or {}
        return about

    @property
    def machine(self) -> str:
        """Empty where the file does not say. A host's name and a momentary clock are no part."""
        if self.about:
            return ResultFile(Path(), dict(self.context), []).machine
        if "nvbench_devices" in self.context:
            return " + ".join(map(str, self.context["nvbench_devices"]))
        cpus, caches = self._cpus, self.context.get("caches")
        sizes = [
            f"{cache['size'] / 1024:g}"
            for cache in (caches if isinstance(caches, list) else [])
            if isinstance(cache, dict) and is_number(cache.get("size"))
        ]
        described = f"{cpus} CPUs" if cpus else ""
        return f"{described} with caches of {', '.join(sizes)} KiB" if cpus and sizes else described

    @property
    def _cpus(self) -> str:
        """Some JSON tools write 4 as 4.0."""
        return str(self.context.get("num_cpus") or "").removesuffix(".0")

    def is_same_machine(self, other: "GateRun") -> bool:
        """As far as both files tell."""
        described = ("flopwise", "caches", "nvbench_devices")
        if any(self.context.get(key) and other.context.get(key) for key in described):
            return self.machine == other.machine
        return not (self._cpus and other._cpus) or self._cpus == other._cpus


def level(samples: Samples) -> Statistic:
    """The logarithm of a case's time."""
    groups = [[log_seconds(row) for row in rows] for rows in samples.launches.values()]
    if len(groups) > 1:
        return trimmed_mean([statistics.median(group) for group in groups])
    mean, spread = samples.aggregates.get("mean", {}), samples.aggregates.get("stddev", {})
    if samples.rows[0].get("run_type") != "aggregate" or not seconds_in(mean):
        return trimmed_mean(groups[0])
    # Old files do not say how many repetitions there were, and two is the cautious guess.
    count = mean.get("repetitions") or (mean.get("iterations") if "run_name" in mean else 2)
    count = max(2, int(count)) if isinstance(count, int) and count < 10**9 else 2
    deviation = 0.0 if spread.get("real_time") == 0 else seconds_in(spread)
    if deviation is None:
        return Statistic(groups[0][0], 0.0, 0, 1)
    error = deviation / math.exp(log_seconds(mean)) / math.sqrt(count)
    return Statistic(groups[0][0], error, count - 1, count)


def log_seconds(row: Row) -> float:
    return math.log(seconds_in(row) or math.nan)


def read_run(path: Path) -> GateRun:
    """A file, or a folder whose files are separate launches of one build."""
    first, *others = map(read_file, json_files(path))
    for other in others:
        if not first.is_same_machine(other):
            raise InputError(f"{first.label} and {other.label} are from different machines")
        for name, timing in other.cases.items():
            merged = first.cases.setdefault(name, timing)
            if is_redefined(merged.workload, timing.workload):
                raise InputError(f"the files in {path} differ in the definition of {name}")
            merged.launches |= timing.launches
            merged.failure = merged.failure or timing.failure
    first.label = str(path)
    return first


def read_file(path: Path) -> GateRun:
    document = read_json(path)
    if is_nvbench(document):
        document = converted(path, document)
    rows = document.get("benchmarks") if isinstance(document, dict) else None
    if not isinstance(rows, list):
        raise InputError(
            f"{path} is not Google Benchmark's or nvbench's JSON: it has no list of benchmarks"
        )
    context = document.get("context")
    run = GateRun(str(path), context if isinstance(context, dict) else {})
    if "flopwise" in run.context:
        # Its rows are judged below, where a bad one costs its case and not the file.
        checked_result(path, {**document, "benchmarks": []})
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or not isinstance(row.get("name"), str):
            raise InputError(f"{path} is damaged: benchmark {number} has no name")
        if str(row.get("time_unit", "ns")) not in SECONDS_PER_UNIT:
            raise InputError(
                f"{path}: the time_unit of {row['name']} is {row['time_unit']!r}, "
                f"and not one of {', '.join(SECONDS_PER_UNIT)}"
            )
    _gather(run, rows)
    return run


def _gather(run: GateRun, rows: Sequence[Row]) -> None:
    entries = [entry for entry in _entries(rows) if entry.aggregate not in ("BigO", "RMS")]
    workloads = run.about.get("workloads", {})
    # Our own names are unique, and their family_index changes from launch to launch.
    if not run.about:
        entries, workloads = _with_namesakes_apart(entries)
    load = _load_per_cpu(run.context)
    for row, name, aggregate in entries:
        row[LOAD_PER_CPU] = load
        timing = run.cases.setdefault(name, Samples())
        timing.workload = workloads.get(name, {})
        if aggregate and not is_failed(row):
            timing.aggregates[aggregate] = {**row, "run_type": "aggregate"}
        else:
            timing.add(row, (run.label, str(row.get("launch"))), needs_check=bool(run.about))
    for timing in run.cases.values():
        middle = timing.aggregates.get("median") or timing.aggregates.get("mean")
        if middle and not (timing.launches or timing.failure or timing.absence):
            timing.add(middle, run.label, needs_check=False)
            if "check_limit" in middle:
                timing.failure = failure([{**middle, "run_type": "iteration"}])
        if not timing.launches:
            timing.absence = timing.absence or "it has no repetition, mean or median"


def _load_per_cpu(context: Mapping[str, Any]) -> float:
    """0 where the file does not say."""
    loads, cpus = context.get("load_avg"), context.get("num_cpus")
    if not (isinstance(loads, list) and loads and is_number(loads[0]) and is_number(cpus) and cpus):
        return 0.0
    return float(loads[0] / cpus)


def _entries(rows: Sequence[Row]) -> Iterable[_NamedRow]:
    names = {row["name"] for row in rows}
    for row in rows:
        name, aggregate = row["name"], ""
        parts = _AGGREGATE_NAME.fullmatch(name)
        if row.get("run_type") == "aggregate":
            aggregate = str(row.get("aggregate_name") or (parts[2] if parts else "other"))
            name = str(row.get("run_name") or name.removesuffix(f"_{aggregate}"))
        elif parts and "run_type" not in row:
            # A benchmark may be called running_mean. A true aggregate has company.
            kin = {f"{parts[1]}_{suffix}" for suffix in ("mean", "median", "stddev")} - {name}
            if parts[2] not in ("mean", "median") or kin & names:
                name, aggregate = parts[1], parts[2]
        yield _NamedRow(row, _case_name(name), aggregate)


def _with_namesakes_apart(entries: Sequence[_NamedRow]) -> tuple[list[_NamedRow], dict[str, Any]]:
    """Benchmarks that share a name become `NAME #1`, `NAME #2`, in the order of registration.

    Their number is their definition: if it changes, there is no telling which is which.
    """
    places = list(_places(entries))
    by_name = defaultdict(set)
    for entry, place in zip(entries, places, strict=True):
        by_name[entry.name].add(place)
    names, workloads = {}, {}
    for name, namesakes in by_name.items():
        words = f"one of {len(namesakes)} benchmarks with this name"
        for number, place in enumerate(sorted(namesakes) if len(namesakes) > 1 else (), 1):
            names[name, place] = f"{name} #{number}"
            workloads[names[name, place]] = {"definition": words, "definition_hash": words}
    renamed = [
        entry._replace(name=names.get((entry.name, place), entry.name))
        for entry, place in zip(entries, places, strict=True)
    ]
    return renamed, workloads


def _places(entries: Sequence[_NamedRow]) -> Iterable[tuple[float, float]]:
    """For each row, where its benchmark stands among those of its name."""
    starts: dict[tuple[str, str], list[dict[str, bool]]] = defaultdict(lambda: [{}])
    for row, name, aggregate in entries:
        family, instance = row.get("family_index"), row.get("per_family_instance_index", 0)
        if family is not None and is_number(family) and is_number(instance):
            yield family, instance
            continue
        # Older files have no index. There the repetitions start again, or follow the aggregates.
        earlier = starts[name, str(row.get("launch"))]
        mark = aggregate or str(row.get("repetition_index", ""))
        if (mark and mark in earlier[-1]) or (not aggregate and any(earlier[-1].values())):
            earlier.append({})
        earlier[-1][mark] = bool(aggregate)
        yield len(earlier), 0


def _case_name(name: str) -> str:
    """Other projects' names stay whole: a suffix may be all that tells two of them apart."""
    return case if CaseName.is_valid(case := without_suffixes(name)) else name
