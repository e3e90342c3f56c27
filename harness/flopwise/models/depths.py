"""How many steps of the halo kernel to take for each exchange."""

from collections.abc import Mapping
from dataclasses import replace

from flopwise.hardware.links import Fabric
from flopwise.models.kernels.halo import DEPTH_OPTION, depth_of
from flopwise.models.ranks import predict
from flopwise.results.comparable import comparable
from flopwise.results.measurement import Measurement, Rows


def relative_times(one: Measurement, rows: Rows) -> dict[int, float]:
    """By depth, a step's time over that of `one`, from the rows that differ in nothing else."""

    def kind(row: Measurement) -> tuple[object, ...]:
        # On one rank, a strong case does the same work as a weak one.
        options = {k: v for k, v in row.options.items() if k not in (DEPTH_OPTION, "scaling")}
        place = row.machine, row.device, row.backend, row.ranks, row.threads
        return place, row.kernel, row.workload, row.precision, options

    alike = (row for row in rows if kind(row) == kind(one) and comparable(row, one))
    return {depth_of(row): row.seconds / one.seconds for row in (*alike, one)}


def best_depth(
    one: Measurement, times: Mapping[int, float], ranks: int, fabric: Fabric, *, weak: bool
) -> tuple[int, float]:
    """Of the depths in `times`, the fastest on `ranks` ranks, and its seconds for a step."""

    def seconds(depth: int) -> float:
        options = {**one.options, DEPTH_OPTION: str(depth)}
        row = replace(one, options=options, seconds=one.seconds * times[depth])
        return predict(row, ranks, fabric, weak=weak).seconds

    return min(((depth, seconds(depth)) for depth in sorted(times)), key=lambda each: each[1])
