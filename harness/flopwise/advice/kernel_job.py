"""One of flopwise's kernels as a job: the measured cases that stand for it."""

from dataclasses import replace

from flopwise.advice.jobs import INDEPENDENT, SHARED, JobSpec, NoOfferError, ResolvedJob
from flopwise.base.errors import InputError
from flopwise.hardware.cards import catalogue
from flopwise.models.estimates import MEASURED, PROJECTED, Estimate, Estimator
from flopwise.models.kernels import model_of
from flopwise.models.load import TooManyRanksError
from flopwise.models.ranks import on_several
from flopwise.models.sizes import around, at_size, extent_of, is_same_problem
from flopwise.results.fields import STEP_FS
from flopwise.results.measurement import DYNAMICS, Measurement, Rows

ASSUMED_PRECISION = "fp64"


class KernelJob(ResolvedJob):
    def __init__(
        self, spec: JobSpec, family: Rows, headline: Measurement, estimator: Estimator
    ) -> None:
        """`family` is the same problem at every measured size, smallest first."""
        self.spec, self.family, self._estimator = spec, family, estimator
        self.size = spec.size or headline.extent
        self.rows = around(family, spec.size) if spec.size else [headline]
        first = self.rows[0]
        self.precision, self.unit = first.precision, first.unit
        self.case = first.case if first.extent == self.size else None
        self.workload = first.workload if self.case or (first.size and first.size.option) else ""
        self.ns_per_item = first[STEP_FS] * 1e-6 / self.size
        self.usual_use = SHARED if model_of(first).spans_cards else INDEPENDENT

    def __str__(self) -> str:
        name = "" if self.workload == str(self.size) else self.workload
        size = f"{self.size:,} {stated.unit}" if (stated := self.rows[0].size) else ""
        details = ", ".join(filter(None, [name, size]))
        return f"{self.spec.kernel} ({details}) in {self.precision.upper()}"

    def on_one(self, gpu: str) -> Estimate:
        known = self._estimates(gpu, self.rows)
        if len(known) < len(self.rows):
            if gpu in catalogue() and catalogue()[gpu].is_amd:
                raise NoOfferError("AMD: flopwise does not run on it, and has no published figure")
            raise NoOfferError(f"it was not measured in {self}, which cannot be projected to it")
        if self.case:
            return known[0]
        resized = at_size(known, self.size)
        return replace(resized, fits_in_memory=self._estimator.fits(gpu, resized.row))

    def at_every_size(self, gpu: str) -> list[Estimate]:
        return self._estimates(gpu, self.family)

    def _estimates(self, gpu: str, rows: Rows) -> list[Estimate]:
        return list(filter(None, (self._estimator.estimate(gpu, row.case) for row in rows)))

    def divided(self, one: Estimate, gpu: str, gpus: int) -> Estimate:
        if self.case and (row := self._estimator.measured_together(gpu, self.case, gpus)):
            return replace(one, row=row, source=MEASURED)
        if gpu not in catalogue():
            raise NoOfferError("the catalogue does not know its links")
        sizes = [each.row for each in self.at_every_size(gpu)]
        try:
            row = on_several(one.row, catalogue()[gpu], gpus, sizes)
        except TooManyRanksError as error:
            raise NoOfferError(str(error)) from None
        fits = self._estimator.fits(gpu, row)
        return replace(one, row=row, source=PROJECTED, fits_in_memory=fits)


def kernels(estimator: Estimator) -> list[str]:
    return sorted({row.kernel for row in estimator.plain_cases()})


def resolve(spec: JobSpec, estimator: Estimator) -> KernelJob:
    """Find the measured cases that stand for it."""
    known = {name.casefold(): name for name in sorted({r.job for r in estimator.job_cases()})}
    if spec.kernel.casefold() not in known:
        names = ", ".join(known.values())
        raise InputError(f"no GPU result has a kernel {spec.kernel!r}. There are: {names}")
    spec = replace(spec, kernel=known[spec.kernel.casefold()])
    rows = [row for row in estimator.job_cases() if row.job == spec.kernel]
    # Production codes run their dynamics in FP32.
    precision = spec.precision or ("fp32" if spec.kernel == DYNAMICS else ASSUMED_PRECISION)
    workloads = {row.workload.casefold(): row.workload for row in rows}
    spec = replace(spec, workload=workloads.get(spec.workload.casefold(), spec.workload))
    case = estimator.headline_case(spec.kernel, precision, spec.workload)
    if case is None:
        names = ", ".join(sorted({r.workload for r in rows if r.precision == precision}))
        raise InputError(
            f"no GPU result has {spec.kernel} {spec.workload!r} in {precision}. "
            f"There are: {names or 'none'}. Take the nearest, or time yours on any GPU"
        )
    headline = next(row for row in rows if row.case == case)
    family = sorted(
        (row for row in rows if is_same_problem(row, headline)), key=lambda row: row.extent
    )
    if spec.size is None:
        return KernelJob(spec, family, headline, estimator)
    if not headline.size or (spec.workload and not headline.size.option):
        raise InputError(f"for {spec.kernel}, a workload's name already fixes the size")
    size = extent_of(spec.size, headline, cubed=spec.cubed)
    return KernelJob(replace(spec, size=size, cubed=False), family, headline, estimator)
