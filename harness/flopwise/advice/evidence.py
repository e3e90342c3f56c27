"""The measurements that advice rests on, and what is wrong with those that it cannot use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise.advice.jobs import ResolvedJob
from flopwise.advice.kernel_job import KernelJob, kernels
from flopwise.base import locations, terminal
from flopwise.base.errors import InputError
from flopwise.models.estimates import Estimator
from flopwise.results.measurement import Omission, Rows
from flopwise.results.reading import read_bundled, read_default, read_named
from flopwise.results.summaries import combine


@dataclass(frozen=True)
class Evidence:
    measurements: Rows
    omissions: Sequence[Omission]
    estimator: Estimator

    def note_doubts(self, jobs: Sequence[ResolvedJob]) -> None:
        cases = {row.case for job in jobs if isinstance(job, KernelJob) for row in job.rows}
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
            f"Not used: {row.device} ran another revision or definition of {row.case}."
            for row in self.estimator.left_out
            if row.case in cases
        ]
        for note in dict.fromkeys(notes):
            terminal.note(note)


def gather(paths: Sequence[Path]) -> Evidence:
    """The bundled results, with these files or else the user's local ones."""
    always_read = set(map(Path.resolve, locations.bundled_results()))
    named = [one for one in read_named(paths or ()) if one.path.resolve() not in always_read]
    summaries = [*named, *read_bundled()] if paths else read_default()
    tables = combine(summaries)
    memories = {name: size for one in reversed(summaries) for name, size in one.memories.items()}
    estimator = Estimator(tables.measurements, memories)
    if not kernels(estimator):
        raise InputError("no result file has a run on a whole GPU: name one with --results")
    return Evidence(tables.measurements, tables.omissions, estimator)
