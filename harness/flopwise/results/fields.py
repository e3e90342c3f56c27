"""The fields of rows and of workloads that Python reads, each with its type and its unit.

A kernel's own fields are declared with its model, in models/kernels.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from flopwise.base.strict_json import is_number

_Value = TypeVar("_Value")
_LARGEST = 1e30


@dataclass(frozen=True)
class Field(Generic[_Value]):
    name: str
    unit: str
    default: _Value
    """What a row gives that lacks the field, or holds something else under its name."""
    accepts: Callable[[Any], bool]


def _is_figure(value: Any) -> bool:
    return is_number(value) and abs(value) < _LARGEST


def number(name: str, unit: str = "", *, default: float = 0.0) -> Field[float]:
    """One that cannot be negative."""
    return Field(name, unit, default, lambda value: _is_figure(value) and value >= 0)


def numbers(name: str, unit: str = "") -> Field[Sequence[float]]:
    return Field(name, unit, (), lambda v: isinstance(v, list) and all(map(_is_figure, v)))


def flag(name: str, *, default: bool = False) -> Field[bool]:
    """Google Benchmark's counters hold it as 0 or 1."""
    return Field(name, "", default, lambda value: value in (False, True))


BYTES_PER_SECOND = number("bytes_per_second", "B/s")
FLOPS_PER_SECOND = number("flops_per_second", "FLOP/s")
WORKING_SET_BYTES = number("working_set_bytes", "B")
RANK_MEMORY_BYTES = number("rank_memory_bytes", "B")

STEP_FS = number("step_fs", "fs")
"""A parameter: the time that an iteration of molecular dynamics simulates."""
NS_PER_DAY = number("ns_per_day", "ns/day")

NODES = number("nodes", default=1)
SAME_NODE = flag("same_node", default=True)
TRANSPORT = Field("transport", "", "", lambda value: isinstance(value, str))
EXPOSED_SECONDS = Field("exposed_seconds", "s", 0.0, _is_figure)
BASELINE_FRACTION = number("baseline_fraction")

GPU_THROTTLED = flag("gpu_throttled")
GPU_THROTTLE_REASONS = Field("gpu_throttle_reasons", "", "", lambda value: isinstance(value, str))
GPU_CLOCK_MHZ = number("gpu_clock_mhz", "MHz")
GPU_MEMORY_CLOCK_MHZ = number("gpu_memory_clock_mhz", "MHz")
GPU_POWER_WATTS = number("gpu_power_watts", "W")
ENERGY_JOULES = number("energy_joules", "J")
ENERGY_WINDOW_SECONDS = number("energy_window_seconds", "s")
ENERGY_FIELDS = (GPU_POWER_WATTS.name, ENERGY_JOULES.name, ENERGY_WINDOW_SECONDS.name)

CPU_WORKERS = number("cpu_workers")
TASKS_PER_ITERATION = number("tasks_per_iteration")
CPU_TASK_SHARE = number("cpu_task_share", "share of the tasks")
GPU_TASK_SHARE = number("gpu_task_share", "share of the tasks")
RAM_TO_GPU_BYTES = number("ram_to_gpu_bytes", "bytes per iteration")
GPU_TO_RAM_BYTES = number("gpu_to_ram_bytes", "bytes per iteration")
GPU_TO_GPU_BYTES = number("gpu_to_gpu_bytes", "bytes per iteration")

MOST_SIZE = number("most_size", default=math.inf)
"""A limit: the largest `size` that the kernel takes."""

_STAGE = re.compile(r"stage_(\w+)_seconds")


@lru_cache(maxsize=4096)
def stage_of(name: str) -> str:
    """`fft` for the field `stage_fft_seconds`. Empty for any other field."""
    return stage[1] if (stage := _STAGE.fullmatch(name)) else ""
