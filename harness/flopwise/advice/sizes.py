"""One card's speed in a job, whose size may lie between or beyond the measured cases."""

from dataclasses import replace

from flopwise.advice.cards import catalogue
from flopwise.advice.estimates import PROJECTED, SIZE_OPTION, Estimate, Estimator, fits
from flopwise.advice.jobs import Job, size_of
from flopwise.advice.work import items_of

# PME takes 8 to 14% longer for each atom at ten times the size, and caches make steps.
_SLOWER, _FASTER = 0.8, 1.1
_GROWING = ("atoms", "working_set_bytes", "rank_memory_bytes", "rank_grid_bytes")


def estimate_job(job: Job, gpu: str, estimator: Estimator) -> Estimate | None:
    found = [estimator.estimate(gpu, row.case) for row in job.rows]
    known = [estimate for estimate in found if estimate]
    if len(known) < len(found):
        return None
    return known[0] if job.case else _resized(job, gpu, known)


def _resized(job: Job, gpu: str, known: list[Estimate]) -> Estimate:
    power = 3 if job.wish.kernel == "halo" else 1
    amount, amounts = job.size**power, [size_of(row) ** power for row in job.rows]
    nearest, growth = known[-1], amount / amounts[-1]
    if len(known) == 2:
        share = (amount - amounts[0]) / (amounts[1] - amounts[0])
        weights = [1 - share, share]
    else:
        # Below the smallest case, launches and latency keep the time from falling.
        weights = [max(growth, 1)]

    def seconds(field: str) -> float:
        times = (items_of(each.row) / float(getattr(each, field)) for each in known)
        return sum(weight * time for weight, time in zip(weights, times, strict=True))

    items, row = items_of(nearest.row) * growth, nearest.row
    fastest = seconds("high") * (min(growth, 1) if len(known) == 1 else 1)
    row = replace(
        row,
        workload=str(job.size) if row.kernel == "halo" else row.workload,
        options={SIZE_OPTION: str(job.size)} if row.options else {},
        seconds=seconds("items_per_second"),
        items_per_second=items / seconds("items_per_second"),
        low=items / seconds("low") * _SLOWER,
        high=items / fastest * _FASTER,
        extras={name: x * (growth if name in _GROWING else 1) for name, x in row.extras.items()},
    )
    card = catalogue().get(gpu)
    return replace(
        known[weights.index(max(weights))],
        items_per_second=row.items_per_second,
        low=row.low,
        high=row.high,
        source=PROJECTED,
        fits_in_memory=fits(row, card) if card else True,
        row=row,
        basis=nearest.basis or gpu,
    )
