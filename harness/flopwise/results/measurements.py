"""Reduces a result file's rows to one line per case: the tables that reports are drawn from."""

import re
import statistics
from collections.abc import Sequence

from flopwise.results.derive import median_of
from flopwise.results.file import ResultFile, Row, by_case, is_failed, is_sample, seconds_of
from flopwise.results.names import CaseName
from flopwise.strict_json import is_number
from flopwise_plots.tables import Measurement, Omission

_STAGE = re.compile(r"stage_(\w+)_seconds")
_BOOKKEEPING = re.compile(
    r"\w*(index|_time)|repetitions|iterations|launch|threads|gpus"
    r"|items_per_second|ceiling_fraction|check_error|check_limit|fits_in_cache"
)


def tabulate(result: ResultFile, machine: str) -> tuple[list[Measurement], list[Omission]]:
    measurements, omissions = [], []
    for case, rows in by_case(result.rows).items():
        samples = list(filter(is_sample, rows))
        if reason := failure(rows):
            omissions.append(Omission(machine=machine, case=case, reason=reason, failed=True))
        elif samples:
            measurements.append(_measurement(result, machine, case, samples))
        else:
            reason = str(rows[0].get("skip_message") or "it has no samples")
            omissions.append(Omission(machine=machine, case=case, reason=reason))
    return measurements, omissions


def failure(rows: Sequence[Row]) -> str:
    """Why a case's timings cannot be trusted. Empty if they can."""
    for row in rows:
        if is_failed(row):
            return str(row.get("error_message") or "failed")
        if is_sample(row):
            error, limit = row.get("check_error"), row.get("check_limit")
            if not (is_number(error) and is_number(limit)):
                return "its answer was not checked"
            if row["check_error"] > row["check_limit"]:
                return f"wrong answer: the error is {error:.3g} and the limit {limit:.3g}"
    return ""


def _measurement(
    result: ResultFile, machine: str, case: str, samples: Sequence[Row]
) -> Measurement:
    name, workload = CaseName.parse(case), result.workload(case)
    rates = [row["items_per_second"] for row in samples]
    figures = {
        field: value for field in samples[0] if (value := median_of(samples, field)) is not None
    }
    stages = {stage[1]: figures[field] for field in figures if (stage := _STAGE.fullmatch(field))}
    gpu = samples[0].get("gpu_name") or next(iter(result.gpu_models), "GPU")
    return Measurement(
        machine=machine,
        device=result.cpu_model if name.backend == "cpu" else result.card(gpu),
        own=not result.bundled,
        case=case,
        kernel=name.kernel,
        workload=name.workload,
        precision=name.precision,
        backend=name.backend,
        ranks=name.ranks,
        options=dict(name.options),
        scaling=str(samples[0].get("scaling") or ""),
        threads=int(figures.get("threads", 1)),
        gpus=int(figures.get("gpus", 0)),
        unit=workload.get("unit") or "items",
        items_per_second=statistics.median(rates),
        low=min(rates),
        high=max(rates),
        # Between two middle samples this, unlike the plain median, agrees with the throughput.
        seconds=1 / statistics.median(1 / seconds_of(row) for row in samples),
        ceiling=workload.get("ceiling", ""),
        ceiling_fraction=figures.get("ceiling_fraction"),
        check_error=max(row["check_error"] for row in samples),
        check_limit=figures["check_limit"],
        fits_in_cache=bool(samples[0].get("fits_in_cache")),
        definition_hash=workload.get("definition_hash", ""),
        revision=workload.get("revision"),
        stages=stages,
        series={
            field: values
            for field, values in samples[0].items()
            if isinstance(values, list) and all(map(is_number, values))
        },
        extras={
            field: value
            for field, value in figures.items()
            if not _BOOKKEEPING.fullmatch(field) and not _STAGE.fullmatch(field)
        },
    )
