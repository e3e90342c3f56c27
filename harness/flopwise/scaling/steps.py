"""The steps of a sweep: how many ranks and threads each has, and how they are started."""

import math
import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flopwise.errors import InputError
from flopwise.launch import own_cores, slurm
from flopwise.launch.placement import Placement
from flopwise.scaling.request import Axis, SweepRequest
from flopwise_plots.text import count

_MOST_THREADS = 1024


@dataclass(frozen=True)
class Resources:
    """What a sweep can spread over. Cores and GPUs are those of one node."""

    cores: int
    gpus: int
    nodes: int = 1

    @staticmethod
    def of(request: SweepRequest, description: Mapping[str, Any]) -> "Resources":
        """`description` is a binary's answer to `--describe`."""
        gpus = len(set(request.device.split(",")) if request.device else description["gpus"])
        cores = description["cpu"].get("cores", 1)
        if request.launcher is None:
            usable = min(len(own_cores.allowed_cores()), own_cores.quota_cores() or cores)
            return Resources(usable, gpus)
        threads_per_core = max(description["cpu"].get("hardware_threads", cores) // cores, 1)
        allocated = _slurm_number("SLURM_JOB_CPUS_PER_NODE") // threads_per_core
        nodes = _slurm_number("SLURM_JOB_NUM_NODES") or 1
        gpus = min(gpus, request.gpus_per_node or gpus)
        return Resources(min(cores, allocated or cores), gpus, nodes)


def _slurm_number(variable: str) -> int:
    """The first number of such as `64(x2),32`, or 0."""
    first = os.environ.get(variable, "").replace("(", ",").partition(",")[0]
    return int(first) if first.isdecimal() else 0


@dataclass(frozen=True)
class Step:
    """One result file of a sweep."""

    name: str
    backend: str
    ranks: int
    threads: int | None
    times: int = 1
    """The shares of a weak case's work that each rank takes."""

    def __str__(self) -> str:
        if self.threads is None:
            return f"{count(self.ranks, 'rank')} on GPUs"
        return f"{count(self.ranks, 'rank')} of {count(self.threads, 'thread')}"


def doubling(most: int) -> list[int]:
    return sorted({2**power for power in range(most.bit_length())} | {most})


def steps_of(request: SweepRequest, resources: Resources) -> list[Step]:
    if Axis.GPUS in request.axes and not resources.gpus:
        raise InputError(
            "--over gpus needs a GPU, and none is visible. `flopwise doctor` says why."
        )
    axes = request.axes or [axis for axis in Axis if resources.gpus or axis is not Axis.GPUS]
    threads = request.threads or 1

    def counts(available: int, limit: int = sys.maxsize) -> list[int]:
        if request.counts:
            return sorted({1, *request.counts})
        return doubling(min(request.up_to or max(available, 1), limit))

    steps = []
    if Axis.RANKS in axes:
        room = resources.cores // threads * resources.nodes
        steps += [Step(f"ranks-{n}", "cpu", n, threads) for n in counts(room)]
    if Axis.THREADS in axes:
        # Threads cannot leave their node, so a limit meant for a cluster's ranks stops there.
        limit = resources.cores if len(axes) > 1 else sys.maxsize
        numbers = counts(resources.cores, limit)
        if numbers[-1] > _MOST_THREADS:
            raise InputError(f"a rank takes at most {_MOST_THREADS} threads, not {numbers[-1]}")
        have_one = bool(steps) and threads == 1
        steps += [Step(f"threads-{n}", "cpu", 1, n, n) for n in numbers[have_one:]]
    if Axis.GPUS in axes:
        room = resources.gpus * resources.nodes
        limit = room if len(axes) > 1 else sys.maxsize
        steps += [Step(f"gpus-{n}", "gpu", n, None) for n in counts(room, limit)]
    return steps


def launcher_for(step: Step, launcher: str | None, resources: Resources) -> str | None:
    """The user's launcher, told to fill one node after another and to leave ranks their cores."""
    if launcher is None:
        return None
    words = shlex.split(launcher)
    if slurm.is_srun(words):
        per_node = resources.cores // step.threads if step.threads else resources.gpus
        cores = step.threads or max(resources.cores // resources.gpus, 1)
        nodes = min(math.ceil(step.ranks / max(per_node, 1)), resources.nodes)
        # Outside an allocation, Slurm finds as many nodes as it needs.
        allocated = "SLURM_JOB_NUM_NODES" in os.environ
        words = slurm.completed(words, cores=cores, nodes=nodes if allocated else None)
    elif Path(words[0]).name in ("mpirun", "mpiexec") and not any(
        word.lstrip("-").startswith(("bind-", "map-by", "cpu-set", "rankfile")) for word in words
    ):
        words[1:1] = ["--bind-to", "none"]
    return shlex.join(words)


def oversubscribed(placement: Placement, step: Step, seconds: float) -> bool:
    """Start the step's ranks once, and ask them whether each thread will have a core."""
    placement.check_ranks(step.ranks)
    script = ["-I", "-S", own_cores.__file__]
    with placement.bare_job(Path(sys.executable), script, step.ranks) as job:
        try:
            answers = job.finish(seconds)
        except TimeoutError:
            raise InputError(f"the launcher did not start {step} within {seconds:g} s") from None
        if job.status:
            raise InputError(f"the launcher cannot start {step} (see --up-to): it {job.failure()}")
    if len(answers) != step.ranks:
        raise InputError(f"the launcher started {count(len(answers), 'rank')} for {step}")
    return lack_cores(answers, step.threads or 1)


def lack_cores(ranks: Sequence[Mapping[str, Any]], threads: int) -> bool:
    """`ranks` are the answers of `own_cores`."""
    nodes = defaultdict(list)
    for rank in ranks:
        nodes[rank["node"]].append(rank)
    for on_node in nodes.values():
        sets = [frozenset(rank["cores"]) for rank in on_node]
        if len(on_node) * threads > min(rank["quota"] or math.inf for rank in on_node):
            return True
        for cores in {*sets, frozenset().union(*sets)}:
            if threads * sum(own <= cores for own in sets) > len(cores):
                return True
    return False
