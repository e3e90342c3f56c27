"""Result files cut down to their tables, and the tables of many files put together."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from flopwise.base.groups import grouped
from flopwise.base.strict_json import is_number
from flopwise.results.comparable import comparable
from flopwise.results.file import ResultFile
from flopwise.results.measurement import Measurement, Omission
from flopwise.results.selection import median_run
from flopwise.results.tabulation import Tables, tabulate

MOST_APART = 4
"""Files of one machine with the same cases. More than these are pooled."""
_LONG_STEM = 16


@dataclass(frozen=True, kw_only=True)
class GpuSettings:
    """Of the card that a run's one-rank cases used. 0 where the file does not say."""

    power_limit_watts: float = 0
    pcie_generation: float = 0
    pcie_lanes: float = 0


@dataclass(frozen=True, kw_only=True)
class FileSummary(Tables):
    """A tenth of the file's size in memory, so that hundreds can be held."""

    path: Path
    machine: str
    bundled: bool
    complete: bool = True
    date: str
    set_up: str
    """What else two runs on one machine have to share, to be runs of the same thing."""
    memories: Mapping[str, float]
    """The bytes that its whole cards and its CPU reported, by name."""
    label: str = ""
    device: str = ""
    """What `run` was given as --label and --device."""
    gpu_settings: GpuSettings = field(default_factory=GpuSettings)

    def narrowed_to(self, other: "FileSummary") -> "FileSummary":
        """With only the workloads that `other` has, on any backend or ranks."""

        def workload(one: Measurement | Omission) -> list[str]:
            return one.case.split("/")[:2]

        cases: list[Measurement | Omission] = [*other.measurements, *other.omissions]
        wanted = list(map(workload, cases))
        return replace(
            self,
            measurements=[row for row in self.measurements if workload(row) in wanted],
            omissions=[one for one in self.omissions if workload(one) in wanted],
        )


def summarize(result: ResultFile) -> FileSummary:
    about, options = result.about, result.about.get("run", {})
    threads, transport = options.get("threads"), options.get("transport")
    device = str(options.get("device") or "")
    used = (g for g in about["gpus"] if device.partition(",")[0] in ("", str(g.get("index"))))
    gpu: Mapping[str, Any] = next(used, {})
    settings = {f.name: gpu[f.name] for f in fields(GpuSettings) if is_number(gpu.get(f.name))}
    whole_cards = [(g["name"], g) for g in about["gpus"] if not about.get("partial_gpu")]
    return FileSummary(
        label=str(options.get("label") or ""),
        device=device,
        gpu_settings=GpuSettings(**settings),
        **vars(tabulate(result)),
        path=result.path,
        machine=result.machine,
        bundled=result.bundled,
        complete=about.get("complete") is not False,
        date=str(result.context.get("date") or ""),
        set_up=repr([about["cpu"].get("cores"), about.get("mps"), threads, transport]),
        memories={
            name: device["memory_bytes"]
            for name, device in (*whole_cards, (result.cpu_model, about["cpu"]))
            if is_number(device.get("memory_bytes"))
        },
    )


def labels_of(summaries: Sequence[FileSummary]) -> list[str]:
    """A label for each file. Files of one machine share theirs, unless they share cases too.

    Then a few go by their file names, and many share a label again, to be pooled.
    """
    labels = [""] * len(summaries)
    for machine, group in grouped(range(len(summaries)), lambda i: summaries[i].machine).items():
        kinds = grouped(group, lambda i: summaries[i].bundled)
        for bundled, same in kinds.items():
            base = f"{machine} (bundled)" if bundled and len(kinds) > 1 else machine
            for index, tag in zip(same, _tags([summaries[i] for i in same]), strict=True):
                labels[index] = f"{base} ({tag})" if tag else base
    return labels


def _tags(summaries: Sequence[FileSummary]) -> list[str]:
    cases = [row.case for one in summaries for row in one.measurements]
    if len(cases) == len(set(cases)):
        return [""] * len(summaries)
    tags = _short([one.path for one in summaries])
    if len(summaries) > MOST_APART:
        pools = grouped(range(len(summaries)), lambda i: summaries[i].set_up).values()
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


def combine(summaries: Sequence[FileSummary]) -> Tables:
    tables = Tables()
    labelled = zip(labels_of(summaries), summaries, strict=True)
    for label, pairs in grouped(labelled, lambda pair: pair[0]).items():
        runs = [one for _, one in pairs]
        oldest_first = sorted(runs, key=lambda one: one.date)
        latest = {row.case: row for one in oldest_first for row in one.measurements}
        measured = grouped((row for one in runs for row in one.measurements), lambda row: row.case)
        for case, rows in measured.items():
            kept = [row for row in rows if _is_repeat(row, latest[case])]
            tables.measurements.append(replace(median_run(kept), machine=label))
            if len(kept) < len(rows):
                reason = "earlier runs had another definition, revision or placement"
                tables.omissions.append(
                    Omission(machine=label, case=case, reason=reason, outdated=True)
                )
        tables.omissions.extend(_omissions(oldest_first, label, set(measured)))
        tables.supporting.extend(replace(r, machine=label) for one in runs for r in one.supporting)
    return tables


def _is_repeat(row: Measurement, other: Measurement) -> bool:
    places = {(each.device, each.threads, each.gpus, each.nodes) for each in (row, other)}
    return len(places) == 1 and comparable(row, other)


def _omissions(runs: Sequence[FileSummary], label: str, measured: set[str]) -> list[Omission]:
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
