"""Sums up a result file's rows in one `Measurement` for each case."""

import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from flopwise.base.strict_json import is_number
from flopwise.results import derive
from flopwise.results.fields import ENERGY_FIELDS, ENERGY_WINDOW_SECONDS, stage_of
from flopwise.results.file import ResultFile, Row, case_of, is_measured, is_sample, seconds_of
from flopwise.results.measurement import Measurement, Omission, Size
from flopwise.results.names import CaseName
from flopwise.results.samples import Samples

_NUMBERS = (int, float)
# Google Benchmark's bookkeeping, and what `Measurement` has an attribute for.
_NOT_VALUES = re.compile(
    r"\w*(index|_time)|repetitions|iterations|launch|items_per_second|check_(error|limit)"
    r"|fits_in_cache|threads|gpus|ceiling_fraction|stage_\w+_seconds"
)


@dataclass(frozen=True, kw_only=True)
class Tables:
    measurements: list[Measurement] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    supporting: list[Measurement] = field(default_factory=list)
    """Ceilings and baselines that were measured only because other cases need them."""


def tabulate(result: ResultFile) -> Tables:
    tables, machine = Tables(), result.machine
    supporting, wanted = _samples(result.supporting_rows), _samples(result.rows)
    every = supporting | wanted
    for cases, table in ((wanted, tables.measurements), (supporting, tables.supporting)):
        for case, samples in cases.items():
            if samples.is_timed:
                rows = samples.rows
                baseline = every.get(rows[0].get("baseline", ""), Samples()).rows
                found = _measurement(result, machine, case, rows, baseline)
                table.append(found if cases is wanted else replace(found, supporting=True))
            elif samples.failure or cases is wanted:
                reason = samples.failure or samples.absence.removeprefix("skipped: ")
                omission = Omission(
                    machine=machine, case=case, reason=reason or "it has no samples"
                )
                tables.omissions.append(replace(omission, failed=bool(samples.failure)))
    return tables


def _samples(rows: Sequence[Row]) -> dict[str, Samples]:
    cases: dict[str, Samples] = defaultdict(Samples)
    for row in rows:
        samples = cases[case_of(row)]
        if is_sample(row) or not is_measured(row):
            samples.add(row, str(row.get("launch")))
    return cases


def _measurement(
    result: ResultFile, machine: str, case: str, samples: Sequence[Row], baseline: Sequence[Row]
) -> Measurement:
    name, workload, first = CaseName.parse(case), result.workload(case), samples[0]
    rates = [row["items_per_second"] for row in samples]
    figures = _medians(samples)
    ceiling = workload.get("ceiling", "")
    share = figures.get("ceiling_fraction") if derive.is_bound_by(ceiling, first) else None
    above = bool(first.get("above_ceiling")) or (share or 0) > derive.MOST_CEILING_FRACTION
    # A task graph may truly be faster than its baseline. Communication cannot be.
    communicates = bool(baseline) and "scheduler" not in first
    on_cpu, threads = name.backend == "cpu", int(figures.get("threads", 1))
    cores = result.about["cpu"].get("cores")
    needed_cores = name.ranks * (threads if on_cpu else 1) / max(figures.get("nodes", 1), 1)
    gpu = first.get("gpu_name") or next(iter(result.gpu_models), "GPU")
    caches = {card["name"]: card.get("cache_bytes") for card in result.about["gpus"]}
    cache = result.about["cpu"].get("cache_bytes") if on_cpu else caches.get(gpu)
    # A check of several items gives the one nearest to its limit, which may differ by sample.
    closest = max(samples, key=lambda row: row["check_error"] / (row["check_limit"] or 1))
    return Measurement(
        machine=machine,
        device=result.cpu_model if on_cpu else result.card(gpu),
        own=not result.bundled,
        file=str(result.path),
        case=case,
        kernel=name.kernel,
        workload=name.workload,
        precision=name.precision,
        backend=name.backend,
        ranks=name.ranks,
        options=dict(name.options),
        scaling=str(first.get("scaling") or ""),
        size=_size(workload.get("size", {})),
        baseline=workload.get("baseline", ""),
        threads=threads,
        oversubscribed=bool(result.about.get("oversubscribed"))
        or (is_number(cores) and needed_cores > cores),
        gpus=int(figures.get("gpus", 0)),
        partial_gpu="" if on_cpu else str(result.about.get("partial_gpu") or ""),
        mps=not on_cpu and bool(result.about.get("mps")),
        unit=workload.get("unit") or "items",
        items_per_second=statistics.median(rates),
        low=min(rates),
        high=max(rates),
        # Between two middle samples this, unlike the plain median, agrees with the throughput.
        seconds=1 / statistics.median(1 / seconds_of(row) for row in samples),
        ceiling=ceiling,
        ceiling_fraction=None if above else share,
        above_ceiling=above,
        within_noise=communicates and derive.is_within_noise(samples, baseline),
        other_load=result.other_load,
        check_error=closest["check_error"],
        check_limit=closest["check_limit"],
        fits_in_cache=bool(first.get("fits_in_cache")),
        cache_bytes=float(cache or 0) if is_number(cache) else 0,
        definition_hash=workload.get("definition_hash", ""),
        revision=workload["revision"] if is_number(workload.get("revision")) else None,
        stages={
            stage: seconds
            for key, seconds in figures.items()
            if (stage := stage_of(key)) and 0 <= seconds < 1e30
        },
        values={key: figures.get(key, first[key]) for key in _value_keys(tuple(first))},
        parameters=workload.get("parameters", {}) | workload.get("limits", {}),
    )


def _size(stated: Mapping[str, Any]) -> Size | None:
    value, dimensions = stated.get("value"), stated.get("dimensions")
    if not (value and is_number(value) and 1 <= value < 1e18 and dimensions in (1, 2, 3)):
        return None
    words = {key: str(stated.get(key, "")) for key in ("unit", "family", "option")}
    return Size(value=int(value), dimensions=int(dimensions), **words)


def _medians(samples: Sequence[Row]) -> dict[str, float]:
    """Of each field that holds numbers."""
    figures = {}
    for key, first in samples[0].items():
        if type(first) in (str, bool, list):
            continue
        column: list[Any] = [row.get(key) for row in samples]
        if found := sorted([v for v in column if type(v) in _NUMBERS and abs(v) < 1e300]):
            middle = len(found) // 2
            figures[key] = (found[middle] + found[~middle]) / 2
    return figures


@lru_cache(maxsize=4096)
def _value_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    # Energy without a window was read over the checks too, and can be 40% off.
    wrong = () if ENERGY_WINDOW_SECONDS.name in keys else ENERGY_FIELDS
    return tuple(key for key in keys if not _NOT_VALUES.fullmatch(key) and key not in wrong)
