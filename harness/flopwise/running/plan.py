"""Chooses the cases of a run from those that the binaries list."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flopwise.base.errors import InputError
from flopwise.launch.binaries import Binary
from flopwise.launch.placement import Placement
from flopwise.results.names import CEILING_KERNEL, CaseName, name_pattern
from flopwise.running.request import Request, Suite


@dataclass(frozen=True)
class Case:
    name: str
    binary: Binary
    ranks: int
    listing: Mapping[str, Any]
    """Its entry in the binary's `--list`."""
    supporting: bool = False
    """Whether it is measured only as another case's ceiling or baseline."""

    @property
    def suite(self) -> Suite:
        return Suite(self.listing["suite"])

    def needs(self) -> set[str]:
        ceiling = self.listing.get("ceiling")
        names = {self.listing.get("baseline"), ceiling and CaseName.parse(self.name).of(ceiling)}
        return {name for name in names if name}


def default_ranks(placement: Placement, visible_gpus: int) -> list[int]:
    if placement.fixed_ranks:
        return [placement.fixed_ranks]
    gpus = len(set(placement.device.split(","))) if placement.device else visible_gpus
    return [1, max(gpus, 2)]


def most_ranks_on_gpus(cases: Iterable[Case]) -> int:
    on_gpus = (case.ranks for case in cases if CaseName.parse(case.name).backend != "cpu")
    return max(on_gpus, default=1)


def list_cases(
    binaries: Iterable[Binary], ranks: Sequence[int], placement: Placement, seconds: float
) -> list[Case]:
    """Every case, in the order of running. Ceilings lead, so that a cut-off run has them."""
    ordered = sorted(binaries, key=lambda binary: binary.kernel != CEILING_KERNEL)
    return [
        Case(listing["name"], binary, count, listing)
        for count in ranks
        for binary in ordered
        for listing in binary.list_cases(count, placement, seconds)
    ]


def choose(cases: Sequence[Case], request: Request, only_kernels: Sequence[str]) -> list[Case]:
    """The cases asked for, with those that they need."""
    offered, matching = _matching(cases, request, only_kernels)
    wanted = {case.name for case in matching if case.suite.size <= request.chosen_suite.size}
    if not wanted:
        raise InputError(_why_none(request, offered, matching))
    names = set(wanted)
    while more := {name for case in cases if case.name in names for name in case.needs()} - names:
        names |= more
    return [
        replace(case, supporting=case.name not in wanted) for case in cases if case.name in names
    ]


def why_without(count: int, cases: Sequence[Case], request: Request, only: Sequence[str]) -> str:
    """For a number of ranks that was asked for, and of which no case was chosen."""
    offered, matching = _matching([case for case in cases if case.ranks == count], request, only)
    return f"On {count} ranks, {_why_none(replace(request, ranks=[count]), offered, matching)}"


def _matching(
    cases: Sequence[Case], request: Request, only_kernels: Sequence[str]
) -> tuple[list[Case], list[Case]]:
    """The cases of those kernels, and those of them that the filter matches."""
    pattern = name_pattern(request.filter)
    offered = [case for case in cases if not only_kernels or case.binary.kernel in only_kernels]
    # Names copied from a result file carry Google Benchmark's suffix.
    return offered, [
        case
        for case in offered
        if pattern.search(case.name) or pattern.search(f"{case.name}/manual_time")
    ]


def _why_none(request: Request, offered: Sequence[Case], matching: Sequence[Case]) -> str:
    asked = f"matches --filter {request.filter!r}" if request.filter else "is left to run"
    problem = f"no case of the {request.chosen_suite} suite {asked}."
    if matching:
        suite = min((case.suite for case in matching), key=lambda suite: suite.size)
        return f"{problem} With --suite {suite} there is {_first_in(matching, suite)}."
    counts = " and ".join(map(str, request.ranks or ()))
    workloads = dict.fromkeys("/".join(case.name.split("/")[:2]) for case in offered)
    if not workloads:
        return f"{problem} None runs with {counts} ranks."
    return (
        f"{problem} Names look like {offered[-1].name}, here with {counts} ranks (see --ranks). "
        f"The workloads are {', '.join(workloads)}."
    )


def _first_in(cases: Sequence[Case], suite: Suite) -> str:
    return next(case.name for case in cases if case.suite is suite)
