"""The bench binaries: finding them, and asking them about their cases and the machine."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flopwise.base import locations, strict_json
from flopwise.base.errors import ExitStatus, InputError, RunError
from flopwise.launch.placement import Placement, job_environment
from flopwise.launch.process import Job

_PREFIX = "flopwise-bench-"


@dataclass(frozen=True)
class Binary:
    kernel: str
    path: Path
    arguments: Sequence[str] = ()
    """Flags that hand it the user's own workload."""
    source: str = ""
    """The user's file behind those flags, if the binary's messages cannot name it."""

    def error(self, job: Job) -> InputError | RunError:
        """What to raise for a job of this binary that ended badly."""
        if job.status == ExitStatus.BAD_INPUT:
            return InputError(f"{self.source}: {job.failure()}" if self.source else job.failure())
        return RunError(f"{self.path.name}: {job.failure()}")

    def list_cases(self, ranks: int, placement: Placement, seconds: float) -> list[dict[str, Any]]:
        command = [str(self.path), "--list", "--ranks", str(ranks), *self.arguments]
        if placement.transport:
            command += ["--transport", placement.transport]
        return list(self._answer(Job(command, job_environment()), seconds)["cases"])

    def describe(self, placement: Placement, seconds: float) -> dict[str, Any]:
        """The build and the machine. Through the user's launcher, that is a compute node."""
        # In a step's cgroup, hwloc would give the step's one core as all that the node has.
        command = ["env", "HWLOC_ALLOW=all"] if placement.confines_cores else []
        command += [str(self.path), "--describe"]
        job = placement.bare_job(Path(command[0]), command[1:], placement.fixed_ranks or 1)
        return self._answer(job, seconds)

    def _answer(self, job: Job, seconds: float) -> dict[str, Any]:
        with job:
            try:
                job.finish(seconds)
            except TimeoutError:
                raise RunError(f"{self.path.name} gave no answer in {seconds:g} s") from None
            if job.status:
                raise self.error(job)
        # Launchers and libraries print banners of their own.
        text = "\n".join(job.output)
        for opening in re.finditer(r"^\{", text, re.MULTILINE):
            with contextlib.suppress(ValueError):
                return dict(strict_json.leading_value(text[opening.start() :]))
        raise RunError(f"{self.path.name} did not answer in JSON")


def find_all() -> dict[str, Binary]:
    """Every bench binary, by kernel."""
    folder = locations.bin_dir()
    paths = [path for path in sorted(folder.glob(f"{_PREFIX}*")) if os.access(path, os.X_OK)]
    if not paths:
        raise InputError(f"there are no bench binaries in {folder}. {_how_to_get_them()}")
    binaries = [Binary(path.name.removeprefix(_PREFIX), path) for path in paths]
    return {binary.kernel: binary for binary in binaries}


def find(kernel: str) -> Binary:
    return Binary(kernel, find_program(_PREFIX + kernel))


def find_program(name: str) -> Path:
    path = locations.bin_dir() / name
    if not path.is_file():
        raise InputError(f"{path} is missing. {_how_to_get_them()}")
    return path


def _how_to_get_them() -> str:
    if os.environ.get("FLOPWISE_BIN_DIR"):
        return "Check FLOPWISE_BIN_DIR."
    if locations.checkout():
        return "Use ./flopwise, which builds."
    return (
        "This installation has only the commands that read files. To time the kernels, use "
        "./flopwise in a checkout of the source, which builds them, or install it again without "
        "`-C wheel.cmake=false`."
    )
