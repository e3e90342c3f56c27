"""What one or several cards of a model would do in the buyer's jobs, and what they cost."""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from flopwise.advice.jobs import INDEPENDENT, SHARED, NoOfferError, ResolvedJob
from flopwise.advice.kernel_job import KernelJob, resolve
from flopwise.advice.purchase import HOURS_A_YEAR, Terms
from flopwise.base.errors import InputError
from flopwise.base.units import SECONDS_A_DAY
from flopwise.hardware.cards import Card, catalogue
from flopwise.inputs.prices import Price
from flopwise.models.estimates import MEASURED, PROJECTED, Estimate, Estimator

_USUAL_REFERENCE = "H100 SXM"


@dataclass(frozen=True)
class Speed:
    """Items a second. All three figures are 0 where a job does not fit in memory."""

    rate: float
    low: float
    high: float
    source: str


@dataclass(frozen=True, kw_only=True)
class Offer:
    gpu: str
    count: int
    total: Speed
    """Of all the cards, in the use that the buyer has for them."""
    shared: Speed | None
    """With one problem over all the cards. None where there is no such figure."""
    separate_rate: float
    """With a problem of its own on each card. 0 where one does not fit there."""
    parts: Sequence[Estimate]
    """What `total` is made of: all the cards in each job."""
    singles: Sequence[Estimate]
    """One GPU in each job."""
    one_card: "Offer | None"
    """The offer of a single card, if this is for several."""
    capacity_bytes: float | None
    communication_share: float
    """In `shared`."""
    limits: Mapping[str, float]
    price: Price | None
    """Of one card."""
    terms: Terms

    @property
    def card(self) -> Card | None:
        return catalogue().get(self.gpu)

    @property
    def name(self) -> str:
        return self.gpu if self.count == 1 else f"{self.count} × {self.gpu}"

    @property
    def fits_in_memory(self) -> bool:
        return self.total.rate > 0

    @property
    def is_slower_than_one(self) -> bool:
        return self.one_card is not None and self.total.rate < self.one_card.total.rate

    @property
    def memory_bytes(self) -> float:
        """What the largest job needs on each card."""
        return max(part.row.memory_bytes for part in self.parts)

    @property
    def watts(self) -> float | None:
        """With the host, and every card at its board power."""
        card = self.card
        return self.terms.watts(card.watts * self.count) if card and card.watts else None

    @property
    def purchase_price(self) -> float | None:
        """With the host."""
        host = self.terms.host_price or 0
        return self.price.amount * self.count + host if self.price else None

    @property
    def total_cost(self) -> float | None:
        """With the host and the electricity, as far as the buyer has priced them."""
        beside = self.terms.cost_beside_cards(self.watts)
        return (
            self.price.amount * self.count + beside if self.price and beside is not None else None
        )

    @property
    def value(self) -> float | None:
        """Speed for each unit of money."""
        return self.total.rate / self.total_cost if self.total_cost else None

    @property
    def cost_per_item(self) -> float | None:
        seconds = (self.terms.years or 0) * HOURS_A_YEAR * 3600
        return 1 / (self.value * seconds) if self.value and seconds else None


def _useful_rate(estimate: Estimate) -> float:
    return estimate.row.items_per_second * estimate.fits_in_memory


def _times(one: Estimate, gpus: int) -> Estimate:
    """A problem for each GPU. That they do not slow each other is not measured."""
    row = one.row
    rate, low, high = (gpus * figure for figure in (row.items_per_second, row.low, row.high))
    source = PROJECTED if one.source == MEASURED and gpus > 1 else one.source
    return replace(one, source=source, row=replace(row, items_per_second=rate, low=low, high=high))


class Market:
    """Makes offers for one set of jobs.

    With several jobs, an item is a second of the `reference` card's work, and a weight is the job's
    share of that second.
    """

    def __init__(
        self,
        jobs: Sequence[ResolvedJob],
        estimator: Estimator,
        prices: Mapping[str, Price],
        terms: Terms,
    ) -> None:
        self.jobs, self.estimator, self.prices, self.terms = jobs, estimator, prices, terms
        rows = (row for job in jobs if isinstance(job, KernelJob) for row in job.rows)
        measured = [name for row in rows for name in estimator.measured(row.case)]
        self.gpus = list(dict.fromkeys([*catalogue(), *measured]))
        self._offers: dict[tuple[object, ...], Offer] = {}
        self.currency = terms.currency
        self.reference, self._items = "", [1.0]
        if len(jobs) > 1:
            self.reference, self._items = self._second_of_work([_USUAL_REFERENCE, *measured])
        pairs = zip(jobs, self._items, strict=True)
        is_dynamics = all(job.ns_per_item for job in jobs)
        self.ns_per_item = sum(job.ns_per_item * items for job, items in pairs) * is_dynamics
        """0 unless every job is molecular dynamics."""

    @property
    def unit(self) -> str:
        return f"{self.reference} seconds" if self.reference else self.jobs[0].unit

    @property
    def use(self) -> str | None:
        """None where the jobs differ in it."""
        use, *others = {job.use for job in self.jobs}
        return None if others else use

    def ns_per_day(self, rate: float) -> float:
        return rate * self.ns_per_item * SECONDS_A_DAY

    def in_fp32(self, offer: Offer) -> Offer | None:
        """The same cards and amounts of work with every kernel in FP32, if that is a change."""
        with contextlib.suppress(NoOfferError):
            return self._fp32.offer(offer.gpu, offer.count) if self._fp32 else None
        return None

    @cached_property
    def _fp32(self) -> "Market | None":
        other = copy.copy(self)
        try:
            other.jobs = [
                resolve(replace(job.spec, precision="fp32"), self.estimator)
                if job.precision == "fp64"
                else job
                for job in self.jobs
            ]
        except InputError:
            return None
        return None if other.jobs == list(self.jobs) else other

    def offer(self, gpu: str, count: int = 1) -> Offer:
        """Raises NoOfferError."""
        key = gpu, count, *self.jobs
        if key not in self._offers:
            self._offers[key] = self._offer(gpu, count)
        return self._offers[key]

    def _offer(self, gpu: str, count: int) -> Offer:
        gpus = count * (catalogue()[gpu].dies if gpu in catalogue() else 1)
        singles = [job.on_one(gpu) for job in self.jobs]
        separate = [_times(one, gpus) for one in singles]
        try:
            pairs = zip(self.jobs, singles, strict=True)
            divided = [job.divided(one, gpu, gpus) if gpus > 1 else one for job, one in pairs]
        except NoOfferError:
            if self.use != INDEPENDENT:
                raise
            divided = []
        if count == 1 and divided:  # A job need not use every die of a card.
            divided = [max(pair, key=_useful_rate) for pair in zip(singles, divided, strict=True)]
        parts = [(divided if job.use == SHARED else separate)[n] for n, job in enumerate(self.jobs)]
        limits: dict[str, float] = defaultdict(float)
        for one, share in zip(singles, self._time_shares(singles), strict=True):
            for name, part in one.limits.items():
                limits[name] += share * part
        total, talking = self._speed(parts), zip(divided, self._time_shares(divided), strict=True)
        return Offer(
            gpu=gpu,
            count=count,
            total=total,
            shared=self._speed(divided) if divided else None,
            separate_rate=self._speed(separate).rate,
            parts=parts,
            singles=singles,
            one_card=self.offer(gpu) if count > 1 else None,
            capacity_bytes=self.estimator.memory_bytes(gpu),
            communication_share=sum(p.row.communication_share * share for p, share in talking),
            limits=dict(limits),
            price=self.prices.get(gpu),
            terms=self.terms,
        )

    def _second_of_work(self, candidates: Sequence[str]) -> tuple[str, list[float]]:
        """A card, and the items of each job that it does in a second of the mix."""
        total = sum(job.spec.weight for job in self.jobs)
        for gpu in candidates:
            with contextlib.suppress(NoOfferError):
                rates = [(job, job.on_one(gpu).row.items_per_second) for job in self.jobs]
                return gpu, [job.spec.weight / total * rate for job, rate in rates]
        raise InputError("no one card has a figure for every job of the mix")

    def _speed(self, parts: Sequence[Estimate]) -> Speed:
        source, *others = {part.source for part in parts}
        fits = all(part.fits_in_memory for part in parts)
        figures = zip(
            *((p.row.items_per_second, p.row.low, p.row.high) for p in parts), strict=True
        )
        rate, low, high = (fits * self._rate(each) for each in figures)
        return Speed(rate, low, high, PROJECTED if others else source)

    def _rate(self, rates: Sequence[float]) -> float:
        if len(rates) == 1:
            return rates[0]
        return 1 / sum(items / rate for items, rate in zip(self._items, rates, strict=True))

    def _time_shares(self, parts: Sequence[Estimate]) -> list[float]:
        times = [self._items[n] / part.row.items_per_second for n, part in enumerate(parts)]
        return [time / sum(times) for time in times]
