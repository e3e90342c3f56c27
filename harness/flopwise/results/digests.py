"""Result files cut down to their tables, and the tables of many files put together."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from flopwise.results.file import ResultFile
from flopwise.results.measurements import tabulate
from flopwise.results.names import CEILING_KERNEL
from flopwise_plots.selection import grouped
from flopwise_plots.tables import Measurement, Omission

MOST_APART = 4
"""Files of one machine with the same cases. More than these are pooled."""
_LONG_STEM = 16


@dataclass(frozen=True, kw_only=True)
class Tables:
    measurements: list[Measurement] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    ceilings: list[Measurement] = field(default_factory=list)
    """Those that were measured only because other cases need them."""


@dataclass(frozen=True, kw_only=True)
class Digest(Tables):
    """A tenth of the file's size in memory, so that hundreds can be held."""

    path: Path
    machine: str
    bundled: bool
    complete: bool = True
    date: str
    set_up: str
    """What else two runs on one machine have to share, to be runs of the same thing."""


def digest(result: ResultFile) -> Digest:
    measurements, omissions = tabulate(result, result.machine)
    supporting = tabulate(replace(result, rows=result.supporting_rows), result.machine)[0]
    about, options = result.about, result.about.get("run", {})
    set_up = [
        about["cpu"].get("cores"),
        about.get("mps"),
        *map(options.get, ("threads", "transport")),
    ]
    return Digest(
        measurements=measurements,
        omissions=omissions,
        ceilings=[row for row in supporting if row.kernel == CEILING_KERNEL],
        path=result.path,
        machine=result.machine,
        bundled=result.bundled,
        complete=about.get("complete") is not False,
        date=str(result.context.get("date") or ""),
        set_up=repr(set_up),
    )


def labels_of(digests: Sequence[Digest]) -> list[str]:
    """A label for each file. Files of one machine share theirs, unless they share cases too.

    Then a few go by their file names, and many share a label again, to be pooled.
    """
    labels = [""] * len(digests)
    for machine, group in grouped(range(len(digests)), lambda i: digests[i].machine).items():
        kinds = grouped(group, lambda i: digests[i].bundled)
        for bundled, same in kinds.items():
            base = f"{machine} (bundled)" if bundled and len(kinds) > 1 else machine
            for index, tag in zip(same, _tags([digests[i] for i in same]), strict=True):
                labels[index] = f"{base} ({tag})" if tag else base
    return labels


def _tags(digests: Sequence[Digest]) -> list[str]:
    cases = [row.case for one in digests for row in one.measurements]
    if len(cases) == len(set(cases)):
        return [""] * len(digests)
    tags = _short([one.path for one in digests])
    if len(digests) > MOST_APART:
        pools = grouped(range(len(digests)), lambda i: digests[i].set_up).values()
        pools_of_several = [pool for pool in pools if len(pool) > 1]
        for pool in pools_of_several:
            like = f" like {tags[pool[-1]]}" if len(pools_of_several) > 1 else ""
            for index in pool:
                tags[index] = f"{len(pool)} runs{like}"
    return tags


def _short(paths: Sequence[Path]) -> list[str]:
    """Distinct names. Long ones lose the words that all of them start or end with."""
    names = [path.stem for path in paths]
    if len(set(names)) == 1 and len({path.parent.name for path in paths}) == len(paths):
        names = [path.parent.name or path.stem for path in paths]
    if max(map(len, names)) > _LONG_STEM:
        words = [re.findall(r"[^\W_]+[\W_]*|[\W_]+", name) for name in names]
        for end, _ in itertools.product((-1, 0), range(min(map(len, words)))):
            if min(map(len, words)) > 1 and len({its[end] for its in words}) == 1:
                words = [its[:-1] if end else its[1:] for its in words]
        names = ["".join(its).strip("-_. ") or name for its, name in zip(words, names, strict=True)]
    numbered = len(set(names)) < len(names)
    return [f"{name} {number}" if numbered else name for number, name in enumerate(names, 1)]


def combine(digests: Sequence[Digest]) -> Tables:
    tables = Tables()
    labelled = zip(labels_of(digests), digests, strict=True)
    for label, pairs in grouped(labelled, lambda pair: pair[0]).items():
        runs = [one for _, one in pairs]
        oldest_first = sorted(runs, key=lambda one: one.date)
        latest = {row.case: _conditions(row) for one in oldest_first for row in one.measurements}
        measured = grouped((row for one in runs for row in one.measurements), lambda row: row.case)
        for case, rows in measured.items():
            kept = [row for row in rows if _conditions(row) == latest[case]]
            tables.measurements.append(_labelled(_pooled(kept), label))
            if len(kept) < len(rows):
                reason = "earlier runs had another definition, revision or placement"
                tables.omissions.append(
                    Omission(machine=label, case=case, reason=reason, outdated=True)
                )
        tables.omissions.extend(_omissions(oldest_first, label, set(measured)))
        tables.ceilings.extend(_labelled(row, label) for one in runs for row in one.ceilings)
    return tables


def _labelled(row: Measurement, label: str) -> Measurement:
    return row if row.machine == label else replace(row, machine=label)


def _conditions(row: Measurement) -> tuple[object, ...]:
    nodes = row.extras.get("nodes", 1)
    return row.definition_hash, row.revision, row.device, row.threads, row.gpus, nodes


def _pooled(rows: Sequence[Measurement]) -> Measurement:
    """The middle run, whole, so that its stages and its energy still belong to its time."""
    if len(rows) == 1:
        return rows[0]
    middle = sorted(rows, key=lambda row: row.items_per_second)[(len(rows) - 1) // 2]
    low, high = min(row.low for row in rows), max(row.high for row in rows)
    return replace(middle, low=low, high=high, runs=len(rows))


def _omissions(runs: Sequence[Digest], label: str, measured: set[str]) -> list[Omission]:
    """Each once. A failure is told even where other runs passed."""
    found = []
    every = (omission for one in runs for omission in one.omissions)
    for (case, failed), same in grouped(every, lambda o: (o.case, o.failed)).items():
        reason = same[-1].reason
        if failed and (len(same) > 1 or case in measured):
            reason += f" (in {len(same)} of {len(runs)} runs)"
        if failed or case not in measured:
            found.append(Omission(machine=label, case=case, reason=reason, failed=failed))
    return found
