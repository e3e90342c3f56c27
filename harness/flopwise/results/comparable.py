"""The one rule for which timings may be set against each other."""

import itertools
from collections.abc import Mapping
from typing import Any

from flopwise.base.groups import grouped
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import CEILING_KERNEL

# These change how the work is spread over ranks, and not what it is.
SPREADING_OPTIONS = ("split", "grid", "transport")


def comparable(one: Measurement, other: Measurement) -> bool:
    """Whether they are of one revision and, if their names promise the same work, one definition.

    What a file does not state differs from nothing.
    """
    if _differ(one.revision, other.revision):
        return False
    return not (_differ(one.definition_hash, other.definition_hash) and same_work(one, other))


def is_redefined(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """The gate's variation, for two entries of `workloads`: another revision is what it judges."""
    return _differ(one.get("definition_hash"), other.get("definition_hash"))


def same_work(one: Measurement, other: Measurement) -> bool:
    """By their names, in any precision, on any device."""
    return _work(one) == _work(other)


def _differ(one: object, other: object) -> bool:
    return one != other and one not in (None, "") and other not in (None, "")


def _work(row: Measurement) -> tuple[object, ...]:
    ranks = row.ranks if row.scaling == "weak" else 1
    if row.kernel == CEILING_KERNEL:
        # A ceiling is sized for its device, and a link's transport is what it measures.
        return row.kernel, row.workload, ranks, row.backend, *row.options.items()
    options = [option for option in row.options.items() if option[0] not in SPREADING_OPTIONS]
    return row.kernel, row.workload, ranks, *options


def with_latest(rows: Rows) -> list[Measurement]:
    """Those that are comparable with the latest revision, as the bundled files define its work."""
    latest = max(rows, key=lambda row: (row.revision or 0, not row.own))
    return [row for row in rows if comparable(row, latest)]


def odd_ones(rows: Rows) -> list[Measurement]:
    """The rows that are not comparable with what most machines have for the same work.

    Where there is no majority, all are odd. So any two rows that are not odd are comparable.
    """
    odd: list[Measurement] = []
    for same in grouped(rows, lambda row: (_work(row), row.precision)).values():
        versions = grouped(same, lambda row: (row.revision, row.definition_hash)).values()
        if all(comparable(a[0], b[0]) for a, b in itertools.combinations(versions, 2)):
            continue
        # By machines, so that one with a CPU and a GPU does not outvote one with a CPU alone.
        votes = [len({row.machine for row in version}) for version in versions]
        usual = next(
            (v[0] for v, n in zip(versions, votes, strict=True) if 2 * n > sum(votes)), None
        )
        odd += (row for row in same if not (usual and comparable(row, usual)))
    return odd
