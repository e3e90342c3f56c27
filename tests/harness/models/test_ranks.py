import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flopwise.hardware.links import INTERCONNECTS, NODE_LINKS, Fabric, Link
from flopwise.models.kernels import model_of, stage_work
from flopwise.models.load import ScalingQuery, TooManyRanksError
from flopwise.models.messages import Message, MessageTimes
from flopwise.models.ranks import predict
from flopwise.results.file import read_result
from flopwise.results.summaries import summarize
from flopwise.running.sweep_request import Choice
from flopwise.scaling.curves import measured_curves
from flopwise.scaling.timings import sizes_of, timings_of

NVLINK = NODE_LINKS["nvlink"]
CLUSTER = Fabric(NVLINK, INTERCONNECTS["ndr"], 4)
HALO = "halo/512/fp32/gpu/ranks:1"
STMV = "pme/stmv/fp32/gpu/ranks:1"
GEM = "avalanche/gem/fp32/gpu/ranks:1/electrons:1000000"


@pytest.fixture(scope="module")
def step(h100):
    def of(case, ranks, links=CLUSTER, **options):
        one = h100[case]
        sizes = sizes_of(one, list(h100.values()))
        return predict(one, ranks, links, sizes=sizes, **options)

    return of


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    case=st.sampled_from([HALO, STMV, GEM, "pme/jac/fp64/cpu/ranks:1"]),
    ranks=st.integers(2, 60),
    weak=st.booleans(),
    latency=st.floats(1e-7, 1e-3),
    rate=st.floats(1e8, 1e12),
    staged=st.booleans(),
    per_node=st.integers(1, 8),
)
def test_the_range_holds_the_figure_and_a_worse_link_never_helps(
    step, case, ranks, weak, latency, rate, staged, per_node
):
    good, bad = (
        step(case, ranks, Fabric(NVLINK, Link(latency * n, rate / n, staged), per_node), weak=weak)
        for n in (1, 3)
    )
    assert 0 < good.fastest_seconds <= good.seconds <= good.slowest_seconds < math.inf
    assert 0 <= good.communication_share <= bad.communication_share < 1
    assert good.seconds <= bad.seconds
    assert good.memory_bytes > 0


def test_messages_within_and_between_nodes_travel_at_once():
    fabric = Fabric(Link(1e-6, 1e10, measured=True), Link(5e-6, 1e9, measured=True), 2)
    wires = MessageTimes(fabric, on_gpu=True, nominal_share=0.5, latency_factor=1, host_factor=1)
    assert wires.seconds(0, [Message(0, 1e9)]) == 0
    assert wires.seconds(0, [Message(1, 1e6)]) == pytest.approx(101e-6)
    assert wires.seconds(0, [Message(1, 1e6), Message(2, 1e6)]) == pytest.approx(1005e-6)


def test_a_gpu_hides_the_halo_until_its_faces_take_longer_than_its_block(step, h100):
    face_bytes, block_seconds = 512**2 * 4, h100[HALO].seconds

    def seconds(travel):
        return step(HALO, 2, Link(0, face_bytes / travel, measured=True)).seconds

    assert seconds(block_seconds / 2) == seconds(1e-9)
    assert seconds(10 * block_seconds) == pytest.approx(10 * block_seconds, rel=0.01)


@pytest.fixture(scope="module")
def by_depth(h100):
    """One-rank rows whose step takes 1 ms at every depth."""
    plain = replace(h100["halo/128/fp64/cpu/ranks:1"], seconds=1e-3, threads=1)
    return {1: plain} | {n: replace(plain, options={"depth": str(n)}) for n in (2, 4, 8)}


def test_a_deep_halo_pays_the_latency_once_for_all_its_steps(by_depth):
    for depth, one in by_depth.items():
        near, far = (predict(one, 2, Link(wait, 1e10, measured=True)) for wait in (0, 8e-3))
        assert far.seconds - near.seconds == pytest.approx(8e-3 / depth)


def test_a_gpu_s_deep_halo_is_not_projected_by_the_plain_kernel_s_counts(h100):
    assert stage_work(h100[HALO])
    assert not stage_work(replace(h100[HALO], options={"depth": "4"}))


def test_a_deep_halo_computes_its_ghost_layers_and_reaches_past_thin_blocks(by_depth):
    def load(depth, ranks):
        one = by_depth[depth]
        return model_of(one).load(ScalingQuery(one=one, ranks=ranks, weak=False))

    assert load(2, 8).compute_seconds < load(4, 8).compute_seconds < load(8, 8).compute_seconds
    # Blocks of 64³ doubles: a step on 80 × 66 × 66 cells, then one on the block.
    on_one, on_eight = 128**3 + 128 * 130**2, 64**3 + 80 * 66**2
    assert load(2, 8).compute_seconds == pytest.approx(1e-3 * on_eight / on_one, rel=1e-3)
    thin = load(8, 32**3)  # Blocks of 4³ cells.
    (exchange,) = thin.exchanges(thin.busiest_rank)
    assert [message.bytes for message in exchange.sends] == [4**3 * 8] * (5**3 - 1)


def test_pme_runs_out_of_planes_and_of_atoms(step):
    assert step(STMV, 224).communication_share > 0.9
    with pytest.raises(TooManyRanksError, match="224 planes"):
        step(STMV, 225)
    with pytest.raises(TooManyRanksError, match="100 million atoms"):
        step(STMV, 94, weak=True)


def test_the_avalanche_ends_at_the_floor_that_its_small_sizes_show(step, h100):
    few, more = (h100[GEM.replace("1000000", n)].seconds for n in ("1000", "10000"))
    assert few < step(GEM, 100_000).seconds < more
    assert step(GEM, 1000).communication_share == 0


def test_a_row_rescaled_to_a_slower_card_keeps_its_floor_in_proportion(step, h100):
    one = h100[GEM]
    slower = replace(one, seconds=3 * one.seconds)
    sizes = sizes_of(one, list(h100.values()))
    assert predict(slower, 8, NVLINK, sizes=sizes).seconds == pytest.approx(
        3 * step(GEM, 8).seconds
    )


def test_memory_is_what_two_real_ranks_held(step, h100):
    case = "halo/512/fp32/gpu/ranks:{}/scaling:strong"
    assert step(case.format(1), 2).memory_bytes == h100[case.format(2)].values["working_set_bytes"]


def test_an_avalanche_s_rank_holds_what_one_rank_held_for_as_many_electrons(step, h100):
    hundredth = h100[GEM.replace("1000000", "10000")]
    assert step(GEM, 100).memory_bytes == hundredth.values["working_set_bytes"]


def test_a_case_without_its_parameters_is_not_taken_for_another(h100):
    one = h100[STMV]
    bare = predict(replace(one, parameters={}), 8, NVLINK)
    assert bare == predict(replace(one, kernel="fourth"), 8, NVLINK) != predict(one, 8, NVLINK)


def test_an_unknown_kernel_divides_evenly_and_may_gain_nothing(h100):
    one = replace(h100[STMV], kernel="fourth", seconds=1.0)
    projected = predict(one, 8, NVLINK)
    assert projected.seconds == pytest.approx(1 / 8, rel=1e-3)
    assert projected.slowest_seconds == 1


def test_two_ranks_on_one_card_under_mps_lie_in_the_models_range(h100_file):
    files = [h100_file, h100_file.parent / "studies/h100-sxm-mps.json"]
    choice = Choice(filter=r"halo/512/fp32/gpu/ranks:(1|2/transport:ipc)$")
    alone, shared = (timings_of([summarize(read_result(file))]) for file in files)
    (curve,) = measured_curves([*(t for t in alone if t.ranks == 1), *shared], choice)
    assert not curve.scales
    assert curve.points[1].prediction.in_range
