import json
import subprocess
from dataclasses import replace

import pytest

import check_counts
import check_projection
import count_instructions
from flopwise.hardware.cards import catalogue
from flopwise.models.estimates import Estimator
from flopwise.models.kernels import roofline_counts, stage_work
from flopwise.models.projection import Basis, least_seconds, project
from flopwise.models.work import counts

H100, RTX_3090 = catalogue()["H100 SXM"], catalogue()["RTX 3090"]
GEM = "avalanche/gem/{}/gpu/ranks:1/electrons:1000000"
HALO = "halo/512/fp32/gpu/ranks:1"
LISTING = """
        Function : void hot<double>()
        /*0000*/                   MOV R1, c[0x0][0x28] ;       /* 0x00000a0000017a02 */
        /*0010*/                   DADD R2, R2, R4 ;
        /*0020*/                   DFMA R2, R2, R4, R6 ;
        /*0030*/                   DFMA R2, R2, R4, R6 ;
        /*0040*/               @P1 DFMA R2, R2, R4, R6 ;
        /*0050*/                   FFMA.FTZ R8, R8, R9, R10 ;
        /*0060*/                   FFMA R8, R8, R9, R10 ;
        /*0070*/                   F2F.F64.F32 R4, R8 ;
        /*0080*/              @!P0 BRA 0x20 ;
        /*0090*/               @P2 BRA 0x10 ;
        /*00a0*/                   EXIT ;
        /*00b0*/                   BRA 0xb0;
        /*00c0*/                   NOP;
"""
PROFILE = """==PROF== Connected to process 7
"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"
"0","void halo::<unnamed>::hot<float, 2>(int)","dram__bytes.sum","byte","1,500"
"1","void halo::<unnamed>::hot<float, 2>(int)","dram__bytes.sum","byte","500"
"2","cold()","dram__bytes.sum","byte","7"
"""


def test_the_counter_finds_the_innermost_loop():
    (code,) = count_instructions.functions(LISTING).values()
    (loop,) = count_instructions.arithmetic_loops(code)
    assert count_instructions.count(loop) == {"instructions": 7, "fp64": 4, "fp32": 2, "flops": 10}


@pytest.mark.parametrize("kernel", counts())
def test_the_counts_are_of_the_present_kernels(bin_dir, kernel):
    listing = subprocess.check_output([bin_dir / f"flopwise-bench-{kernel}", "--list"])
    revisions = {case["revision"] for case in json.loads(listing)["cases"]}
    assert revisions == {counts()[kernel]["revision"]}, "run tools/count_instructions.py"


def test_a_profile_is_summed_over_each_kernel_s_launches():
    assert check_counts.by_kernel(PROFILE) == {
        "hot<float, 2>(int)": {"dram__bytes.sum": 2000},
        "cold()": {"dram__bytes.sum": 7},
    }


@pytest.fixture(scope="module")
def ratios(h100_file):
    return check_counts.compare(h100_file.parent / "studies/h100-sxm-counters.csv", h100_file)


def test_the_counts_agree_with_the_profiler_where_they_decide_a_projection(ratios):
    for case in check_counts.CASES:
        if "/fp64/" in case:
            assert ratios[case, "whole", "fp64"] == pytest.approx(1, abs=0.1), case
        if not case.startswith("avalanche"):
            assert ratios[case, "whole", "bytes"] == pytest.approx(1, abs=0.15), case


@pytest.mark.parametrize("case", check_counts.CASES)
def test_the_hottest_loop_has_the_instructions_that_the_profiler_saw(ratios, case):
    hottest = "direct" if case.startswith("pme") else "whole"
    assert ratios[case, hottest, "instructions"] == pytest.approx(1, abs=0.1)


def test_no_stage_was_measured_faster_than_its_counts_allow(estimator):
    for row in estimator.plain_cases():
        for name, work in stage_work(row).items():
            least = max(least_seconds(work, H100, memory_share=1).values())
            assert least < row.stages.get(name, row.seconds), (row.case, name)


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
def test_the_counts_explain_most_of_a_full_card_s_time(estimator, precision):
    cases = {GEM.format(precision): "whole", f"pme/stmv/{precision}/gpu/ranks:1": "direct"}
    for case, stage in cases.items():
        row = estimator.measured(case)[H100.name]
        least = max(least_seconds(stage_work(row)[stage], H100, memory_share=1).values())
        assert least > 0.6 * row.stages.get(stage, row.seconds)


def test_a_card_projected_onto_itself_keeps_its_time(estimator):
    for row in estimator.plain_cases():
        for tail in (0, 0.5 * row.seconds) if row.kernel == "avalanche" else (0,):
            projection = project(Basis(row=row, card=H100, tail_seconds=tail), H100)
            assert projection.seconds == pytest.approx(row.seconds, rel=1e-6), row.case


def test_every_card_has_an_ordered_range_in_every_case(estimator):
    for row in estimator.plain_cases():
        for card in catalogue().values():
            if not (estimate := estimator.estimate(card, row.case)):
                assert card.is_amd
                continue
            assert 0 < estimate.row.low <= estimate.row.items_per_second <= estimate.row.high
            assert (estimate.source == "measured") == (card is H100)
            assert sum(estimate.limits.values()) == pytest.approx(1)


def test_few_fp64_lanes_run_at_their_own_peak(estimator):
    estimate = estimator.estimate(RTX_3090, GEM.format("fp64"))
    operations = 213 * estimate.row.values["trials_per_collision"]
    assert estimate.row.items_per_second * operations == pytest.approx(82 * 2 * 1.695e9, rel=0.01)
    assert estimate.limits["fp64"] == pytest.approx(1)


def test_fp32_follows_the_sms_and_the_stencil_follows_memory(estimator):
    for case, ratio in ((GEM.format("fp32"), 82 * 1695 / (132 * 1980)), (HALO, 936 / 3352)):
        ours, theirs = (estimator.estimate(card, case) for card in (RTX_3090, H100))
        assert ours.row.items_per_second / theirs.row.items_per_second == pytest.approx(
            ratio, rel=0.02
        )


def test_more_sms_do_not_speed_up_a_few_electrons(estimator):
    case, wide = "avalanche/gem/fp32/gpu/ranks:1/electrons:100", replace(H100, name="", sms=264)
    ours, theirs = (estimator.estimate(card, case) for card in (wide, H100))
    assert ours.row.items_per_second == pytest.approx(theirs.row.items_per_second, rel=0.01)


def test_a_small_cache_sends_a_small_grid_to_memory(estimator):
    case, card = "halo/128/fp32/gpu/ranks:1", catalogue()["RTX 4090"]
    cached = estimator.estimate(card, case)
    uncached = estimator.estimate(replace(card, cache_bytes=2**20), case)
    assert uncached.row.items_per_second * 12 < card.memory_bytes_per_second
    assert cached.row.items_per_second * 12 > card.memory_bytes_per_second


def test_a_new_kernel_is_projected_from_the_rates_in_its_rows(estimator):
    row = replace(estimator.measured(HALO)[H100.name], kernel="new", case="new/a")
    estimate = Estimator([row]).estimate(RTX_3090, "new/a")
    assert estimate.row.items_per_second == pytest.approx(
        row.items_per_second * 936 / 3352, rel=0.02
    )
    assert Estimator([replace(row, values={})]).estimate(RTX_3090, "new/a") is None


def test_the_stencil_s_place_on_a_roofline(estimator):
    assert roofline_counts(estimator.measured(HALO)[H100.name]) == pytest.approx(
        (14 * 512**3, 12 * 512**3)
    )


def test_published_ratios_and_speed_ups_are_met(h100_file):
    checks = {check.title: check for check in check_projection.checks([h100_file])}
    assert len(checks["halo against FluidX3D, one card"].trials) == 24
    assert len(checks) == 8
    del checks["halo against FluidX3D, several cards"]  # It always copies through the host.
    assert max(check.median_error for check in checks.values()) < 0.15


@pytest.mark.parametrize(
    ("workload", "card", "other", "published"),
    [
        ("jac", "RTX 4090", "RTX 3090", 1.45),
        ("stmv", "RTX 4090", "RTX 3090", 2.25),
        ("jac", "RTX PRO 6000", "H100 SXM", 1.07),
        ("cellulose", "L40S", "B200", 0.77),
        ("cellulose", "RTX 6000 Ada", "H100 SXM", 0.85),
    ],
)
def test_pme_follows_the_published_speeds(estimator, workload, card, other, published):
    one, two = (estimator.estimate(n, f"pme/{workload}/fp32/gpu/ranks:1") for n in (card, other))
    assert two.row.seconds / one.row.seconds == pytest.approx(published, rel=0.12)


@pytest.mark.parametrize(
    ("card", "case", "is_supported"),
    [
        ("MI300X", HALO, True),
        ("MI300X", HALO.replace("fp32", "fp64"), True),
        ("RX 7900 XTX", HALO.replace("fp32", "fp64"), False),
        ("MI300X", HALO.replace("512", "128"), False),
        ("MI300X", "pme/jac/fp32/gpu/ranks:1", False),
        ("MI355X", "pme/jac/fp32/gpu/ranks:1", True),
        ("MI355X", "pme/stmv/fp32/gpu/ranks:1", False),
        ("MI250X", GEM.format("fp64"), False),
    ],
)
def test_an_amd_card_is_projected_only_from_published_work(estimator, card, case, is_supported):
    assert bool(estimator.estimate(card, case)) == is_supported


def test_an_amd_card_s_stencil_has_the_published_ratio(estimator):
    amd, h100 = (estimator.estimate(name, HALO).row.seconds for name in ("MI300X", "H100 SXM"))
    assert h100 / amd == pytest.approx(22867 / 17602, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "cases", "limit"), [("h200-sxm", 36, 0.10), ("studies/h100-sxm-8-sms", 25, 0.15)]
)
def test_other_measured_cards_are_projected_from_the_h100_alone(h100_file, name, cases, limit):
    check, *_ = check_projection.checks([h100_file, h100_file.parent / f"{name}.json"])
    assert len(check.trials) == cases
    assert check.median_error < limit
    assert all(trial.in_range for trial in check.trials if trial.name.startswith("pme"))


def test_the_check_projects_part_of_a_card_without_looking_at_it(h100_file, made_up_result):
    part = made_up_result("H100 SXM", slower=4, part="50% of SMs", sms=66)
    check, *_ = check_projection.checks([h100_file, part])
    errors = {trial.name: trial.error for trial in check.trials}
    assert errors[GEM.format("fp32")] == pytest.approx(1.0)
    assert check.median_error > check.limit
