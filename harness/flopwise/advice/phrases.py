"""Speeds, costs and sizes as the advice writes them."""

import math

from flopwise.advice.jobs import INDEPENDENT, SHARED, ResolvedJob
from flopwise.advice.offers import Market, Offer, Speed
from flopwise.advice.ranking import Ranking
from flopwise.base.units import (
    SECONDS_A_DAY,
    format_count,
    format_money,
    format_rate,
    raised,
    rounded,
)
from flopwise.models.estimates import Estimate


def times(ratio: float) -> str:
    if 0.995 <= ratio < 1.095:
        return f"{ratio:.2f}×"
    return f"{ratio:.0f}×" if ratio >= 9.95 else f"{ratio:#.2g}×"


def gigabytes(size: float) -> str:
    amount = size / 2**30
    return f"{amount:,.0f} GiB" if amount >= 100 else f"{max(amount, 0.01):.3g} GiB"


def rounded_money(amount: float, currency: str) -> str:
    """To the two digits that a projection can bear."""
    return format_money(float(f"{amount:.2g}"), currency)


def figure(rate: float, market: Market) -> str:
    """A speed without its unit."""
    if market.ns_per_item:
        return rounded(market.ns_per_day(rate), 3)
    return times(rate) if market.reference else format_count(rate)


def speed(rate: float, market: Market) -> str:
    if market.ns_per_item:
        return f"{figure(rate, market)} ns/day"
    if market.reference:
        return f"{times(rate)} the speed of one {market.reference}"
    return format_rate(rate, market.unit)


def ranged(source: str, low: str, high: str) -> str:
    return source if low == high else f"{source}, {low} to {high}"


def speed_with_range(total: Speed, market: Market) -> str:
    ends = figure(total.low, market), figure(total.high, market)
    return f"{speed(total.rate, market)} ({ranged(total.source, *ends)})"


def job_ns_per_day(job: ResolvedJob, part: Estimate) -> float:
    """Of a program's job that has the cards to itself."""
    return part.row.items_per_second * job.ns_per_item * SECONDS_A_DAY * part.fits_in_memory


def use_of(offer: Offer, market: Market) -> str:
    """Words to follow the offer's name. None for one card."""
    words = {INDEPENDENT: " with a job on each card", SHARED: " sharing one job", None: ""}
    return words[market.use] * (offer.count > 1)


def unit_of_work(ranking: Ranking) -> tuple[str, float]:
    """An amount of work to give the cost of, such as `µs`, and the items in it."""
    market, best = ranking.market, ranking.best_value
    if market.ns_per_item:
        return "µs", 1000 / market.ns_per_item
    if market.reference:
        return f"{market.reference} hour", 3600
    power = 3 * math.ceil(-math.log10((best and best.cost_per_item) or 1) / 3)
    return f"10{raised(power)} {market.unit}", 10.0**power


def work_cost(offer: Offer, ranking: Ranking) -> str:
    """Empty where it is not known."""
    cost = (offer.cost_per_item or 0) * unit_of_work(ranking)[1]
    return format_money(float(f"{cost:.3g}"), ranking.market.currency) if cost else ""


def years(number: float | None) -> str:
    return "1 year" if number == 1 else f"{number:g} years"
