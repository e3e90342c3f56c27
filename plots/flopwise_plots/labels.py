"""The names under which devices and cases appear, and which cases may not be compared."""

from collections import defaultdict
from collections.abc import Sequence

from flopwise_plots.tables import Measurement
from flopwise_plots.text import count

Device = tuple[str, str, str]


def device_of(row: Measurement) -> Device:
    return row.machine, row.backend, row.device


def variant(row: Measurement, *, without: str = "") -> str:
    """The workload with its options, as the case name has them."""
    options = (f"{key}:{value}" for key, value in row.options.items() if key != without)
    return "/".join([row.workload, *options])


def resources(row: Measurement) -> str:
    """What the case ran on. This is where ranks that share a GPU are named so."""
    if row.backend == "cpu":
        threads = count(row.threads, "thread")
        return threads if row.ranks == 1 else f"{row.ranks} ranks × {threads}"
    gpus = count(row.gpus, "GPU")
    if row.ranks == 1:
        cores = int(row.extras.get("cpu_workers", 0)) if row.backend == "hybrid" else 0
        return f"{gpus} and {count(cores, 'core')}" if cores else gpus
    return f"{row.ranks} ranks {'sharing' if row.shares_gpu else 'on'} {gpus}"


def disagreements(rows: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    """The cases whose rows differ in definition or revision, each with its rows."""
    by_case = defaultdict(list)
    for row in rows:
        by_case[row.case].append(row)
    return {
        case: group
        for case, group in by_case.items()
        if len({row.definition_hash for row in group} - {""}) > 1
        or len({row.revision for row in group} - {None}) > 1
    }


class Labels:
    """Names a device by its model, and by its machine too where two machines have that model."""

    def __init__(self, rows: Sequence[Measurement]) -> None:
        self._machines = defaultdict(set)
        for row in rows:
            self._machines[row.device, row.backend, row.own].add(row.machine)
        self.differing = disagreements(rows)

    def device(self, row: Measurement, detail: str = "") -> tuple[str, str]:
        ambiguous = len(self._machines[row.device, row.backend, row.own]) > 1
        hybrid = row.backend not in {"cpu", "gpu"}
        notes = [row.backend if hybrid else "", detail, row.machine if ambiguous else ""]
        return f"{row.device}{' (yours)' if row.own else ''}", " · ".join(filter(None, notes))
