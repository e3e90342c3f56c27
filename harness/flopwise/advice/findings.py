"""The answer to the buyer's question, in a few sentences that stand before the table."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from flopwise.advice.cpu import CpuRival
from flopwise.advice.jobs import INDEPENDENT
from flopwise.advice.kernel_job import ASSUMED_PRECISION, KernelJob
from flopwise.advice.offers import Offer
from flopwise.advice.phrases import (
    job_ns_per_day,
    ranged,
    speed_with_range,
    times,
    unit_of_work,
    use_of,
    work_cost,
)
from flopwise.advice.ranking import MAX_COUNT, Ranking
from flopwise.advice.reasons import costs
from flopwise.base.groups import grouped
from flopwise.base.units import format_money, rounded
from flopwise.base.words import count, listed
from flopwise.models.estimates import MEASURED, PROJECTED
from flopwise.models.kernels import model_of
from flopwise.results.measurement import DYNAMICS, Rows
from flopwise.results.selection import rate_range, rate_text

_MOST_COMPARISONS = 4
_MOST_RIVALS_NAMED = 3


def findings(ranking: Ranking, cpu: CpuRival | None, measurements: Rows) -> list[str]:
    if not (able := ranking.candidates):
        among = "the cards that are left" if ranking.left_out else "these cards"
        advice = (
            f"It fits in the memory of none of {among}. "
            "Try a smaller size, or --count with --use shared if the code can divide its memory."
        )
        return [advice if ranking.offers else "No card is left to compare."]
    sentences = [
        *recommendation(ranking, cpu),
        *_unused_limits(ranking),
        *_against_the_dearest(ranking),
        *other_precision(ranking),
        *(_against_the_cpu(able, cpu, wins=False) if cpu else ()),
    ]
    job, *others = ranking.market.jobs
    if isinstance(job, KernelJob) and not others:
        sentences += _fp32_error(job, measurements)
        if job.spec.kernel == DYNAMICS:
            sentences.append(
                "These are flopwise's own steps of pure water, which are several times as fast as "
                "a production code's. To plan for Amber, GROMACS or OpenMM, use --program."
            )
    return sentences


def recommendation(ranking: Ranking, cpu: CpuRival | None) -> Iterator[str]:
    """The best offer, what it costs, and how sure its lead is."""
    market, terms, best = ranking.market, ranking.market.terms, ranking.candidates[0]
    if cpu:
        yield from _against_the_cpu(ranking.candidates, cpu, wins=True)
    if terms.budget and not best.price:
        yield "No card with a known price does the job within the budget."
    limits = ["the budget"] * bool(terms.budget and best.price)
    limits += ["the power limit"] * bool(terms.power_limit_watts)
    title = "Most for the money" if ranking.by_value and best.price else "Fastest"
    within = f" within {listed(limits)}" if limits else ""
    if terms.budget and not best.price:
        within += " of the cards with no price, which may cost more"
    yield (
        f"{title}{within}: {best.name}{use_of(best, market)}, "
        f"at {speed_with_range(best.total, market)}."
    )
    if market.ns_per_item and market.reference:
        pairs = zip(market.jobs, best.parts, strict=True)
        rates = ((rounded(job_ns_per_day(job, part), 3), job.size) for job, part in pairs)
        each = (f"{rate} ns/day on {atoms:,} atoms" for rate, atoms in rates)
        yield f"With all its time on one size, that is {' or '.join(each)}."
    if best.card and best.card.is_amd:
        yield "flopwise does not run on this card, so it cannot check that figure."
    if best.price:
        yield from costs(best, ranking)
    yield from _close_call(ranking)
    yield from _best_value(ranking)
    if slower := [
        o.name for o in ranking.offers if o.is_slower_than_one and (o.price or not terms.budget)
    ]:
        some = listed(slower) if len(slower) <= _MOST_RIVALS_NAMED else f"{len(slower)} of the sets"
        yield f"Sharing one job, {some} would be slower than one card of the same model."


def _close_call(ranking: Ranking) -> Iterator[str]:
    best, *others = ranking.candidates
    overlapping = (o for o in others if ranking.merit(o)[2] > ranking.merit(best)[1])
    rivals = [
        same[0] for gpu, same in grouped(overlapping, lambda o: o.gpu).items() if gpu != best.gpu
    ]
    if not rivals:
        return
    names = [rival.name for rival in rivals[:_MOST_RIVALS_NAMED]]
    names += [count(len(rivals) - len(names), "other")] * (len(rivals) > len(names))
    close = rivals[0]
    is_shared = ranking.market.use != INDEPENDENT
    trial = [o.name if is_shared and o.count > 1 else f"one {o.gpu}" for o in (best, close)]
    ways = [*_advantages(best, close, ranking), *_advantages(close, best, ranking)]
    yield (
        f"Its range overlaps that of {listed(names)}, so its lead is not certain. "
        f"Timing your own work on {listed(trial)} would decide."
        + (f" If they prove level, {', and '.join(ways)}." if ways else "")
    )


def _advantages(offer: Offer, other: Offer, ranking: Ranking) -> Iterator[str]:
    ways = []
    if offer.purchase_price and (saved := (other.purchase_price or 0) - offer.purchase_price) > 0:
        ways.append(f"costs {format_money(saved, ranking.market.currency)} less")
    if offer.watts and (saved := (other.watts or 0) - offer.watts) > 0:
        ways.append(f"draws {saved:,.0f} W less")
    if other.capacity_bytes and (offer.capacity_bytes or 0) > other.capacity_bytes:
        ways.append("has more memory")
    if ways:
        yield f"{offer.name} {listed(ways)}"


def _best_value(ranking: Ranking) -> Iterator[str]:
    able, cheap = ranking.candidates, ranking.best_value
    priced = {offer.gpu for offer in able if offer.price}
    if ranking.by_value or len(priced) < 2 or not (cheap and cheap.price and cheap.total_cost):
        return
    origin = "its price at release" if cheap.price.source == "launch" else "your quote"
    cost = f"{origin} of {format_money(cheap.price.amount, cheap.price.currency)} a card"
    if each := work_cost(cheap, ranking):
        cost = f"{each} per {unit_of_work(ranking)[0]}"
    least = cheap.total.low / cheap.total_cost
    rivals = {o.gpu for o in able if o.total_cost and o.total.high / o.total_cost > least}
    rivals.discard(cheap.gpu)
    level = "".join(f" Its range overlaps that of the {name}." for name in rivals)
    if len(rivals) > 1:
        level = f" Its range overlaps those of {len(rivals)} other cards."
    yield f"Most for the money: {cheap.name}, at {cost}, by its {cheap.total.source} speed.{level}"


def _unused_limits(ranking: Ranking) -> Iterator[str]:
    terms, best = ranking.market.terms, ranking.candidates[0]
    room = terms.most_cards(best.price, best.card)
    if 2 <= room < math.inf and all(offer.count == 1 for offer in ranking.offers):
        yield f"Your limits allow several cards. Add --count {MAX_COUNT} to weigh those too."


def _against_the_dearest(ranking: Ranking) -> Iterator[str]:
    """A card with no price is a data-centre one, which the buyer takes for the dear choice."""
    able = [offer for offer in ranking.offers if offer.fits_in_memory]
    singles = [offer for offer in able if offer.count == 1]
    if not ranking.named or not singles:
        return
    dear = max(singles, key=lambda offer: (offer.purchase_price or math.inf, offer.total.rate))
    others = sorted((offer for offer in able if offer.gpu != dear.gpu), key=lambda o: -o.count)
    for offer in others[:_MOST_COMPARISONS]:
        own, its = offer.total, dear.total
        ends = _fraction(own.low / its.high), _fraction(own.high / its.low)
        source = ranged(own.source if own.source == its.source else PROJECTED, *ends)
        yield (
            f"{offer.name}{use_of(offer, ranking.market)}: {_fraction(own.rate / its.rate)} "
            f"the speed of one {dear.gpu} ({source})."
        )


def _fraction(ratio: float) -> str:
    return times(ratio) if ratio >= 0.1 else f"1/{1 / ratio:.0f}"


def other_precision(ranking: Ranking) -> Iterator[str]:
    market = ranking.market
    if all(job.spec.precision or job.precision != ASSUMED_PRECISION for job in market.jobs):
        return
    text = "FP64 is assumed, since you gave no --precision."
    if singles := list(filter(None, (market.in_fp32(offer) for offer in ranking.candidates))):
        best, now = max(singles, key=ranking.merit), ranking.candidates[0]
        choice = "it would still be" if best.name == now.name else "the choice would be"
        gain = times(best.total.rate / now.total.rate)
        text += f" In FP32 {choice} {best.name}, at {gain} that speed ({best.total.source})."
    yield text


def _against_the_cpu(able: Sequence[Offer], cpu: CpuRival, *, wins: bool) -> Iterator[str]:
    """For the sizes at which the CPU beats every card, or else for the others."""
    for n in [n for n in range(len(cpu.jobs)) if cpu.beats(able, n) == wins][:_MOST_COMPARISONS]:
        row, source = cpu.estimates[n].row, cpu.estimates[n].source
        size = f"{row.extent:,} {row.size.unit}" if row.size and cpu.jobs[1:] else "this size"
        whose = f"your {row.device}" if row.own else f"the {row.device} of {Path(row.file).name}"
        text = (
            f"At {size}, {whose} does {rate_text(row)} on "
            f"{count(row.threads, 'thread')} "
            f"({ranged(source, *rate_range(row))})."
        )
        if wins:
            yield f"A CPU beats every card here. {text}"
            continue
        slowest = min(able, key=lambda offer: offer.parts[n].row.items_per_second)
        part = slowest.parts[n]
        ratio = _fraction(part.row.items_per_second / row.items_per_second)
        ends = _fraction(part.row.low / row.high), _fraction(part.row.high / row.low)
        source = ranged(MEASURED if part.source == source == MEASURED else PROJECTED, *ends)
        yield f"{text} The slowest here, {slowest.name}, has {ratio} that speed ({source})."


def _fp32_error(job: KernelJob, measurements: Rows) -> Iterator[str]:
    """What the buyer gives up for FP32's speed."""
    own = job.rows[-1]
    twins = {
        row.precision: row
        for row in measurements
        if row.device == own.device
        and row.case.replace(row.precision, "", 1) == own.case.replace(own.precision, "", 1)
    }
    error = len(twins) == 2 and model_of(own).fp32_error(*(twins[name] for name in sorted(twins)))
    if error and error.sentence:
        yield error.sentence
