"""Where a slowdown lies, and what changed beside the code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from flopwise.gate.runs import GateRun
from flopwise.results.derive import median_of
from flopwise.results.fields import (
    GPU_CLOCK_MHZ,
    GPU_MEMORY_CLOCK_MHZ,
    GPU_THROTTLE_REASONS,
    GPU_THROTTLED,
    TRANSPORT,
    stage_of,
)
from flopwise.results.samples import Samples

_OF_THE_RUN = {
    "driver": "flopwise.driver",
    "CUDA driver": "flopwise.cuda_driver",
    "compiler": "flopwise.build.compiler",
    "compiler flags": "flopwise.build.flags",
    "CUDA toolkit": "flopwise.build.cuda",
    "CUDA architectures": "flopwise.build.cuda_architectures",
    "MPI": "flopwise.mpi",
    "MPS": "flopwise.mps",
    "cores": "flopwise.cpu.cores",
    "Google Benchmark": "flopwise.build.benchmark",
    "library version": "library_version",
    "library build type": "library_build_type",
    "CPU frequency scaling": "cpu_scaling_enabled",
    "CPU clock (MHz)": "mhz_per_cpu",
}
_SETTINGS_OF_A_CASE = {"transport": TRANSPORT.name, "threads": "threads", "GPUs": "gpus"}
_CLOCKS = {
    "GPU clock (MHz)": GPU_CLOCK_MHZ.name,
    "GPU memory clock (MHz)": GPU_MEMORY_CLOCK_MHZ.name,
}
_LEAST_CLOCK_CHANGE = 0.01


@dataclass(frozen=True)
class Change:
    what: str
    base: str
    new: str

    def __str__(self) -> str:
        if self.base == self.new:
            return f"{self.what}: {self.base} in both"
        return f"{self.what}: {self.base} -> {self.new}"


@dataclass(frozen=True)
class Stage:
    name: str
    base_seconds: float
    new_seconds: float


def slowed_stage(base: Samples, new: Samples) -> Stage | None:
    """The stage that gained the most time."""
    stages = [
        Stage(name, median_of(base.rows, field) or 0.0, median_of(new.rows, field) or 0.0)
        for field in new.rows[0]
        if (name := stage_of(field))
    ]
    if not any(stage.base_seconds for stage in stages):
        return None
    worst = max(stages, key=lambda stage: stage.new_seconds - stage.base_seconds)
    return worst if worst.new_seconds > worst.base_seconds else None


def changes_of_run(base: GateRun, new: GateRun) -> Iterator[Change]:
    if not base.is_same_machine(new):
        yield Change("machine", base.machine, new.machine)
    for what, place in _OF_THE_RUN.items():
        before, after = _look_up(base.context, place), _look_up(new.context, place)
        if before != after and None not in (before, after):
            yield Change(what, _text(before), _text(after))


def changes_of_case(base: Samples, new: Samples) -> Iterator[Change]:
    for what, field in _SETTINGS_OF_A_CASE.items():
        if (used := _values(base, field)) != (uses := _values(new, field)) and used and uses:
            yield Change(what, used, uses)
    for what, field in _CLOCKS.items():
        before, after = median_of(base.rows, field), median_of(new.rows, field)
        if before and after and abs(after / before - 1) >= _LEAST_CLOCK_CHANGE:
            yield Change(what, f"{before:.0f}", f"{after:.0f}")
    throttling = [_throttling(timing) for timing in (base, new)]
    if any(throttling):
        yield Change("GPU throttling", *map(_text, throttling))
    revisions = [timing.workload.get("revision") for timing in (base, new)]
    if revisions[0] != revisions[1] and None not in revisions:
        yield Change("kernel revision", *map(_text, revisions))


def _throttling(timing: Samples) -> str:
    throttled = any(row.get(GPU_THROTTLED.name) for row in timing.rows)
    return _values(timing, GPU_THROTTLE_REASONS.name) or ("throttled" if throttled else "")


def _values(timing: Samples, field: str) -> str:
    return ", ".join(sorted({_text(row[field]) for row in timing.rows if field in row}))


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value) or "none"


def _look_up(context: Mapping[str, Any], place: str) -> object:
    found: Any = context
    for key in place.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found
