"""What a report needs beyond its files: the catalogue, prices, projections and counted work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flopwise.advice.cards import catalogue
from flopwise.advice.estimates import PROJECTED, Estimate, Estimator
from flopwise.advice.jobs import PRECISIONS
from flopwise.advice.prices import LAUNCH_CURRENCY, Price
from flopwise.advice.work import roofline_counts
from flopwise.results.digests import Tables
from flopwise.results.names import CaseName
from flopwise_plots.selection import headline, is_one_card, plain
from flopwise_plots.tables import Background, CardFacts, Measurement, Projection


def _card_facts(prices: Mapping[str, Price]) -> Background:
    cards = {
        name: CardFacts(kind=card.kind, fp64_share=card.fp64_share)
        for name, card in catalogue().items()
    }
    for name, price in prices.items():
        known = cards.get(name, CardFacts())
        cards[name] = replace(known, price=price.amount, price_source=price.source)
    currency = next((price.currency for price in prices.values()), LAUNCH_CURRENCY)
    return Background(cards=cards, currency=currency)


def without_projections(rows: Sequence[Measurement], prices: Mapping[str, Price]) -> Background:
    """For a table of measurements: their cards, and the workloads that a report would show."""
    return replace(_card_facts(prices), buying_workloads=_buying_workloads(Estimator(rows)))


def _buying_workloads(estimator: Estimator) -> dict[str, str]:
    return {
        kernel: CaseName.parse(case).workload
        for kernel in {row.kernel for row in estimator.plain_cases()}
        for precision in reversed(PRECISIONS)
        if (case := estimator.headline_case(kernel, precision))
    }


def background(
    tables: Tables, prices: Mapping[str, Price], bundled: Sequence[Measurement] | None
) -> Background:
    """Projections are calibrated on the tables and on `bundled`. With None, there are none."""
    rows = plain(tables.measurements)
    own = [row for row in tables.measurements if row.own]
    estimator = Estimator(tables.measurements if bundled is None else [*own, *bundled])
    buying = _buying_workloads(estimator)
    common = headline(rows, list(buying.items()))
    cases = {
        case
        for kernel, same in common.items()
        for workload in (same[0].workload, buying.get(kernel, ""))
        for precision in PRECISIONS
        if bundled is not None and (case := estimator.headline_case(kernel, precision, workload))
    }
    return replace(
        _card_facts(prices),
        other_cards=list(_other_cards(estimator, sorted(cases), rows)),
        buying_workloads=buying,
        counts={
            (row.machine, row.case): counts
            for same in common.values()
            for row in same
            if row.ranks == 1 and (counts := roofline_counts(row))
        },
        ceilings=tables.ceilings,
    )


def _other_cards(
    estimator: Estimator, cases: Sequence[str], rows: Sequence[Measurement]
) -> Iterator[Measurement]:
    """A card that the case would not fit on is left out."""
    measured = {(row.device, row.case) for row in rows if is_one_card(row)}
    shown = {row.machine for row in rows if not row.own}
    for case in cases:
        for name, card in catalogue().items():
            if (name, case) in measured or not (estimate := estimator.estimate(card, case)):
                continue
            if estimate.source != PROJECTED:
                machine = estimate.row.machine + " (bundled)" * (estimate.row.machine not in shown)
                yield replace(estimate.row, machine=machine, own=False)
            elif estimate.fits_in_memory:
                yield _projection(estimate)


def _projection(estimate: Estimate) -> Projection:
    """Of the row that it was scaled from, it keeps only the case and what the model gives."""
    kept = {"device", "case", "kernel", "workload", "precision", "backend", "options", "gpus"}
    kept |= {"unit", "items_per_second", "low", "high", "seconds", "definition_hash", "revision"}
    values = {name: getattr(estimate.row, name) for name in kept}
    return Projection(machine=f"projected from {estimate.basis}", **values)
