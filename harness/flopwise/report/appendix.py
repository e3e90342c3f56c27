"""The page's lists: machines with their timings, and cases that have none or are not alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flopwise.base.groups import grouped
from flopwise.base.units import si
from flopwise.base.words import natural
from flopwise.results.fields import GPU_THROTTLED
from flopwise.results.labels import Labels, resources
from flopwise.results.measurement import Measurement, Omission, Rows
from flopwise.results.names import CEILING_KERNEL
from flopwise.results.noise import ceiling_share, why_too_busy
from flopwise.results.selection import rate_text

_MOST_LISTED_TIMINGS = 4000
_MOST_NOTICES = 100


@dataclass(frozen=True)
class ListedTiming:
    case: str
    differs: bool
    resources: str
    figures: Sequence[str]
    """Throughput, spread, time, share of the ceiling and check."""
    fits_in_cache: bool
    throttled: bool
    stages: Mapping[str, str]


@dataclass(frozen=True)
class Machine:
    name: str
    own: bool
    timings: int
    listed: Sequence[ListedTiming]
    """Empty once the page holds as many as a browser opens quickly."""
    why_too_busy: str
    """Of the user's own runs. The docs say how steady the bundled ones are."""


@dataclass(frozen=True)
class Difference:
    machines: Sequence[str]
    kernel: str
    revision: int | None
    cases: Sequence[tuple[str, str]]
    """Each with its definition's hash."""


@dataclass(frozen=True)
class Notice:
    reason: str
    machines: Sequence[str]
    cases: Sequence[str]


@dataclass(frozen=True)
class Notices:
    total: int
    failed: bool
    shown: Sequence[Notice]
    more: int


def machines(rows: Rows, labels: Labels) -> list[Machine]:
    groups = grouped(rows, lambda row: row.machine)
    found, room = [], _MOST_LISTED_TIMINGS
    for name in sorted(groups, key=lambda name: (not groups[name][0].own, natural(name))):
        own = groups[name]
        listed = own if room > 0 else []
        listed = sorted(listed, key=lambda row: (row.kernel == CEILING_KERNEL, natural(row.case)))
        room -= len(listed)
        lines = [_listed(row, labels) for row in listed]
        busy = why_too_busy(own) if own[0].own else ""
        found.append(Machine(name, labels.is_own(own[0]), len(own), lines, busy))
    return found


def _listed(row: Measurement, labels: Labels) -> ListedTiming:
    ends = (f"{end / (row.items_per_second or 1) - 1:+.1%}" for end in (row.low, row.high))
    share, error, limit = ceiling_share(row), row.check_error, row.check_limit
    check = "not recorded"
    if error is not None and limit is not None:
        check = f"{error:.2g} {'≤' if error <= limit else 'is over'} {limit:.2g}"
    figures = [
        rate_text(row),
        " ".join(ends) if row.low < row.high else "",
        si(row.seconds, "s"),
        share and f"{share}{' of' * (not row.above_ceiling)} {row.ceiling}",
        check,
    ]
    stages = {stage: si(seconds, "s") for stage, seconds in row.stages.items()}
    flags = row.fits_in_cache, row[GPU_THROTTLED]
    return ListedTiming(row.case, labels.differs(row), resources(row), figures, *flags, stages)


def differences(odd: Rows) -> list[Difference]:
    """Machines that differ in the same way share a line."""
    groups = grouped(odd, lambda row: (row.machine, row.kernel, row.revision)).items()
    lines = [
        (machine, (kernel, revision, tuple(sorted((r.case, r.definition_hash) for r in rows))))
        for (machine, kernel, revision), rows in groups
    ]
    return [
        Difference([machine for machine, _ in same], *way)
        for way, same in grouped(lines, lambda line: line[1]).items()
    ]


def notices(omissions: Sequence[Omission]) -> Notices:
    """Machines that lack the same cases for the same reason share a notice."""
    groups = grouped(omissions, lambda omission: (omission.machine, omission.reason)).items()
    lines = [(machine, why, tuple(o.case for o in same)) for (machine, why), same in groups]
    found = [
        Notice(reason, [line[0] for line in same], cases)
        for (reason, cases), same in grouped(lines, lambda line: line[1:]).items()
    ]
    more = sum(len(notice.cases) * len(notice.machines) for notice in found[_MOST_NOTICES:])
    return Notices(len(omissions), any(o.failed for o in omissions), found[:_MOST_NOTICES], more)
