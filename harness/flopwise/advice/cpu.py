"""The CPU that the cards are held against, and the size from which each of them is faster."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from flopwise.advice.jobs import ResolvedJob
from flopwise.advice.kernel_job import KernelJob
from flopwise.advice.offers import Offer
from flopwise.base.groups import grouped
from flopwise.models.estimates import MEASURED, Estimate
from flopwise.models.sizes import at_size, is_same_problem
from flopwise.results.measurement import Measurement, Rows

_HALVINGS = 12


@dataclass(frozen=True)
class CpuRival:
    jobs: Sequence[KernelJob]
    """One problem, at one size or several."""
    sizes: Sequence[Estimate]
    """The CPU's measurements of it, smallest first."""

    @cached_property
    def estimates(self) -> list[Estimate]:
        """At each job's size."""
        return [at_size(self.sizes, job.size) for job in self.jobs]

    def beats(self, offers: Sequence[Offer], job: int) -> bool:
        """Whether it is faster than all of them in the job with that index."""
        rate = self.estimates[job].row.items_per_second
        return all(rate > offer.parts[job].row.items_per_second for offer in offers)

    def is_close_to(self, offers: Sequence[Offer]) -> bool:
        pairs = (pair for offer in offers for pair in zip(offer.parts, self.estimates, strict=True))
        return any(card.row.low < cpu.row.high for card, cpu in pairs)

    def beaten_from(self, gpu: str) -> int | None:
        """The size from which one card is faster. None if it is not at the largest that it ran.

        If it is faster at the smallest that the CPU ran, that is the answer.
        """
        cards = self.jobs[0].at_every_size(gpu)

        def wins(size: float) -> bool:
            card, cpu = (at_size(each, round(size)).row for each in (cards, self.sizes))
            return card.items_per_second > cpu.items_per_second

        if not self.jobs[0].rows[0].size:
            return None
        sizes = sorted({each.row.extent for each in (*cards, *self.sizes)}, reverse=True)
        if not wins(sizes[0]):
            return None
        ahead, behind = next(((a, b) for a, b in itertools.pairwise(sizes) if not wins(b)), (0, 0))
        if not behind:
            return sizes[-1]
        for _ in range(_HALVINGS):
            middle = round(math.sqrt(ahead * behind))
            ahead, behind = (middle, behind) if wins(middle) else (ahead, middle)
        return round(float(f"{ahead:.2g}"))


def cpu_rival(jobs: Sequence[ResolvedJob], measurements: Rows) -> CpuRival | None:
    """For one problem: the user's own CPU if they have run it, and else the fastest bundled one."""
    kernels = [job for job in jobs if isinstance(job, KernelJob)]
    if len(kernels) < len(jobs) or any(job.family != kernels[0].family for job in kernels):
        return None
    job = kernels[0]
    rows = [
        row
        for row in measurements
        if (row.job, row.backend, row.ranks) == (job.spec.kernel, "cpu", 1)
        and is_same_problem(row, job.rows[0])
        and (row.size or row.workload == job.workload)
    ]
    machines = grouped(sorted(rows, key=lambda r: r.extent), lambda r: (r.machine, r.threads))
    # By its largest size, so that the answer is the same at every size.
    best = max(machines.values(), key=lambda s: (s[-1].own, s[-1].items_per_second), default=None)
    return CpuRival(kernels, list(map(_measured, best))) if best else None


def _measured(row: Measurement) -> Estimate:
    return Estimate(source=MEASURED, fits_in_memory=True, row=row, limits={})
