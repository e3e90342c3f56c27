"""`fleet --run`: a short run on each GPU of this machine, or of every node of a Slurm allocation.

Run as a module with a folder, it measures the node that it is on. A file is named after its node
and its GPU, and holds neither name.
"""

import math
import os
import socket
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from flopwise.base import locations, terminal
from flopwise.base.errors import InputError, RunError
from flopwise.base.files import json_files_in
from flopwise.base.programs import output_of
from flopwise.base.words import count
from flopwise.launch import binaries
from flopwise.launch.binaries import Binary
from flopwise.launch.placement import Placement, job_environment
from flopwise.launch.process import Job
from flopwise.results.names import CEILING_KERNEL
from flopwise.running.request import Request, Suite
from flopwise.running.runner import begin_run

# A card's memory, its two kinds of lanes and its slot, and then the real kernels.
# The avalanche in FP64 would take a consumer card minutes.
FLEET_CASES = (
    r"^(ceiling/triad/fp32|ceiling/fma/fp..|halo/512/fp..|pme/cellulose/fp..)/gpu/ranks:1$"
    r"|^avalanche/gem/fp32/gpu/ranks:1/electrons:1000000$"
    r"|^ceiling/link-(h2d|d2h)/fp32/gpu/ranks:1/bytes:67108864$"
)
_GPUS_BY_TASK = ("SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU")
_EXPECTED = ".expected"
"""Ends the name of an empty file by which a node announces a GPU's result."""
_REPETITIONS = 5
_DESCRIBE_SECONDS = 120


def measure_fleet() -> tuple[Path, list[str]]:
    """Returns the folder of result files, and the nodes and GPUs that wrote none."""
    ceiling = binaries.find(CEILING_KERNEL)
    nodes = _allocated_nodes()
    if not (nodes or _gpus(ceiling)):
        raise InputError(
            "this machine has no GPU that flopwise can use: `flopwise doctor` says why"
        )
    parent = locations.local_results_dir().absolute()
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"fleet-{datetime.now():%Y%m%d-%H%M%S}-", dir=parent))
    if not nodes:
        measure_node(folder)
        return folder, _unmeasured(folder)
    # One task on each node, with all that the job has there. One that fails leaves the others be.
    spread = [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", "--ntasks-per-node=1", "--whole"]
    command = [sys.executable, "-P", "-m", __spec__.name, str(folder)]
    srun = ["srun", *spread, "--kill-on-bad-exit=0", "--wait=0", "--mpi=none", *command]
    with (
        terminal.Activity(f"Measuring {count(len(nodes), 'node')}"),
        Job(srun, job_environment()) as job,
    ):
        job.finish(math.inf)
    wrote = {path.stem.rpartition("-gpu")[0] for path in json_files_in(folder)}
    if not wrote:
        raise InputError(
            f"no node wrote a result to {folder}, which they must share: {job.failure()}"
        )
    if job.status:
        terminal.note(f"srun: {job.failure()}")
    gpus = _unmeasured(folder)
    wrote |= {gpu.rpartition("-gpu")[0] for gpu in gpus}
    return folder, [*gpus, *(node for node in nodes if node not in wrote)]


def _unmeasured(folder: Path) -> list[str]:
    expected = sorted(folder.glob(f"*{_EXPECTED}"))
    for marker in expected:
        marker.unlink()
    return [marker.stem for marker in expected if not marker.with_suffix(".json").exists()]


def _allocated_nodes() -> list[str]:
    """Empty outside an allocation, and within one of srun's tasks, which has its own node."""
    listed = os.getenv("SLURM_JOB_NODELIST")
    is_task = (
        os.getenv("SLURM_STEP_ID", "").isdecimal() and int(os.environ["SLURM_STEP_ID"]) < 2**31
    )
    if not listed or is_task:
        return []
    if any(os.getenv(name) for name in _GPUS_BY_TASK):
        raise InputError(
            "this allocation gives its GPUs to single tasks, so some would go unmeasured. "
            "Ask for --gpus-per-node in place of --gpus-per-task or --ntasks-per-gpu"
        )
    if not (names := output_of(["scontrol", "show", "hostnames", listed])):
        raise InputError(f"scontrol cannot list the allocation's nodes, {listed}")
    return names.split()


def _gpus(binary: Binary) -> list[int]:
    return [gpu["index"] for gpu in binary.describe(Placement(), _DESCRIBE_SECONDS)["gpus"]]


def measure_node(folder: Path) -> None:
    """One GPU after another, so that none heats its neighbour or takes its share of the host."""
    node = os.getenv("SLURMD_NODENAME") or socket.gethostname().partition(".")[0]
    if not (gpus := _gpus(binaries.find(CEILING_KERNEL))):
        raise InputError(f"{node} has no GPU that flopwise can use")
    allocated = os.getenv("SLURM_GPUS_ON_NODE", "")
    for index in range(max(len(gpus), int(allocated) if allocated.isdecimal() else 0)):
        (folder / f"{node}-gpu{index}{_EXPECTED}").touch()
    for index in gpus:
        request = Request(
            suite=Suite.FULL,
            filter=FLEET_CASES,
            ranks=[1],
            device=str(index),
            repetitions=_REPETITIONS,
            launches=1,
        )
        output = folder / f"{node}-gpu{index}.json"
        try:
            run = begin_run(request, [], output=output, resume=False, launcher=None, timeout=None)
            run.measure_all()
        except (InputError, RunError) as error:
            terminal.note(f"{output.stem}: {error}")


if __name__ == "__main__":
    try:
        measure_node(Path(sys.argv[1]))
    except (InputError, RunError) as error:
        sys.exit(f"flopwise: {error}")
