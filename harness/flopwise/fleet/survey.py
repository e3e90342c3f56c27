"""The fleet's findings: which GPUs are slow, wrong or missing."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flopwise.base.errors import InputError
from flopwise.base.groups import grouped
from flopwise.base.words import count, listed, natural
from flopwise.fleet.causes import cause_of
from flopwise.fleet.gpus import FleetGpu
from flopwise.fleet.outliers import excess_over_others, slowdowns
from flopwise.results.comparable import odd_ones
from flopwise.results.fields import GPU_THROTTLED
from flopwise.results.measurement import Measurement
from flopwise.results.names import CEILING_KERNEL, CaseName

SLOW, WRONG, MISSING = "slow", "wrong", "missing"
_FEW_PEERS = 5


@dataclass(frozen=True, kw_only=True)
class GpuFault:
    node: str
    gpu: str
    """The model."""
    verdict: str
    kernel: str = ""
    slowdown: float | None = None
    """Its time over the others' median, less 1."""
    cases: Sequence[str] = ()
    cause: str = ""
    evidence: str


@dataclass(frozen=True, kw_only=True)
class ModelSurvey:
    model: str
    gpus: Sequence[FleetGpu]
    excess: Mapping[str, Sequence[float | None]]
    """By kernel, for each GPU: its time over the others' median, less 1."""


@dataclass(frozen=True, kw_only=True)
class FleetSurvey:
    gpus: Sequence[FleetGpu]
    absent_nodes: Sequence[str]
    models: Sequence[ModelSurvey]
    faults: Sequence[GpuFault]
    notes: Sequence[str]

    @property
    def summary(self) -> str:
        faulty = len({fault.node for fault in self.faults})
        total = len(self.gpus) + len(self.absent_nodes)
        columns = (zip(*model.excess.values(), strict=True) for model in self.models)
        compared = sum(any(v is not None for v in own) for some in columns for own in some)
        if faulty:
            verdicts = listed(dict.fromkeys(fault.verdict for fault in self.faults), "or")
            verb = "is" if faulty == 1 else "are"
            return f"{faulty} of {count(total, 'GPU')} {verb} {verdicts}."
        if not compared:
            return "No answer was wrong. No GPU has another of its model to be held against."
        return f"No GPU is slow or wrong, of {compared} that were compared."


def kernel_of(case: str) -> str:
    """Each ceiling tests another part of the card, and so counts as a kernel."""
    name = CaseName.parse(case)
    part = "link" if name.workload.startswith("link-") else name.workload
    kernel = f"{name.kernel}/{part}" if name.kernel == CEILING_KERNEL else name.kernel
    return kernel + f" on {name.ranks} ranks" * (name.ranks > 1)


def survey(gpus: Sequence[FleetGpu], absent_nodes: Mapping[str, str]) -> FleetSurvey:
    """`absent_nodes` have no result, each for its reason."""
    if not any(gpu.model or gpu.failures for gpu in gpus) and not absent_nodes:
        raise InputError("these files have no GPU result. `compare` sets CPUs side by side")
    faults = [fault for gpu in gpus for fault in _without_timing(gpu)]
    faults += [
        GpuFault(node=node, gpu="", verdict=MISSING, evidence=why)
        for node, why in absent_nodes.items()
    ]
    models, notes = [], []
    if merged := [gpu.node for gpu in gpus if gpu.files[1:]]:
        notes.append(
            f"Several files have the label of {_some(merged)}, and count as runs of one GPU. "
            "Give each node a --label of its own."
        )
    for model, same in grouped((gpu for gpu in gpus if gpu.model), lambda gpu: gpu.model).items():
        odd = odd_ones([replace(r, machine=gpu.node) for gpu in same for r in gpu.rows.values()])
        if nodes := sorted({row.machine for row in odd}, key=natural):
            notes.append(f"Cases of another revision or definition are left out on {_some(nodes)}.")
        faults += _unmeasured_kernels(same)
        found = _compare(same, {(row.machine, row.case) for row in odd})
        if not found:
            notes.append(f"No other {model} has the same cases as {_some([g.node for g in same])}.")
            continue
        models.append(found[0])
        faults += found[1]
        if unsteady := found[2]:
            notes.append(f"Only some samples were slow on {_some(unsteady)}: measure again.")
        if len(same) < _FEW_PEERS:
            notes.append(f"With only {len(same)} of the {model}, a small slowdown may go unseen.")
    faults.sort(key=lambda fault: (fault.verdict == SLOW, -(fault.slowdown or 0)))
    return FleetSurvey(
        gpus=gpus, absent_nodes=list(absent_nodes), models=models, faults=faults, notes=notes
    )


def _some(nodes: Sequence[str]) -> str:
    return listed([*nodes[:3], *[count(len(nodes) - 3, "other")] * (len(nodes) > 3)])


def _without_timing(gpu: FleetGpu) -> Iterator[GpuFault]:
    for kernel, failed in grouped(gpu.failures, lambda one: kernel_of(one.case)).items():
        cases, why = [one.case for one in failed], failed[0].reason
        yield GpuFault(
            node=gpu.node, gpu=gpu.model, verdict=WRONG, kernel=kernel, cases=cases, evidence=why
        )
    if not (gpu.model or gpu.failures):
        yield GpuFault(node=gpu.node, gpu="", verdict=MISSING, evidence=gpu.absence)


def _unmeasured_kernels(gpus: Sequence[FleetGpu]) -> Iterator[GpuFault]:
    """Those that most GPUs of the model have a result for."""
    tried = [{*map(kernel_of, [*gpu.rows, *(f.case for f in gpu.failures)])} for gpu in gpus]
    usual = [k for k, n in Counter(k for own in tried for k in own).items() if 2 * n > len(gpus)]
    for gpu, own in zip(gpus, tried, strict=True):
        if lacking := sorted(set(usual) - own):
            yield GpuFault(
                node=gpu.node,
                gpu=gpu.model,
                verdict=MISSING,
                kernel=", ".join(lacking),
                evidence="most of the others have a result for this, and it has none",
            )


def _compare(
    gpus: Sequence[FleetGpu], left_out: Collection[tuple[str, str]]
) -> tuple[ModelSurvey, list[GpuFault], list[str]] | None:
    """With the nodes that are slow in only some samples. None if no two have a case in common."""
    rows = [{c: r for c, r in gpu.rows.items() if (gpu.node, c) not in left_out} for gpu in gpus]
    cases = [case for case, n in Counter(case for own in rows for case in own).items() if n > 1]
    if not cases:
        return None
    rates = np.array([[_usual_and_best(own.get(case)) for case in cases] for own in rows])
    times, fastest = -np.log(rates).transpose(2, 0, 1)
    kernels, faults = list(map(kernel_of, cases)), []
    for slow in slowdowns(times, fastest, kernels):
        gpu, names = gpus[slow.gpu], [cases[column] for column in slow.cases]
        cause = cause_of(gpu, [peer for peer in gpus if peer is not gpu], names)
        faults.append(
            GpuFault(
                node=gpu.node,
                gpu=gpu.model,
                verdict=SLOW,
                kernel=kernel_of(names[0]),
                slowdown=slow.amount,
                cases=names,
                cause=cause.kind,
                evidence=cause.evidence,
            )
        )
    excess = np.ma.masked_invalid(excess_over_others(times))
    by_kernel = {
        kernel: np.ma.masked_invalid(np.expm1(excess[:, own].mean(axis=1).filled(np.nan))).tolist()
        for kernel, own in grouped(range(len(cases)), kernels.__getitem__).items()
    }
    suspects = {gpus[slow.gpu].node for slow in slowdowns(times, times, kernels)}
    unsteady = sorted(suspects - {fault.node for fault in faults}, key=natural)
    return ModelSurvey(model=gpus[0].model, gpus=gpus, excess=by_kernel), faults, unsteady


def _usual_and_best(row: Measurement | None) -> tuple[float, float]:
    """A card that throttles has its best sample before it is warm, which excuses nothing."""
    if row is None:
        return np.nan, np.nan
    return row.items_per_second, row.items_per_second if row[GPU_THROTTLED] else row.high
