"""Turns nvbench's JSON into Google Benchmark's, with a mean and a deviation for each state."""

import contextlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flopwise.base.errors import InputError
from flopwise.results.file import Row

# The first that a state has is its time. nvbench's own comparison uses the first of them.
_MEASUREMENTS = ("nv/cold/time/gpu", "nv/batch/time/gpu", "nv/cpu_only/time/cpu")


def is_nvbench(document: Any) -> bool:
    benchmarks = document.get("benchmarks") if isinstance(document, dict) else None
    first = benchmarks[0] if isinstance(benchmarks, list) and benchmarks else None
    return isinstance(first, dict) and "states" in first


def converted(path: Path, document: Mapping[str, Any]) -> dict[str, Any]:
    if any(
        isinstance(b, dict) and isinstance(b.get("states"), dict) for b in document["benchmarks"]
    ):
        raise InputError(f"{path} is from an nvbench of 2021, whose format is not read: upgrade it")
    try:
        rows = [
            row
            for benchmark in document["benchmarks"]
            for state in benchmark["states"] or ()
            for row in _rows(f"{benchmark['name']}/{state['name']}".rstrip("/"), state)
        ]
        devices = sorted(str(device["name"]) for device in document.get("devices") or ())
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is nvbench's JSON, but it is damaged: {error!r}") from None
    return {"context": {"nvbench_devices": devices}, "benchmarks": rows}


def _rows(name: str, state: Mapping[str, Any]) -> list[Row]:
    row = {"name": name, "run_name": name, "time_unit": "s", "on_gpu": True}
    values = {
        summary["tag"]: _number(entry["value"])
        for summary in state.get("summaries") or ()
        for entry in summary.get("data") or ()
        if entry["name"] == "value"
    }
    tag = next((tag for tag in _MEASUREMENTS if values.get(f"{tag}/mean")), "")
    if state.get("is_skipped") or not tag:
        return [row | {"skipped": True, "skip_message": state.get("skip_reason") or "no time"}]
    family = tag.partition("/time/")[0]
    samples = int(values.get(f"{family}/sample_size") or 1)
    mean, deviation = {}, {}
    for field, clock in (("real_time", tag), ("cpu_time", f"{family}/time/cpu")):
        mean[field], noise = values.get(f"{clock}/mean"), values.get(f"{clock}/stdev/relative")
        deviation[field] = None if noise is None else noise * (mean[field] or 0)
    row |= {"run_type": "aggregate", "repetitions": samples}
    return [row | mean | {"aggregate_name": "mean"}, row | deviation | {"aggregate_name": "stddev"}]


def _number(value: Any) -> float | None:
    """nvbench writes its numbers as text."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return float(value) if math.isfinite(float(value)) else None
    return None
