"""The measurements that advice rests on, and what is wrong with those that it cannot use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise import terminal
from flopwise.advice.estimates import Estimator
from flopwise.advice.jobs import Job, kernels
from flopwise.errors import InputError
from flopwise.results import collection
from flopwise.strict_json import is_number
from flopwise_plots.tables import Measurement, Omission


@dataclass(frozen=True)
class Evidence:
    measurements: Sequence[Measurement]
    omissions: Sequence[Omission]
    estimator: Estimator
    definitions: Mapping[str, str]
    """By their hashes."""

    def note_doubts(self, jobs: Sequence[Job]) -> None:
        cases = {row.case for job in jobs for row in job.rows}
        notes = [
            f"Not used: {omission.machine} failed {omission.case}."
            for omission in self.omissions
            if omission.failed and omission.case in cases
        ]
        notes += [
            f"Not used: {row.device} had only part of a card."
            for row in self.measurements
            if row.partial_gpu and row.case in cases
        ]
        notes += [
            f"Not used: {row.device} ran another definition of {row.case}."
            for row in self.estimator.left_out
            if row.case in cases
        ]
        for case in sorted(cases):
            rows = self.estimator.measured(case).values()
            latest = max(row.revision or 0 for row in rows)
            notes += [
                f"{row.device} ran an older revision of the kernel in {case}."
                for row in rows
                if (row.revision or 0) < latest
            ]
        for note in dict.fromkeys(notes):
            terminal.note(note)


def gather(paths: Sequence[Path]) -> Evidence:
    """The bundled results, with these files or else the user's local ones."""
    if paths:
        named = [result for result in collection.read_named(paths) if not result.bundled]
        results = [*named, *collection.read_bundled()]
    else:
        results = collection.read_default()
    measurements, omissions = collection.tables(results)
    memories = {
        gpu["name"]: gpu["memory_bytes"]
        for result in reversed(results)
        for gpu in result.about["gpus"]
        if is_number(gpu.get("memory_bytes")) and not result.about.get("partial_gpu")
    }
    estimator = Estimator(measurements, memories)
    if not kernels(estimator):
        raise InputError("no result file has a run on a whole GPU: name one with --results")
    definitions = {
        entry.get("definition_hash", ""): str(entry.get("definition", ""))
        for result in results
        for entry in result.about["workloads"].values()
    }
    return Evidence(measurements, omissions, estimator, definitions)
