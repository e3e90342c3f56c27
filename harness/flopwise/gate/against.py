"""`gate --against`: choose the cases, build the other commit, and let the two take turns."""

import os
from collections.abc import Sequence
from pathlib import Path

from flopwise.base import locations, terminal
from flopwise.base.errors import InputError
from flopwise.gate.comparison import Comparison
from flopwise.gate.git import resolve
from flopwise.gate.interleave import GateSide, Interleaving
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun
from flopwise.launch import binaries, probe
from flopwise.launch.binaries import Binary
from flopwise.launch.placement import Placement
from flopwise.launch.telemetry import Telemetry
from flopwise.running import plan
from flopwise.running.context import new_context
from flopwise.running.plan import Case
from flopwise.running.request import EFFORT, Suite

_PATIENCE_SECONDS = 120.0
# By default libgomp's idle threads spin for milliseconds, which would be in the other's turn.
_IDLE_SPINS = "20000"


def own_checkout() -> Path:
    if (root := locations.checkout()) is None:
        raise InputError(
            "--against needs --build and --bench for your own project. For flopwise's kernels, "
            "run ./flopwise gate in a checkout of its source"
        )
    terminal.note(
        f"Gating flopwise's kernels in {root}. Another project needs --build and --bench."
    )
    return root


def compare_against(
    root: Path,
    ref: str,
    policy: Policy,
    *,
    placement: Placement,
    suite: Suite | None,
    ranks: Sequence[int],
    budget_seconds: float,
) -> Comparison:
    # An installed package lacks the code that builds.
    from flopwise.gate.baseline import Baseline

    commit = resolve(root, ref)
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _IDLE_SPINS)
    own = binaries.find_all()
    description = next(iter(own.values())).describe(placement, _PATIENCE_SECONDS)
    ranks = ranks or plan.default_ranks(placement, len(description["gpus"]))

    def listed(programs: Sequence[Binary]) -> list[Case]:
        cases = plan.list_cases(programs, ranks, placement, _PATIENCE_SECONDS)
        return [case for case in cases if policy.threshold_of(case.name)]

    offered = listed(list(own.values()))
    suite = suite or min((case.suite for case in offered), key=lambda s: s.size, default=Suite.FULL)
    chosen = [case for case in offered if case.suite.size <= suite.size]
    if not chosen:
        counts = " and ".join(map(str, ranks))
        raise InputError(
            f"no case of the {suite} suite is left to compare, with {counts} "
            "ranks: see --filter, --suite, --ranks and the rules in --config"
        )
    for count in ranks:
        placement.check_ranks(count)

    baseline = Baseline(root, commit)
    with baseline.checked_out():
        wanted = {case.binary.kernel for case in chosen}
        # Only the other commit's own binary can list the cases that have vanished since.
        pattern = policy.filter.pattern
        kernels = [
            kernel
            for kernel in baseline.kernels()
            if kernel in wanted or kernel not in own or not pattern or kernel in pattern
        ]
        terminal.note(f"Building {ref} ({commit[:12]})")
        targets = [f"flopwise-bench-{kernel}" for kernel in kernels]
        folder = baseline.build(targets, locations.bin_dir().parent)
        programs = [Binary(k, folder / name) for k, name in zip(kernels, targets, strict=True)]
        # A case that has moved to a larger suite has not vanished.
        before = {case.name: case for case in listed(programs)}
        names = {c.name for c in (*chosen, *before.values()) if c.suite.size <= suite.size}
        described = programs[0].describe(placement, _PATIENCE_SECONDS) if programs else description
        base = GateSide(
            GateRun(f"{ref} ({commit[:12]})", new_context(described)),
            {name: case for name, case in before.items() if name in names},
        )
        new = GateSide(
            GateRun("the working tree", new_context(description)),
            {case.name: case for case in offered if case.name in names},
        )
        if description["gpus"] and (most := plan.most_ranks_on_gpus(chosen)) > 1:
            placement = probe.with_proven_transports(placement, most)
        telemetry = Telemetry(description["gpus"])
        turns = Interleaving(base, new, policy, placement, telemetry, EFFORT[suite].timeout_seconds)
        return turns.run(budget_seconds)
