"""Hold `advise`'s projections against measurements and published figures.

    PYTHONPATH=harness:plots python tools/check_projection.py results/*.json

Every card in the result files, and every part of one, is projected from the H100 SXM's rows alone.
So are the cards in results/published/stencils.csv, and the speed-ups of several cards there and in
md.csv. It exits with 1 if a median error is over its limit.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flopwise.base.groups import grouped
from flopwise.hardware.cards import Card, catalogue
from flopwise.hardware.links import link_of
from flopwise.models.estimates import Estimator
from flopwise.models.programs import PROGRAMS, MdStep, on_several_gpus
from flopwise.models.ranks import ProjectedStep, predict
from flopwise.models.sizes import at_size
from flopwise.models.value import Ranged
from flopwise.results.comparable import comparable
from flopwise.results.file import ResultFile, read_result
from flopwise.results.measurement import Measurement
from flopwise.results.published import fluidx3d_on_one_gpu, md_speedups, stencil_speeds
from flopwise.results.tabulation import tabulate

BASIS = "H100 SXM"
HALO = "halo/512/fp32/gpu/ranks:1"
WHOLE_CARD_LIMIT, LIMIT = 0.10, 0.15


@dataclass(frozen=True)
class Trial:
    name: str
    projected: Ranged
    true: float

    @property
    def error(self) -> float:
        return self.projected[0] / self.true - 1

    @property
    def in_range(self) -> bool:
        return self.projected[1] <= self.true <= self.projected[2]


def rates(row: Measurement, over: float = 1) -> Ranged:
    return row.items_per_second / over, row.low / over, row.high / over


def speedups(step: ProjectedStep | MdStep, alone_seconds: float) -> Ranged:
    times = step.seconds, step.slowest_seconds, step.fastest_seconds
    likely, low, high = (alone_seconds / seconds for seconds in times)
    return likely, low, high


@dataclass(frozen=True)
class Check:
    title: str
    trials: Sequence[Trial]
    limit: float | None

    @property
    def median_error(self) -> float:
        return statistics.median(abs(trial.error) for trial in self.trials)


def card_of(result: ResultFile) -> Card | None:
    """The catalogue's card, with the SMs that the run had."""
    card = catalogue().get(next(iter(result.gpu_models), ""))
    if not card or not (part := result.about.get("partial_gpu")):
        return card
    if not (share := re.fullmatch(r"([\d.]+)% of SMs", part)):
        return None
    seen = result.about["gpus"][0]["sms"]
    sms = seen if seen < card.sms else round(card.sms * float(share[1]) / 100)
    return replace(card, name=result.card(card.name), sms=sms)


def measured_checks(results: Sequence[ResultFile], estimator: Estimator) -> Iterator[Check]:
    plain = {row.case: row for row in estimator.plain_cases()}
    for result in results:
        if not (card := card_of(result)) or card.name == BASIS:
            continue
        trials = [
            Trial(row.case, rates(projected.row), row.items_per_second)
            for row in tabulate(result).measurements
            if row.case in plain
            and comparable(row, plain[row.case])
            and (projected := estimator.projected(card, row.case))
        ]
        if trials:
            yield Check(card.name, trials, WHOLE_CARD_LIMIT if card.name in catalogue() else LIMIT)


def stencil_check(estimator: Estimator) -> Check:
    """Of ratios to the H100 SXM, since the programs differ. AMD's cards are made from these."""
    speeds, ours = fluidx3d_on_one_gpu(), estimator.measured(HALO)[BASIS].items_per_second
    trials = [
        Trial(name, rates(found.row, ours), row.cells_per_second / speeds[BASIS].cells_per_second)
        for name, row in speeds.items()
        if not catalogue()[name].is_amd and (found := estimator.projected(catalogue()[name], HALO))
    ]
    return Check("halo against FluidX3D, one card", trials, LIMIT)


def several_stencils(estimator: Estimator) -> Iterator[Check]:
    """Speed-ups over a study's fewest cards. FluidX3D's grid grows with them, and PFFDTD's not."""
    for program, rows in grouped(stencil_speeds(), lambda row: row.program).items():
        trials = []
        for first, *others in grouped(rows, lambda r: (r.card, r.workload, r.cells)).values():
            card = catalogue()[first.card]
            if not (one := estimator.estimate(card, HALO)):
                continue
            sized = at_size([one], round(first.cells ** (1 / 3))).row if first.cells else one.row
            base, *steps = (
                predict(sized, row.gpus, link_of(card, row.gpus)[1], weak=not row.cells)
                for row in (first, *others)
            )
            for row, step in zip(others, steps, strict=True):
                alone = base.seconds * (1 if row.cells else row.gpus / first.gpus)
                true = row.cells_per_second / first.cells_per_second
                trials.append(Trial(f"{row.gpus} × {card.name}", speedups(step, alone), true))
        yield Check(f"halo against {program}, several cards", trials, None)


def several_in_dynamics(estimator: Estimator) -> Iterator[Check]:
    """The programs' law, which is fitted to these, and flopwise's PME, which is not."""
    for program, pairs in grouped(md_speedups(), lambda pair: pair[0].program).items():
        by_law, by_pme = [], []
        for one, row in pairs:
            card, true = catalogue()[row.card], row.ns_per_day / one.ns_per_day
            name, alone = f"{row.gpus} × {card.name}, {row.workload}", one.step_seconds
            step = MdStep(seconds=alone, fastest_seconds=alone, slowest_seconds=alone)
            step = on_several_gpus(step, card, program, row.atoms, row.gpus)
            by_law.append(Trial(name, speedups(step, alone), true))
            case = f"pme/{row.workload.split()[0].lower()}/fp32/gpu/ranks:1"
            if not card.is_amd and (ours := estimator.estimate(card, case)):
                shared = predict(ours.row, row.gpus, link_of(card, row.gpus)[1], weak=False)
                by_pme.append(Trial(name, speedups(shared, ours.row.seconds), true))
        title = f"{PROGRAMS[program].title}, several cards"
        yield Check(f"--program against {title}", by_law, LIMIT)
        yield from [Check(f"pme against {title}", by_pme, None)] * bool(by_pme)


def checks(paths: Sequence[Path]) -> list[Check]:
    results = [read_result(path) for path in paths]
    rows = [row for result in results for row in tabulate(result).measurements]
    estimator = Estimator([row for row in rows if row.device == BASIS])
    if not estimator.measured(HALO):
        return []
    several = [*several_stencils(estimator), *several_in_dynamics(estimator)]
    return [*measured_checks(results, estimator), stencil_check(estimator), *several]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", nargs="+", type=Path)
    arguments = parser.parse_args()
    if not (found := checks(arguments.results)):
        parser.error(f"there is nothing to check: give the {BASIS}'s file")
    for check in found:
        inside = sum(trial.in_range for trial in check.trials)
        limit = f" (limit {check.limit:.0%})" if check.limit else ""
        print(f"{check.title}: median error {check.median_error:.1%}{limit}", end=", ")
        print(f"{inside} of {len(check.trials)} within the range")
        for trial in check.trials:
            print(f"  {trial.name:56} {trial.error:+7.1%}{'' if trial.in_range else '  outside'}")
    sys.exit(any(check.limit and check.median_error > check.limit for check in found))


if __name__ == "__main__":
    main()
