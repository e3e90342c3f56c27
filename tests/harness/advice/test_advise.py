import json
import re

import pytest

from flopwise.base import locations, terminal
from flopwise.base.errors import InputError
from flopwise.hardware.cards import catalogue

AVALANCHE = ("--kernel", "avalanche", "--precision", "fp64")
STMV = ("--kernel", "pme", "--precision", "fp32", "--workload", "stmv")
FP32_HALO = ("--kernel", "halo", "--precision", "fp32")


def by_name(advice):
    return {(card["count"], card["gpu"]): card for card in advice["cards"]}


def rate(advice, gpu, count=1):
    return by_name(advice)[count, gpu]["items_per_second"]


def test_the_rtx_3090_s_fp64_problem_is_explained(invoke):
    process = invoke(*AVALANCHE, "--gpu", "RTX 3090", "--gpu", "H100 SXM")
    lines = process.stdout.splitlines()
    assert "FP64 runs at 1/64" in process.stdout
    assert "In FP32 it would be" in process.stdout
    assert any(line.startswith("RTX 3090 ") and "projected" in line for line in lines)
    assert any(line.startswith("H100 SXM ") and "measured" in line for line in lines)


def test_every_card_is_ranked_and_only_the_h100_is_measured(advise, estimator):
    advice = advise(*AVALANCHE)
    rates = [card["items_per_second"] for card in advice["cards"]]
    assert rates == sorted(rates, reverse=True)
    amd = {name for name, card in catalogue().items() if card.is_amd}
    assert {card["gpu"] for card in advice["cards"]} == set(catalogue()) - amd
    assert {card["name"] for card in advice["left_out"]} == amd
    (measured,) = (card for card in advice["cards"] if card["source"] == "measured")
    row = estimator.measured(advice["jobs"][0]["case"])["H100 SXM"]
    assert (measured["gpu"], measured["items_per_second"]) == ("H100 SXM", row.items_per_second)


def test_a_plain_terminal_cuts_no_figure_off(invoke, monkeypatch):
    monkeypatch.setattr(terminal, "_UNWRAPPED_COLUMNS", 80)
    printed = invoke().stdout
    assert "…" not in printed
    assert len(re.findall(r"\d× .*(?:projected|measured) +(?:\$|worth)", printed)) == 39


def test_the_gain_from_fp32_is_the_fp32_advice(advise):
    (card,) = advise(*AVALANCHE, "--gpu", "RTX 3090")["cards"]
    single = advise("--kernel", "avalanche", "--precision", "fp32", "--gpu", "RTX 3090")
    assert card["fp32"] == {"items_per_second": rate(single, "RTX 3090"), "source": "projected"}


def test_a_card_without_a_price_gets_the_one_at_which_it_breaks_even(advise, tmp_path):
    chosen = (*AVALANCHE, "--gpu", "RTX 3090", "--gpu", "H100 SXM")
    dear, _ = advise(*chosen)["cards"]
    assert (dear["price"], dear["price_source"]) == (None, None)
    (tmp_path / "quotes.csv").write_text(f"H100 SXM;${dear['break_even_price']:.2f}")
    dear, cheap = advise(*chosen, "--prices", tmp_path / "quotes.csv")["cards"]
    assert (dear["price_source"], cheap["price_source"]) == ("quote", "launch")
    assert dear["items_per_second_per_price"] == pytest.approx(cheap["items_per_second_per_price"])


def test_a_budget_buys_as_many_cards_as_it_can(advise):
    advice = advise(*FP32_HALO, "--budget", "$4,500", "--count", 4)
    assert all(card["price"] * card["count"] <= 4500 for card in advice["cards"] if card["price"])
    assert {(2, "RTX 5090"), (4, "RTX 5080"), (1, "H100 SXM")} <= by_name(advice).keys()
    assert {"name": "RTX A6000", "reason": "over the budget"} in advice["left_out"]
    assert "RTX" in advice["findings"][0], "an unpriced card is not known to be within the budget"


def test_ranking_by_value(advise):
    values = [c["items_per_second_per_price"] for c in advise(*STMV, "--by", "value")["cards"]]
    known = [value for value in values if value]
    assert values[: len(known)] == sorted(known, reverse=True)


def test_links_decide_what_four_cards_gain(advise):
    chosen = ("--gpu", "RTX 5090", "--gpu", "H100 SXM", "--count", 4)
    pme, avalanche = advise(*STMV, *chosen), advise(*AVALANCHE, *chosen)
    assert rate(pme, "RTX 5090", 4) < rate(pme, "RTX 5090")
    assert 1.5 < rate(pme, "H100 SXM", 4) / rate(pme, "H100 SXM") < 4
    assert 3 < rate(avalanche, "RTX 5090", 4) / rate(avalanche, "RTX 5090") <= 4
    four = by_name(pme)[4, "RTX 5090"]
    assert four["separate_items_per_second"] == pytest.approx(4 * rate(pme, "RTX 5090"))
    assert by_name(pme)[4, "H100 SXM"]["source"] == "projected"


@pytest.mark.parametrize("four", ["4x GeForce RTX 5090", "4 RTX 5090", "4×5090", "5090 x4"])
def test_a_count_in_a_name_is_for_that_card_alone(advise, four):
    advice = advise(*STMV, "--gpu", four, "--gpu", "H100 SXM")
    assert set(by_name(advice)) == {(4, "RTX 5090"), (1, "H100 SXM")}
    assert advice["break_even_with"] == "RTX 5090"


def test_slow_fp64_stays_the_limit_below_the_smallest_case(advise):
    assert advise("--kernel", "pme", "--size", 5000, "--gpu", 4090)["cards"][0]["limit"] == "fp64"


@pytest.mark.parametrize(("cards", "source"), [(2, "measured"), (1, "projected")])
def test_two_ranks_count_as_two_cards_only_if_they_had_two(advise, made_up_result, cards, source):
    path = made_up_result("RTX 5090", cards=cards)
    assert advise(*STMV, "--results", path, "--gpu", "2x 5090")["cards"][0]["source"] == source


@pytest.mark.parametrize("gpu", ["V100 SXM2 16GB", "RTX 4070 Ti"])
def test_a_measured_card_has_the_memory_that_it_reported(advise, made_up_result, gpu):
    chosen = ("--results", made_up_result(gpu, gb=16), "--gpu", gpu)
    (card,) = advise(*FP32_HALO, "--size", 1200, *chosen)["cards"]
    assert (card["memory_gb"], card["fits_in_memory"]) == (16, False)


def test_more_electrons_fill_a_card_that_was_measured_half_idle(advise):
    reid = advise(*AVALANCHE, "--workload", "reid", "--size", "1M", "--gpu", "H100 SXM")
    gap = advise(*AVALANCHE, "--workload", "gap", "--gpu", "H100 SXM")
    assert 0.7 < rate(reid, "H100 SXM") / rate(gap, "H100 SXM") < 1.1


@pytest.mark.parametrize(("size", "limit"), [(1, "launches"), (400, "memory"), (1000, "memory")])
def test_the_limit_follows_the_size(advise, size, limit):
    (card,) = advise(*FP32_HALO, "--size", size, "--gpu", "RTX 4090")["cards"]
    assert card["limit"] == limit
    assert card["high"] < 4 * card["items_per_second"]


def test_a_cpu_that_wins_is_named_first(advise):
    assert advise(*AVALANCHE, "--size", 1)["findings"][0].startswith("A CPU beats every card")


def test_a_budget_that_buys_nothing_is_said_to(advise):
    assert advise("--budget", 100)["findings"][0].startswith("No card with a known price")


def test_a_row_that_counts_no_work_is_not_projected_from(advise, made_up_result):
    path = made_up_result("RTX 4090", row={"trials_per_collision": 0})
    assert (
        "H100 SXM" in advise(*AVALANCHE, "--results", path, "--gpu", 4080)["cards"][0]["reasons"][0]
    )


def test_a_grid_that_fits_only_when_it_is_divided(advise):
    advice = advise(*FP32_HALO, "--size", 1500, "--gpu", "RTX 5090", "--count", 2)
    two, one = advice["cards"]
    assert (one["fits_in_memory"], one["items_per_second"]) == (False, 0)
    assert one["needed_bytes"] == pytest.approx(12 * 1500**3, rel=0.03)
    assert (two["count"], two["fits_in_memory"], two["separate_items_per_second"]) == (2, True, 0)


def test_a_size_between_two_cases_is_a_projection_between_them(advise):
    small, between, large = (
        advise(*AVALANCHE, "--gpu", "H100 SXM", "--size", size)["cards"][0]
        for size in ("10,000", "100k", "1e6")
    )
    assert [c["source"] for c in (small, between, large)] == ["measured", "projected", "measured"]
    assert small["items_per_second"] < between["items_per_second"] < large["items_per_second"]


def test_a_mix_adds_times_and_not_speeds(advise):
    gpus = ("--gpu", "RTX 4090", "--gpu", "H100 SXM")
    mixed = advise("--mix", "pme/stmv/fp32=75%, avalanche=25%", *gpus)
    pme, avalanche = (
        rate(advice, "H100 SXM") / rate(advice, "RTX 4090")
        for advice in (advise(*STMV, *gpus), advise(*AVALANCHE, *gpus))
    )
    assert rate(mixed, "H100 SXM") == pytest.approx(1)
    assert rate(mixed, "RTX 4090") == pytest.approx(1 / (0.75 * pme + 0.25 * avalanche))


def test_a_measurement_wins_and_calibrates_cards_like_it(advise, made_up_result):
    advice = advise(*FP32_HALO, "--results", made_up_result("RTX 4090", slower=10))
    assert by_name(advice)[1, "RTX 4090"]["source"] == "measured"
    assert rate(advice, "RTX 4090") == pytest.approx(rate(advice, "H100 SXM") / 10)
    assert rate(advice, "RTX 4080") < rate(advice, "RTX 4090")
    assert rate(advice, "H200 SXM") > rate(advice, "H100 SXM")


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"part": "25% of SMs"}, "only part of a card"),
        ({"workloads": {"definition_hash": "other"}}, "another revision or definition"),
        ({"row": {"check_error": 1e9}}, "failed"),
    ],
)
def test_a_run_that_is_not_the_card_s_own_changes_nothing(
    advise, invoke, made_up_result, change, note
):
    path = made_up_result("RTX 4090", slower=10, **change)
    result = invoke(*FP32_HALO, "--results", path, "--json")
    assert json.loads(result.stdout)["cards"] == advise(*FP32_HALO)["cards"]
    assert note in result.stderr


@pytest.mark.parametrize("name", ["H100 SXM 94GB", "H100 SXM with 66 SMs", "H100-20C"])
def test_a_namesake_is_a_card_of_its_own(advise, made_up_result, tmp_path, name):
    (tmp_path / "quotes.csv").write_text(f"{name};$9000")
    own = ("--results", made_up_result(name, slower=2), "--prices", tmp_path / "quotes.csv")
    cards = advise(*FP32_HALO, *own, "--gpu", name, "--gpu", "H100 SXM")["cards"]
    assert [(card["gpu"], card["price"]) for card in cards] == [("H100 SXM", None), (name, 9000)]


def test_a_measured_card_that_the_catalogue_lacks(invoke, made_up_result):
    name = "[red]RTX 7070 Ti"
    several = "--count", 2, "--use", "shared"
    result = invoke(*STMV, "--results", made_up_result(name), "--gpu", name, *several)
    assert any(line.startswith(name) and "measured" in line for line in result.stdout.splitlines())
    assert "does not know its links" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--gpu", "RTX 4070 Ti"), "neither in the catalogue nor in a result file"),
        (("--kernel", "fft"), "There are: avalanche, halo, md, pme"),
        (("--kernel", "pme", "--workload", "dhfr"), "There are: cellulose, factorix, jac, stmv"),
        (("--kernel", "pme", "--size", "0"), "whole number from 1 up"),
        (("--kernel", "pme", "--size", "-5"), "whole number from 1 up"),
        (("--kernel", "pme", "--size", "1e9"), "the limit is 100,000,000"),
        (("--kernel", "pme", "--size", "1M", "--workload", "jac"), "already fixes the size"),
        (("--kernel", "pme", "--size", "1.000"), "without its dot"),
        (("--size", "1M"), "need --kernel"),
        (("--mix", "pme=0"), "not a positive number"),
        (("--mix", "pme=nan"), "not a positive number"),
        (("--mix", ","), "takes 1 to"),
        (("--mix", "pme", "--kernel", "halo"), "names its own kernels"),
        (("--count", "9"), "1 to 8 cards"),
        (("--program", "amber"), "needs a number of atoms"),
        (("--program", "amber", "--size", "10"), "1,000 to 100,000,000 atoms"),
        (("--program", "amber", "--size", "1M", "--precision", "fp64"), "in mixed precision"),
        (("--program", "amber", "--kernel", "pme"), "give --program or --kernel"),
        (("--kernel", "halo", "--pme", "a.pqr"), "goes with --program or --kernel pme"),
        (("--program", "amber", "--size", "60k,400k"), "takes one number"),
        (("--years", "3", "--electricity", "30"), "not in cents"),
        (("--timestep", "4"), "goes with --program"),
        (("--power-limit", "3"), "give the limit in watts"),
        (("--power-limit", "0"), "give the limit in watts"),
        (("--power-limit", "3.5"), "takes whole watts"),
        (("--electricity", "0.3"), "need --years"),
        (("--years", "3", "--electricity", "0.3 €"), "mixes EUR and USD"),
        (("--years", "3", "--rent", "2.5"), "one card and its price an hour"),
        (("--years", "3", "--rent", "H100=2.5"), "could be H100 PCIe or H100 SXM"),
        (("--years", "3", "--rent", "MI300X=2"), "cannot use --rent for the MI300X"),
    ],
)
def test_bad_questions_name_the_cause(invoke, arguments, cause):
    with pytest.raises(InputError, match=cause):
        invoke(*arguments)


def test_a_stencil_measured_near_the_triad_is_limited_by_memory(advise):
    (card,) = advise("--kernel", "halo", "--size", 128, "--gpu", "H100 SXM")["cards"]
    assert (card["source"], card["limit"]) == ("measured", "memory")


def test_the_cpu_beside_the_cards_is_of_the_latest_revision(advise, h100_file, tmp_path):
    document = json.loads(h100_file.read_text())
    document["context"]["flopwise"]["cpu"]["model"] = "Old"
    for workload in document["context"]["flopwise"]["workloads"].values():
        workload["revision"] = 0
    for row in document["benchmarks"]:
        row["items_per_second"] = 2 * row.get("items_per_second", 0)
    (tmp_path / "old.json").write_text(json.dumps(document))
    findings = advise(*FP32_HALO, "--results", tmp_path / "old.json")["findings"]
    assert any("the Intel Xeon of h100-sxm.json does" in sentence for sentence in findings)


def test_two_like_cards_are_told_apart(advise, h100_file, monkeypatch):
    both = [h100_file, h100_file.with_name("h200-sxm.json")]
    monkeypatch.setattr(locations, "bundled_results", lambda: both)
    advice = advise(*STMV, "--gpu", "H100 SXM", "--gpu", "H200 SXM")
    text = " ".join(advice["findings"])
    assert re.search(r"H100 SXM: 0\.9\d× the speed of one H200 SXM \(measured[,)]", text)


@pytest.mark.parametrize(("price", "level"), [(1000, True), (9000, False)])
def test_the_best_buy_names_a_rival_within_its_range(advise, tmp_path, price, level):
    (tmp_path / "quotes.csv").write_text(f"RTX 4080;$1000\nRTX 5080;${price}")
    chosen = ("--gpu", "RTX 4080", "--gpu", "RTX 5080", "--prices", tmp_path / "quotes.csv")
    findings = advise(*AVALANCHE, *chosen)["findings"]
    (sentence,) = (text for text in findings if text.startswith("Most for the money"))
    assert ("Its range overlaps that of the RTX" in sentence) == level


def test_an_assumed_precision_is_named_with_what_the_other_would_change(advise):
    chosen = "--kernel", "avalanche", "--gpu", "RTX 5090", "--gpu", "H100 SXM"
    assumed, given = (" ".join(advise(*chosen, *more)["findings"]) for more in ((), AVALANCHE[2:]))
    assert "FP64 is assumed" not in given
    assert re.search(r"FP64 is assumed.* In FP32 the choice would be RTX 5090, at 3\.\d×", assumed)


def test_the_cpu_is_at_the_job_s_size(advise):
    sizes = 1, 10, 100
    one, ten, hundred = (advise(*AVALANCHE, "--size", size)["cpu"] for size in sizes)
    assert [cpu["source"] for cpu in (one, ten, hundred)] == ["measured", "projected", "measured"]
    assert 2 * one["items_per_second"] < ten["items_per_second"] < hundred["items_per_second"]
    assert ten["low"] < ten["items_per_second"] < ten["high"]


def test_the_user_s_own_cpu_goes_before_a_faster_bundled_one(advise, h100_file):
    own = advise(*AVALANCHE, "--results", h100_file.with_name("amd-epyc.json"))
    assert (own["cpu"]["device"], own["cpu"]["own"]) == ("AMD EPYC", True)
    assert own["cpu"]["items_per_second"] < advise(*AVALANCHE)["cpu"]["items_per_second"]
    assert any("your AMD EPYC does" in sentence for sentence in own["findings"])


@pytest.mark.parametrize("gpu", ["RTX 3090", "H100 SXM"])
def test_a_card_beats_the_cpu_from_the_size_that_it_is_said_to(advise, gpu):
    def lead(size):
        advice = advise(*AVALANCHE, "--gpu", gpu, "--size", round(size))
        return rate(advice, gpu) / advice["cpu"]["items_per_second"]

    size = advise(*AVALANCHE, "--gpu", gpu)["cards"][0]["beats_cpu_from_size"]
    assert lead(size / 1.2) < 1 < lead(size * 1.2)


def test_an_unknown_card_does_not_stop_the_rest(advise):
    advice = advise(*AVALANCHE, "--gpu", "Arc B580", "--gpu", "MI300X", "--gpu", "RTX 4090")
    assert set(by_name(advice)) == {(1, "RTX 4090")}
    reasons = {card["name"]: card["reason"] for card in advice["left_out"]}
    assert "not in the catalogue" in reasons["Arc B580"]
    assert "flopwise does not run on it" in reasons["MI300X"]


def test_each_size_is_held_against_one_cpu(advise, h100_file, monkeypatch):
    both = [h100_file, h100_file.with_name("amd-epyc.json")]
    monkeypatch.setattr(locations, "bundled_results", lambda: both)
    job = *AVALANCHE, "--gpu", "H100 SXM"
    mixed = advise(*job, "--size", 10, "--size", "10k")
    assert mixed["findings"][0].startswith("A CPU beats every card here. At 10 starting electrons")
    assert any(line.startswith("At 10,000 starting electrons") for line in mixed["findings"])
    answers = [mixed, *(advise(*job, "--size", size) for size in (1, 10, 100))]
    assert len({advice["cards"][0]["beats_cpu_from_size"] for advice in answers}) == 1


def test_the_cpu_of_a_bundled_study_is_not_the_user_s(invoke):
    study = locations.checkout() / "results/studies/h100-sxm-ansys-gem.json"
    printed = invoke("--results", study, *AVALANCHE, "--workload", "map-ansys-gem").stdout
    assert "the Intel Xeon of h100-sxm-ansys-gem.json" in printed
