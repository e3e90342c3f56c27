"""One card's speed in one case: its measurement where there is one, and else a projection."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from flopwise.base.groups import grouped
from flopwise.hardware.cards import Card, catalogue
from flopwise.models.kernels import model_of
from flopwise.models.projection import BOUND_SHARE, Basis, project
from flopwise.results.comparable import with_latest
from flopwise.results.fields import BYTES_PER_SECOND
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import CEILING_KERNEL, CaseName
from flopwise.results.selection import median_run

MEASURED, PUBLISHED, PROJECTED = "measured", "published", "projected"

_CONTEXT_BYTES = 2**29  # What the driver and a CUDA context take of a card's memory.


@dataclass(frozen=True, kw_only=True)
class Estimate:
    source: str
    fits_in_memory: bool
    row: Measurement
    """The measurement, or the basis of the projection with its times replaced."""
    basis: str = ""
    """The measured card that a projection starts from."""
    evidence: str = ""
    sources: Sequence[str] = ()
    """A sentence on the published figures that it rests on, and where they are from."""
    limits: Mapping[str, float]
    """As in `CardProjection`. Empty for a card that the catalogue lacks."""


def _on_whole_cards(row: Measurement) -> bool:
    """One for each rank, in one machine."""
    return (
        row.backend == "gpu"
        and row.ranks == max(row.gpus, 1)
        and row.nodes == 1
        and not row.partial_gpu
        and not row.is_task_graph
    )


def _unlikeness(one: Card, other: Card) -> float:
    """The balance of two cards matters more than their size."""

    def shape(card: Card) -> tuple[float, ...]:
        balance = card.memory_bytes_per_second / card.cycles_per_second
        return card.fp64_lanes, card.fp32_lanes, balance, math.sqrt(card.cycles_per_second)

    distance = sum(abs(math.log(a / b)) for a, b in zip(shape(one), shape(other), strict=True))
    return distance + (0.5 if one.compute_capability != other.compute_capability else 0)


class Estimator:
    def __init__(self, measurements: Rows, memories: Mapping[str, float] | None = None) -> None:
        """`memories` has the bytes that the measured cards reported, by name."""
        self._memories = memories or {}
        by_case = grouped(filter(_on_whole_cards, measurements), lambda row: row.case)
        self._rows: dict[str, dict[str, Measurement]] = {}
        self._projections: dict[tuple[Card, str], Estimate | None] = {}
        self.left_out: list[Measurement] = []
        """Rows that are not comparable with the latest of their case."""
        for case, rows in by_case.items():
            kept = with_latest(rows)
            by_card = grouped(kept, lambda row: row.device)
            self._rows[case] = {name: median_run(some) for name, some in by_card.items()}
            self.left_out += [r for r in rows if all(r is not one for one in kept)]

    def measured(self, case: str) -> Mapping[str, Measurement]:
        """By card."""
        return self._rows.get(case, {})

    def measured_together(self, name: str, case: str, count: int) -> Measurement | None:
        """`count` cards dividing the work that one has in `case`, if both were measured."""
        several = str(replace(CaseName.parse(case), ranks=count))
        rows = (self.measured(each).get(name) for each in (f"{several}/scaling:strong", several))
        row = next((row for row in rows if row and row.scaling == "strong"), None)
        return row if name in self.measured(case) else None

    def memory_bytes(self, name: str) -> float | None:
        """The datasheet's, or what was reported by a card that the catalogue lacks."""
        card = catalogue().get(name)
        return card.memory_bytes if card else self._memories.get(name)

    def fits(self, name: str, row: Measurement) -> bool:
        room = self.memory_bytes(name) or math.inf
        return model_of(row).works_in_batches or row.memory_bytes + _CONTEXT_BYTES <= room

    def job_cases(self) -> list[Measurement]:
        """A row for each case that stands for a buyer's job."""
        rows = [next(iter(by_card.values())) for by_card in self._rows.values()]
        return [row for row in rows if row.ranks == 1 and row.job not in ("", CEILING_KERNEL)]

    def plain_cases(self) -> list[Measurement]:
        """Of those, each kernel's cases that have no option but their size."""
        return [row for row in self.job_cases() if row.job == row.kernel]

    def headline_case(self, job: str, precision: str, workload: str = "") -> str | None:
        """The job's usual workload, or this one, at its largest."""
        rows = [row for row in self.job_cases() if (row.job, row.precision) == (job, precision)]
        usual = [row for row in rows if row.workload == (workload or model_of(row).usual_workload)]
        rows = usual if usual or workload else rows
        return max(rows, key=lambda row: row.items).case if rows else None

    def estimate(self, card: Card | str, case: str) -> Estimate | None:
        """None where the card was not measured, and there is nothing to project from.

        A name stands for a card that the catalogue may lack.
        """
        name = card if isinstance(card, str) else card.name
        known = catalogue().get(name) if isinstance(card, str) else card
        if row := self.measured(case).get(name):
            limits = self._limits(row, known) if known else {}
            return Estimate(source=MEASURED, fits_in_memory=True, row=row, limits=limits)
        return self.projected(known, case) if known else None

    def projected(self, card: Card, case: str) -> Estimate | None:
        """From the most alike of the other measured cards."""
        if (card, case) not in self._projections:
            names = (n for n in self.measured(case) if n in catalogue() and n != card.name)
            others = sorted(map(catalogue().__getitem__, names), key=partial(_unlikeness, card))
            found = (self._projected_from(other, card, case) for other in others)
            self._projections[card, case] = next(filter(None, found), None)
        return self._projections[card, case]

    def _projected_from(self, other: Card, card: Card, case: str) -> Estimate | None:
        row = self.measured(case)[other.name]
        single = self.measured(case.replace("/fp64/", "/fp32/")).get(other.name)
        counted = single and project(self._basis(single, other), card)
        analogy = model_of(row).analogy(row, other, card) if counted else None
        correction = 1.0
        if analogy and single and counted:
            correction = analogy.time_ratio * single.seconds / counted.seconds
        projection = project(self._basis(row, other), card, correction)
        if not projection or (card.is_amd and not analogy):
            return None
        rate = row.items / projection.seconds
        low, high = row.items / projection.slowest_seconds, row.items / projection.fastest_seconds
        if analogy:
            factor = math.exp(analogy.spread * (1 - projection.limits.get("fp64", 0)))
            # It says nothing of FP64, and so only widens that range.
            ends = (rate / factor, rate * factor, *(low, high) * (row.precision == "fp64"))
            low, high = min(ends), max(ends)
        scaled = replace(
            row,
            device=card.name,
            seconds=projection.seconds,
            items_per_second=rate,
            low=low,
            high=high,
            stages=projection.stages,
        )
        return Estimate(
            source=PROJECTED,
            fits_in_memory=self.fits(card.name, row),
            row=scaled,
            basis=other.name,
            evidence=analogy.sentence if analogy else "",
            sources=analogy.sources if analogy else (),
            limits=projection.limits,
        )

    def _limits(self, row: Measurement, card: Card) -> Mapping[str, float]:
        """A measured share of the triad outranks the model's guess at what the cache holds."""
        share = row.ceiling_fraction or 0
        if row.ceiling == "triad" and not row.fits_in_cache and share >= BOUND_SHARE:
            return {"memory": 1.0}
        itself = project(self._basis(row, card), card)
        return itself.limits if itself else {}

    def _basis(self, row: Measurement, card: Card) -> Basis:
        others = [
            other
            for by_card in self._rows.values()
            if (other := by_card.get(row.device))
            and (other.kernel, other.precision, other.ranks) == (row.kernel, row.precision, 1)
        ]
        basis = Basis(row=row, card=card, tail_seconds=model_of(row).tail_seconds(row, others))
        name = CaseName(row.kernel, row.workload, row.precision, row.backend, 1)
        triad, launch = (self.measured(name.of(c)).get(card.name) for c in ("triad", "launch"))
        if triad and (reached := triad[BYTES_PER_SECOND]):
            basis = replace(basis, memory_share=reached / card.memory_bytes_per_second)
        return replace(basis, launch_seconds=launch.seconds) if launch else basis
