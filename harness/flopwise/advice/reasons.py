"""Why one card, or a set of them, comes out as it does, in sentences."""

from collections.abc import Iterator

from flopwise.advice.cpu import CpuRival
from flopwise.advice.jobs import INDEPENDENT
from flopwise.advice.offers import Market, Offer
from flopwise.advice.phrases import (
    gigabytes,
    rounded_money,
    speed,
    times,
    unit_of_work,
    work_cost,
    years,
)
from flopwise.advice.ranking import Ranking
from flopwise.base.units import format_money, rounded
from flopwise.base.words import listed
from flopwise.hardware.links import link_of
from flopwise.models.estimates import MEASURED, PROJECTED
from flopwise.models.kernels import model_of

_OLDEST_IN_CUDA_13 = 7.5


def main_limit(offer: Offer, market: Market) -> str:
    """A key of `Offer.limits`, `communication`, or "" where it is not known."""
    talking = offer.communication_share * (market.use != INDEPENDENT)
    shares = {name: share * (1 - talking) for name, share in offer.limits.items()}
    shares["communication"] = talking
    return max(shares, key=shares.__getitem__) if offer.limits else ""


def sentences(offer: Offer, ranking: Ranking, cpu: CpuRival | None) -> list[str]:
    return [
        *_source(offer),
        *(_limit(offer, ranking.market) if offer.fits_in_memory else ()),
        *_links(offer, ranking.market),
        *_memory(offer),
        *_fp32(offer, ranking.market),
        *(_against_the_cpu(offer, cpu) if cpu else ()),
        *costs(offer, ranking),
    ]


def _source(offer: Offer) -> Iterator[str]:
    if bases := sorted({one.basis for one in offer.singles} - {""}):
        yield f"Not measured: projected from the {' and the '.join(bases)}."
    elif offer.total.source != MEASURED and any(one.row.case for one in offer.singles):
        alone = all(one.source == MEASURED for one in offer.singles)
        yield f"Projected from this card's measurements {'alone' if alone else 'at other sizes'}."
    yield from filter(None, dict.fromkeys(one.evidence for one in (*offer.singles, *offer.parts)))
    if not (card := offer.card):
        return
    if card.is_amd:
        yield "flopwise does not run on AMD's cards: this rests on other people's figures alone."
    elif float(card.compute_capability) < _OLDEST_IN_CUDA_13:
        yield "It needs CUDA 12, since CUDA 13 has dropped it."
    if card.dies > 1:
        yield f"Each card is {card.dies} GPUs, and counts as that many."


def _fp32(offer: Offer, market: Market) -> Iterator[str]:
    if (other := market.in_fp32(offer)) and other.fits_in_memory:
        rate = other.total.rate
        gain = f"be {times(rate / offer.total.rate)} as fast" if offer.fits_in_memory else "fit"
        yield f"In FP32 it would {gain}, at {speed(rate, market)} ({other.total.source})."


def _links(offer: Offer, market: Market) -> Iterator[str]:
    if offer.count == 1 or not (offer.card and offer.shared):
        return
    name, link = link_of(offer.card, offer.count)
    share, separate = offer.communication_share, offer.separate_rate
    if market.use != INDEPENDENT and offer.shared.rate and offer.shared.source != MEASURED:
        lack = ", since this card cannot copy to a peer" if link.staged else ""
        cost = f"takes {share:.0%} of the time" if share >= 0.005 else "costs nothing here"
        yield f"The cards talk over {name}{lack}. Sharing the job {cost}."
        if link.staged:
            yield (
                f"Such copies are taken to reach {link.bytes_per_second / 1e9:.0f} GB/s, the share "
                "of the slot's rate that pairs of RTX 5090s reached. Pairs of RTX 4090s have "
                "reached only 6 to 12 GB/s, so the range goes down to "
                f"{link.least_bytes_per_second / 1e9:g} GB/s. flopwise has not run on two GPUs."
            )
    if separate and (one := offer.one_card) and one.shared and one.shared.rate:
        gain = times(offer.shared.rate / one.shared.rate)
        yield (
            f"Sharing one job they are {gain} as fast as one card ({offer.shared.source}). "
            f"With a job each they are {offer.count} times as fast, at {speed(separate, market)}."
        )


def _against_the_cpu(offer: Offer, cpu: CpuRival) -> Iterator[str]:
    if stated := cpu.jobs[0].rows[0].size:
        size = cpu.beaten_from(offer.gpu)
        if size is None:
            yield "One card is slower than the CPU at the largest size that was measured."
        elif size <= cpu.sizes[0].row.extent:
            yield f"One card beats the CPU at every size from {size:,} {stated.unit} up."
        else:
            yield f"One card beats the CPU from about {size:,} {stated.unit} (projected)."


def costs(offer: Offer, ranking: Ranking) -> Iterator[str]:
    """What it costs to buy and to run, against a rent or the card that it would have to match."""
    terms, currency, rival = offer.terms, ranking.market.currency, ranking.best_value
    if (even := ranking.break_even(offer)) and rival:
        price, low, high = (rounded_money(amount, currency) for amount in even)
        source = MEASURED if offer.total.source == rival.total.source == MEASURED else PROJECTED
        yield (
            f"It has no price. It would break even with the {rival.name} "
            f"at {price} a card ({source}, {low} to {high})."
        )
    if offer.price and offer.purchase_price:
        price, each = (
            format_money(x, currency) for x in (offer.purchase_price, offer.price.amount)
        )
        items = [f"{offer.count} cards at {each}" if offer.count > 1 else f"the card at {each}"]
        if terms.host_price:
            items.append(f"the host at {format_money(terms.host_price, currency)}")
            yield f"It costs {price}: {listed(items)}."
        else:
            left = format_money((terms.budget or 0) - offer.purchase_price, currency)
            rest = f" That leaves {left} of the budget for the host." * bool(terms.budget)
            yield f"It costs {price} without the host{f' ({items[0]})' * (offer.count > 1)}.{rest}"
        if offer.watts:
            yield f"With the host it draws up to {offer.watts:,.0f} W."
    if offer.total_cost and (each := work_cost(offer, ranking)):
        power = "with" if terms.price_per_kwh else "without"
        yield (
            f"Over {years(terms.years)}, {power} electricity, that comes to "
            f"{format_money(offer.total_cost, currency)}, or {each} per {unit_of_work(ranking)[0]}."
        )
    if rent := ranking.rent(offer):
        hours = rent.buying_wins_from_hours
        verdict = "Renting is cheaper, however much it is used"
        if hours:
            verdict = f"Buying is cheaper from about {rounded(hours)} hours of use a year"
        yield (
            f"The same work on rented {rent.gpu} cards costs "
            f"{format_money(rent.per_hour, currency)} an hour. {verdict}."
        )


def _limit(offer: Offer, market: Market) -> Iterator[str]:
    if not (card := offer.card) or not offer.limits:
        return
    limit = max(offer.limits, key=offer.limits.__getitem__)
    wants_fp64 = any(job.precision == "fp64" for job in market.jobs)
    teraflops = 2 * card.cycles_per_second / 1e12
    rate = (
        f"FP64 runs at 1/{1 / card.fp64_share:.0f} of FP32 on this card "
        f"({card.fp64_lanes * teraflops:.3g} against {card.fp32_lanes * teraflops:.3g} Tflop/s)"
    )
    if limit == "fp64":
        yield f"{rate}, and the job waits for those lanes."
    else:
        if wants_fp64:
            yield f"{rate}, which is not the main limit here."
        if main_limit(offer, market) == "communication":
            return
        tail = model_of(max(offer.singles, key=lambda one: one.limits.get("latency", 0)).row).tail
        bandwidth = card.memory_bytes_per_second / 1e9
        yield {
            "memory": f"Its memory sets the pace, at {bandwidth:,.0f} GB/s.",
            "launches": "The job is so small that launching kernels takes most of its time.",
            "latency": f"The job cannot fill the card, which waits for {tail}.",
        }.get(limit, f"Its {card.sms} SMs at {card.clock_hz / 1e9:.2f} GHz set the pace.")


def _memory(offer: Offer) -> Iterator[str]:
    if all(model_of(one.row).works_in_batches for one in offer.singles):
        kernel = offer.singles[0].row.kernel
        yield f"It fits in memory, since the {kernel} works in batches when memory is short."
    elif offer.capacity_bytes:
        verdict = "fits" if offer.fits_in_memory else "does not fit"
        whose = "the card's" if offer.count == 1 else "each card's"
        needs = f"{gigabytes(offer.memory_bytes)} of {whose} {offer.capacity_bytes / 2**30:.0f} GiB"
        yield f"It {verdict} in memory: it needs {needs}."
