"""Launches `flopwise-probe` apart and under a time limit, so that a crash or a hang is a fact."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flopwise.launch import binaries
from flopwise.launch.placement import Placement, optional_flags

_TRIAL_SECONDS = 30.0


@dataclass(frozen=True)
class Mishap:
    """How a probe ended, if not well."""

    cause: str
    step: str = ""
    """What it had said it was doing."""
    hung: bool = False


def run_probe(
    steps: Sequence[str], placement: Placement, ranks: int, seconds: float
) -> tuple[list[dict[str, Any]], Mishap | None]:
    """The facts that the probe reported before it ended, and its mishap if it had one."""
    program = binaries.find_program("flopwise-probe")
    flags = optional_flags(device=placement.device)
    facts = []
    step = ""
    deadline = time.monotonic() + seconds
    with placement.bare_job(program, [*flags, *steps], ranks) as job:
        try:
            while event := job.next_event(deadline):
                fact = event.get("result", {})
                step = fact.get("step", "")
                if not step:
                    facts.append(fact)
        except TimeoutError:
            return facts, Mishap(f"no answer in {seconds:.0f} s", step, hung=True)
        return facts, Mishap(job.failure(), step) if job.status else None


def mpi_takes_device_memory(placement: Placement, ranks: int) -> bool:
    """Whether trial messages from GPU to GPU arrive whole, within a node and between nodes."""
    facts, mishap = run_probe(["mpi"], placement, ranks, _TRIAL_SECONDS)
    trials = [fact["verified"] for fact in facts if fact.get("memory") == "device"]
    return mishap is None and bool(trials) and all(trials)
