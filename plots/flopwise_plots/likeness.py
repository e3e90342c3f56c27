"""Which timings are of the same work, done by the same code."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from flopwise_plots.tables import Measurement


def alike(one: Measurement, other: Measurement) -> bool:
    """Whether neither the definition nor the revision is known to differ."""
    hashes = {one.definition_hash, other.definition_hash} - {""}
    return len(hashes) < 2 and len({one.revision, other.revision} - {None}) < 2


def odd_ones(rows: Sequence[Measurement]) -> list[Measurement]:
    """The rows whose definition or revision differs from that of most rows for the same work.

    Where there is no majority, all are odd. So any two rows that are not odd may be compared.
    """
    by_work = defaultdict(list)
    for row in rows:
        by_work[row.kernel, row.workload, row.precision, row.ranks, *row.options.items()].append(
            row
        )
    odd: list[Measurement] = []
    for same in by_work.values():
        found = _minority(same, lambda row: row.revision)
        # Figures set CPUs beside GPUs, so those should agree too, unless the kernel gives each
        # backend its own definition. One machine with two definitions shows that it does.
        hashes = {(row.machine, row.definition_hash) for row in same if row.definition_hash}
        by_backend = len(hashes) > len({machine for machine, _ in hashes})
        for backend in {row.backend for row in same} if by_backend else {None}:
            peers = [row for row in same if backend in {None, row.backend}]
            found |= _minority(peers, lambda row: row.definition_hash or None)
        odd += (row for row in same if id(row) in found)
    return odd


def _minority(rows: Sequence[Measurement], trait: Callable[[Measurement], Hashable]) -> set[int]:
    """The ids of the rows. A trait of None is not known, and differs from nothing."""
    traits = list(map(trait, rows))
    if len(set(traits) - {None}) < 2:
        return set()
    # By machines, so that one with a CPU and a GPU does not outvote one with a CPU alone.
    votes = {(row.machine, one) for row, one in zip(rows, traits, strict=True) if one is not None}
    [(usual, number)] = Counter(one for _, one in votes).most_common(1)
    agreed = 2 * number > len(votes)
    return {id(row) for row, one in zip(rows, traits, strict=True) if not agreed or one != usual}
