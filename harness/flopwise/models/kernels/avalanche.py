"""The avalanche. Ranks share the events and send nothing while they track.

The longest event is a chain of collisions that no number of ranks shortens. Timings of several
sizes tell it from the cost of an electron.
"""

import math
import statistics

from flopwise.base.units import tiny
from flopwise.models.kernel import Fp32Error, KernelModel
from flopwise.models.load import Load, ScalingQuery, TooManyRanksError
from flopwise.models.work import WHOLE, Work, counted_loop, moving
from flopwise.results.fields import WORKING_SET_BYTES, number, numbers
from flopwise.results.measurement import Measurement, Rows
from flopwise.results.names import whole_number

TALLY_BYTES = number("tally_bytes", "B")
ELECTRON_WORDS = number("electron_words")
# The GEM's foil: heights above its middle, and the radii of a hole.
PITCH_UM = number("pitch_um", "µm")
KAPTON_TOP_UM = number("kapton_top_um", "µm")
COPPER_TOP_UM = number("copper_top_um", "µm")
WAIST_RADIUS_UM = number("waist_radius_um", "µm")
MOUTH_RADIUS_UM = number("mouth_radius_um", "µm")
COPPER_RADIUS_UM = number("copper_radius_um", "µm")

MESH_ELEMENTS = number("mesh_elements")

TRIALS_PER_COLLISION = number("trials_per_collision")
GAIN = number("gain")
GAIN_ERROR = number("gain_error")
GAIN_BIN_WIDTH = number("gain_bin_width")
GAIN_HISTOGRAM = numbers("gain_histogram", "events")
TRACK_X_UM = numbers("track_x_um", "µm")
TRACK_Z_UM = numbers("track_z_um", "µm")
TRACK_ENDS = numbers("track_ends")

_FILLING_ELECTRONS = 100_000
# Without a second size, the chain is taken to last as long as this many electrons. The bundled
# results have some tens of thousands on an H100, and some tens for each thread of its host.
_CHAIN_ELECTRONS_ON_GPU, _CHAIN_ELECTRONS_PER_THREAD = 60_000, 35
# The longest of more events is longer: by this share for each tenfold, in `gem` on an H100.
_CHAIN_GROWTH_PER_DECADE = 0.17


def _chain_share(query: ScalingQuery) -> float:
    """Of one rank's time."""
    one, count = query.one, query.one.extent
    # A row of `sizes` wins over `one`, which may have been rescaled to another card.
    seconds = {row.extent: row.seconds for row in (one, *query.sizes)}
    if len(seconds) > 1:
        fewer, most = sorted(seconds)[-2:]
        each = (seconds[most] - seconds[fewer]) / (most - fewer)
        if 0 < each * count < seconds[count]:
            return 1 - each * count / seconds[count]
    on_cpu = _CHAIN_ELECTRONS_PER_THREAD * one.threads
    chain = _CHAIN_ELECTRONS_ON_GPU if query.on_gpu else on_cpu
    return chain / (chain + count)


class Avalanche(KernelModel):
    parameters = (TALLY_BYTES, ELECTRON_WORDS)
    usual_workload = "gem"
    works_in_batches = True
    tail = "the longest avalanche"

    def stages(self, row: Measurement) -> dict[str, Work]:
        if not (trials := row.items * row[TRIALS_PER_COLLISION]):
            return {}
        # A trial in a mesh has about the mix of instructions of one in the GEM.
        is_gap = PITCH_UM not in row and MESH_ELEMENTS not in row
        work = counted_loop(row, "gap_trial" if is_gap else "gem_trial", trials)
        # An electron lives in registers, between being written to the queue and read from it.
        queue = row.extent * max(row[GAIN], 1) * row[ELECTRON_WORDS] * row.real_bytes
        return {WHOLE: moving(work, 2 * queue, queue, 1)}

    def tail_seconds(self, row: Measurement, others: Rows) -> float:
        """The time beyond what a card that is full of electrons takes for as many collisions."""
        full = [other for other in others if other.size and other.extent >= _FILLING_ELECTRONS]
        if not (alike := [other for other in full if other.workload == row.workload] or full):
            return 0.99 * row.seconds
        rate = statistics.median(other.items_per_second for other in alike)
        return max(row.seconds - row.items / rate, 0.0)

    def load(self, query: ScalingQuery) -> Load:
        one, count = query.one, query.one.extent
        if count * query.growth < query.ranks:
            raise TooManyRanksError(f"there are only {count} starting electrons")
        own = math.ceil(count * query.growth / query.ranks)
        chain = _chain_share(query) * one.seconds
        held = one[WORKING_SET_BYTES]
        return Load(
            compute_seconds=(one.seconds - chain) * own / count,
            fixed_seconds=chain * (1 + _CHAIN_GROWTH_PER_DECADE * math.log10(query.growth)),
            memory_bytes=max(held - one[TALLY_BYTES] * count, 0) + one[TALLY_BYTES] * own,
        )

    def fp32_error(self, single: Measurement, double: Measurement) -> Fp32Error | None:
        gain, noise = double[GAIN], double[GAIN_ERROR]
        if not (gain and noise and single[GAIN]):
            return super().fp32_error(single, double)
        value = abs(single[GAIN] / gain - 1)
        within = " (noise level)" if value <= 2 * math.sqrt(2) * noise / gain else ""
        return Fp32Error(
            value=value,
            brief=f"{tiny(value)} of the gain{within}",
            meaning="Relative difference of the mean gain from FP64's",
            scale=f"The gain's own standard error is {tiny(noise / gain)}",
            sentence=f"The gas gain is {single[GAIN]:#.4g} in FP32 and {gain:#.4g} in FP64, "
            f"each ± {noise:.1g} (measured).",
        )

    def swept_tasks(self, row: Measurement) -> float:
        """Beside a GPU, the cores' small batches are not among them."""
        if row.backend != "hybrid":
            return super().swept_tasks(row)
        return whole_number(row.options.get("batches", "")) or row.gpus


MODEL = Avalanche()
