"""From what the buyer typed to the jobs and the terms of the purchase."""

from collections.abc import Sequence
from dataclasses import replace

from flopwise.advice.jobs import MAX_JOBS, JobSpec, ResolvedJob, parse_mix, with_details
from flopwise.advice.kernel_job import resolve
from flopwise.advice.program_job import ProgramJob
from flopwise.advice.ranking import cards_named
from flopwise.base.errors import InputError
from flopwise.hardware.cards import split_count
from flopwise.inputs.prices import parse_rate
from flopwise.models.estimates import Estimator
from flopwise.models.programs import PROGRAMS


def job_specs(
    usual: JobSpec,
    *,
    mix: str | None,
    workload: str | None,
    sizes: Sequence[str],
    all_kernels: Sequence[str],
) -> list[JobSpec]:
    """`usual` has the kernel or the program, if one was named, and what holds for every job."""
    if mix is not None:
        if usual.kernel or workload is not None or sizes:
            raise InputError(
                "--mix names its own kernels and sizes, as in pme/stmv/fp32=3,halo/1024=1"
            )
        return parse_mix(mix, usual)
    if not usual.kernel:
        if workload is not None or sizes:
            raise InputError("--workload and --size need --kernel or --program")
        return [replace(usual, kernel=name) for name in all_kernels]
    if len(sizes) > MAX_JOBS:
        raise InputError(f"there may be {MAX_JOBS} sizes at most")
    base = with_details(usual, [] if workload is None else [workload])
    specs = [with_details(base, [size]) for size in sizes]
    for size, spec in zip(sizes, specs, strict=True):
        if spec.size is None:
            raise InputError(
                f"--size takes one number, such as 60k, and not {size!r}. Repeat it for more"
            )
    return specs or [base]


def jobs_of(specs: Sequence[JobSpec], estimator: Estimator) -> list[ResolvedJob]:
    jobs: list[ResolvedJob] = [
        ProgramJob(spec, estimator)
        if spec.kernel.casefold() in PROGRAMS
        else resolve(spec, estimator)
        for spec in specs
    ]
    if specs[0].timestep_fs and not any(isinstance(job, ProgramJob) for job in jobs):
        raise InputError("--timestep goes with --program")
    return jobs


def rents_of(texts: Sequence[str], gpus: Sequence[str], currency: str) -> dict[str, float]:
    """Each text is such as `H100 SXM=2.50`."""
    rents = {}
    for text in texts:
        name, _, price = text.rpartition("=")
        if len(found := cards_named(name, gpus)) != 1 or split_count(name)[1]:
            cause = f" {name!r} could be {' or '.join(found)}." if found[1:] else ""
            raise InputError(
                f'--rent takes one card and its price an hour, such as "H100 SXM=2.50", '
                f"and not {text!r}.{cause}"
            )
        rents[found[0]] = parse_rate(price, "--rent", currency)
    return rents
