"""Runs a binary's `eval` command with progress, and prints what it found."""

import itertools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from flopwise.base import strict_json, terminal
from flopwise.base.errors import RunError
from flopwise.base.units import format_wait
from flopwise.launch import probe
from flopwise.launch.binaries import Binary
from flopwise.launch.placement import Placement

_ERROR_SUFFIX = "_error"
_VECTOR_UNITS = ("_um", "_kv_per_cm")


def evaluate(
    binary: Binary, what: str, arguments: Sequence[str], placement: Placement, ranks: int | None
) -> dict[str, Any]:
    """The result of `BINARY eval WHAT ARGUMENTS`."""
    started = time.monotonic()
    fraction = 0.0
    result = None

    def status() -> str:
        elapsed = time.monotonic() - started
        if fraction <= 0:
            return f"Computing ({format_wait(elapsed)} so far)"
        left = format_wait(elapsed * (1 - fraction) / fraction)
        return f"Computing: {fraction:.0%}, about {left} left"

    command = ["eval", what, *binary.arguments, *arguments]
    ranks = ranks or placement.fixed_ranks or 1
    if ranks > 1 and ("--backend", "gpu") in itertools.pairwise(arguments):
        placement.check_ranks(ranks)
        placement = probe.with_proven_transports(placement, ranks)
        started = time.monotonic()
    with terminal.Activity(status), placement.job(binary.path, command, ranks) as job:
        while event := job.next_event():
            if event.get("event") == "progress":
                fraction = min(event["fraction"] or 0.0, 1.0)
            elif event.get("event") == "result":
                result = dict(event["result"])
        if job.status:
            raise binary.error(job)
    if result is None:
        raise RunError(f"{binary.path.name} ended without a result")
    if message := job.own_message():
        terminal.note(f"flopwise: {message}")
    return result


def print_result(result: Mapping[str, Any], *, as_json: bool) -> None:
    """One line per quantity, with its `NAME_error` beside it."""
    if as_json:
        terminal.print_json(result)
        return
    errors = {name + _ERROR_SUFFIX for name in result}
    shown = {name: value for name, value in result.items() if name not in errors}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        # One event does not show its spread.
        error = None if result.get("events") == 1 else result.get(name + _ERROR_SUFFIX)
        if strict_json.is_number(value) and strict_json.is_number(error):
            print(f"{name:{width}}  {value:.6g} +- {error:.2g}")
        elif isinstance(value, float):
            print(f"{name:{width}}  {value:.10g}")
        elif isinstance(value, list) and name.endswith(_VECTOR_UNITS):
            print(f"{name:{width}}  {', '.join(f'{part:.6g}' for part in value)}")
        elif not isinstance(value, list | dict):
            print(f"{name:{width}}  {value}")
