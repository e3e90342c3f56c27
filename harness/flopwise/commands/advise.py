"""`flopwise advise`"""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flopwise.base.errors import InputError
from flopwise.commands import options
from flopwise.commands.options import amount, text


class Order(StrEnum):
    SPEED = "speed"
    VALUE = "value"


class Use(StrEnum):
    INDEPENDENT = "independent"
    SHARED = "shared"


class ProgramName(StrEnum):
    AMBER = "amber"
    GROMACS = "gromacs"
    OPENMM = "openmm"


def advise(
    program: Annotated[
        ProgramName | None, typer.Option(case_sensitive=False, help="Answer in its ns/day.")
    ] = None,
    kernel: Annotated[
        str | None,
        text("K", "avalanche, pme, halo or md. Default: the first three, equally."),
    ] = None,
    precision: Annotated[
        options.Precision | None,
        typer.Option(help="A kernel's arithmetic. Default: fp64; md: fp32."),
    ] = None,
    workload: Annotated[str | None, text("NAME", "Such as gap or stmv.")] = None,
    size: Annotated[
        list[str] | None,
        text(
            "N", "Atoms, starting electrons, or cells along an edge, such as 2M. May be repeated."
        ),
    ] = None,
    pme: Annotated[
        list[Path] | None, text("FILE", "Take a size from an Amber prmtop or a PQR file.")
    ] = None,
    timestep: Annotated[
        float | None, amount("FS", "The program's time step. Default: 2.", min=0.25, max=8)
    ] = None,
    mix: Annotated[
        str | None, text("JOBS", "Jobs with their shares of the time: pme/stmv/fp32=3,avalanche=1.")
    ] = None,
    use: Annotated[
        Use | None,
        typer.Option(help="A job on each card, or one over all. Default: shared only for halo."),
    ] = None,
    gpu: Annotated[
        list[str] | None, text("NAME", 'Only this card, or "4x NAME". May be repeated.')
    ] = None,
    cards: Annotated[Path | None, text("FILE", "Cards that the catalogue lacks, as TOML.")] = None,
    count: Annotated[int, options.whole("Weigh up to N of each card.", most=None)] = 1,
    budget: Annotated[str | None, text("AMOUNT", "The most to spend, with the host.")] = None,
    power_limit: Annotated[str | None, text("WATTS", "The most to draw, with the host.")] = None,
    prices: Annotated[
        Path | None, text("FILE", "Your quotes, as CSV. Default: at release.")
    ] = None,
    price_column: options.PriceColumn = None,
    host_price: Annotated[str | None, text("AMOUNT", "Of the machine without its cards.")] = None,
    host_watts: Annotated[str | None, text("WATTS", "Its power. Default: 400.")] = None,
    years: Annotated[
        float | None, amount("YEARS", "Of use, for the cost of the work.", min=0.05, max=30)
    ] = None,
    electricity: Annotated[str | None, text("PRICE", "Of a kWh.")] = None,
    rent: Annotated[
        list[str] | None, text("CARD=PRICE", "An hour of one rented card. May be repeated.")
    ] = None,
    order: Annotated[Order, typer.Option("--by", help="What to rank by.")] = Order.SPEED,
    results: Annotated[
        list[Path] | None,
        text("PATH", "Result files to use beside the bundled ones. Default: yours."),
    ] = None,
    output: Annotated[
        Path | None, text("DIR", "Write index.html and a PDF of one page here.", "--output", "-o")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Rank cards for your program or kernel, size, budget and power, and say why."""
    from flopwise.advice import evidence, findings, question, ranking
    from flopwise.advice.cpu import cpu_rival
    from flopwise.advice.document import document
    from flopwise.advice.jobs import JobSpec
    from flopwise.advice.kernel_job import kernels
    from flopwise.advice.offers import Market
    from flopwise.advice.purchase import Terms, parse_watts
    from flopwise.advice.table import print_ranking
    from flopwise.base import terminal
    from flopwise.hardware.cards import catalogue, catalogue_with
    from flopwise.inputs.cards import read_cards
    from flopwise.inputs.prices import currency_of, parse_amount, parse_rate, price_list
    from flopwise_plots.folder import refuse_foreign

    if program and kernel is not None:
        raise InputError("give --program or --kernel. To weigh both, use --mix amber/60k=1,halo=1")
    if pme and kernel not in (None, "pme"):
        raise InputError("--pme FILE goes with --program or --kernel pme")
    if output:
        refuse_foreign(output, "advise")
    usual = JobSpec(
        kernel=str(program or kernel or "pme" * bool(pme)),
        precision=str(precision or ""),
        use=str(use or ""),
        timestep_fs=timestep,
    )
    with catalogue_with(read_cards(cards) if cards else []):
        price_of = price_list(prices, price_column)
        currency = currency_of(price_of)
        terms = Terms(
            budget=_given(budget, parse_amount, "--budget", currency),
            power_limit_watts=_given(power_limit, parse_watts, "--power-limit"),
            host_price=_given(host_price, parse_amount, "--host-price", currency),
            host_watts=_given(host_watts, parse_watts, "--host-watts"),
            price_per_kwh=_given(electricity, parse_rate, "--electricity", currency),
            years=years,
            currency=currency,
            rents_per_hour=question.rents_of(rent or [], list(catalogue()), currency),
        )
        known = evidence.gather(results or [])
        specs = question.job_specs(
            usual,
            mix=mix,
            workload=workload,
            sizes=[*(size or ()), *map(_atoms_in, pme or ())],
            all_kernels=kernels(known.estimator),
        )
        jobs = question.jobs_of(specs, known.estimator)
        known.note_doubts(jobs)
        market = Market(jobs, known.estimator, price_of, terms)
        ranked = ranking.rank(market, gpu or [], count=count, by_value=order == Order.VALUE)
        cpu = cpu_rival(jobs, known.measurements)
        sentences = findings.findings(ranked, cpu, known.measurements)
        if not as_json:
            print_ranking(ranked, sentences, cpu, terminal.console())
        page = None
        if output:
            from flopwise.advice.page import write_advice

            page = str(write_advice(ranked, sentences, cpu, output))
        if as_json:
            terminal.print_json(document(ranked, sentences, cpu) | {"page": page})
        elif output:
            print(f"Page: {page}, and {output / 'advice.pdf'}")


def _given(typed: str | None, parse: Callable[..., float], *more: str) -> float | None:
    return None if typed is None else parse(typed, *more)


def _atoms_in(path: Path) -> str:
    from flopwise.inputs.load import count_atoms

    return str(count_atoms(path))
