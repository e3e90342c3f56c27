"""From result files to the GPUs that they measured, each with a name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flopwise.base.errors import InputError
from flopwise.base.groups import collected, grouped
from flopwise.base.words import natural
from flopwise.results.measurement import Measurement, Omission
from flopwise.results.summaries import FileSummary, GpuSettings


@dataclass(frozen=True, kw_only=True)
class FleetGpu:
    node: str
    model: str
    """Empty for a node that has no GPU result."""
    files: Sequence[Path]
    rows: Mapping[str, Measurement]
    """By case, each from its latest run."""
    failures: Sequence[Omission]
    settings: GpuSettings
    absence: str
    """Why there is no GPU result."""


def gpus_of(files: Mapping[Path, FileSummary | str]) -> tuple[list[FleetGpu], dict[str, str]]:
    """Files with one label and one --device are runs of one GPU. Any other file is a GPU.

    With the nodes whose files cannot be read, and why.
    """
    named = list(zip(distinct_names(list(files)), files.values(), strict=True))
    unread = {name: one for name, one in named if isinstance(one, str)}
    if unread and len(unread) == len(named):
        raise InputError(next(iter(unread.values())))
    nodes = ((one.label or name, one) for name, one in named if not isinstance(one, str))
    gpus: list[FleetGpu] = []
    for node, same in collected(nodes).items():
        by_device = grouped(same, lambda one: one.device)
        for device, runs in by_device.items():
            gpus += _models_of(f"{node} GPU {device or 0}" if len(by_device) > 1 else node, runs)
    return sorted(gpus, key=lambda gpu: natural(gpu.node)), unread


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """The file's name, or where all have one name its folder's, or else its path."""
    choices = (
        [path.stem for path in paths],
        [path.absolute().parent.name for path in paths],
        [f"{path.absolute().parent.name}/{path.stem}" for path in paths],
    )
    return next(
        (names for names in choices if len(set(names)) == len(paths)), list(map(str, paths))
    )


def _models_of(node: str, runs: Sequence[FileSummary]) -> Iterator[FleetGpu]:
    runs = sorted(runs, key=lambda one: one.date)
    latest: dict[str, Measurement | Omission] = {}
    for one in runs:
        latest |= {row.case: row for row in (*one.supporting, *one.measurements)}
        latest |= {omission.case: omission for omission in one.omissions if not omission.outdated}
    outcomes = latest.values()
    rows = (row for row in outcomes if isinstance(row, Measurement) and _is_of_gpus(row))
    by_model = grouped(rows, lambda row: row.device)
    omissions = [o for o in outcomes if isinstance(o, Omission) and "/gpu/" in o.case]
    reason = next((o.reason for o in omissions), "its file has no GPU case")
    for model, own in (by_model or {"": []}).items():
        yield FleetGpu(
            node=node,
            model=model,
            files=[one.path for one in runs],
            rows={row.case: row for row in own},
            failures=[omission for omission in omissions if omission.failed],
            settings=runs[-1].gpu_settings,
            absence="" if model else reason,
        )


def _is_of_gpus(row: Measurement) -> bool:
    """Ranks that share a card, and a task runtime, time the host's scheduling too."""
    return row.backend == "gpu" and not (row.shares_gpu or row.is_task_graph)
