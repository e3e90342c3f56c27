import json
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import simulate_fleet
from flopwise.base.errors import InputError
from flopwise.cli import app
from flopwise.fleet.outliers import excess_over_others

KEPT = ("halo/512/fp", "pme/jac/fp", "ceiling/triad/", "ceiling/link-h2d/")


@pytest.fixture
def node(tmp_path, h100_file):
    """Writes some of the H100's rows with 0.7% of noise, and changes those of one kernel."""
    original = json.loads(h100_file.read_text())
    rows = [r for r in original["benchmarks"] if r["name"].startswith(KEPT) and "gpu_name" in r]
    text = json.dumps(original | {"benchmarks": [r for r in rows if "/ranks:1" in r["name"]]})
    generator = random.Random(5)

    def write(name, kernel="-", slower=1.0, row=None, gpu=None, run=None, workload=None):
        document, noise = json.loads(text), {}
        about = document["context"]["flopwise"]
        about["gpus"][0] |= {"power_limit_watts": 700, "pcie_lanes": 16, **(gpu or {})}
        about["run"] |= run or {}
        for entry in about["workloads"].values():
            entry.update(workload or {})
        for each in document["benchmarks"]:
            factor = noise.setdefault(each["run_name"], generator.gauss(1, 0.007))
            if each["name"].startswith(kernel):
                factor *= slower
                each.update(row or {})
            each["real_time"] *= factor
            each["items_per_second"] /= factor
        (path := tmp_path / "runs" / f"{name}.json").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document))
        return path

    return write


@pytest.fixture
def healthy(node):
    (folder,) = {node(f"node{n:02}").parent for n in range(11)}
    return folder


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def fleet(*arguments):
    done = command("fleet", *arguments, "--json")
    answer = json.loads(done.stdout, parse_constant=pytest.fail)
    assert done.exit_code == answer["exit_status"] == bool(answer["findings"])
    return answer


@pytest.mark.parametrize("name", list(simulate_fleet.FLEETS)[:3])
def test_among_32_it_finds_5_percent_and_rarely_cries_wolf(name):
    assert simulate_fleet.outcomes(simulate_fleet.FLEETS[name], 0, 500) <= 0.01
    assert simulate_fleet.outcomes(simulate_fleet.FLEETS[name], 0.05, 500) >= 0.95


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([0.0, 1.0, 2.5, 7.0, np.nan]), min_size=1, max_size=7))
def test_each_is_held_against_the_median_of_the_others(values):
    others = ([v for v in np.delete(values, n) if not np.isnan(v)] for n in range(len(values)))
    expected = [
        v - np.median(rest) if rest else np.nan for v, rest in zip(values, others, strict=True)
    ]
    assert excess_over_others(np.array([values]).T)[:, 0] == pytest.approx(expected, nan_ok=True)


def test_a_healthy_fleet(healthy):
    assert fleet(healthy)["summary"] == "No GPU is slow or wrong, of 11 that were compared."


@pytest.mark.parametrize(
    ("kernel", "change", "cause", "evidence"),
    [
        ("pme", {"row": {"gpu_clock_mhz": 1700}}, "clock", "1,700 MHz against 1,980 MHz"),
        ("halo", {"row": {"gpu_memory_clock_mhz": 2000}}, "clock", "memory runs at 2,000 MHz"),
        ("pme", {"gpu": {"power_limit_watts": 400}}, "power limit", "400 W against 700 W"),
        ("pme", {"row": {"gpu_throttle_reasons": "power cap"}}, "power limit", "held at its cap"),
        ("pme", {"row": {"gpu_throttle_reasons": "power cap, heat"}}, "throttling", "heat"),
        ("ceiling/link", {"gpu": {"pcie_lanes": 8}}, "link", "8 lanes against 16 lanes"),
        ("halo", {}, "unknown", "its clocks are normal"),
    ],
)
def test_a_slow_gpu_is_named_with_its_kernel_and_cause(
    healthy, node, kernel, change, cause, evidence
):
    node("odd", kernel, 1.08, **change)
    (found,) = fleet(healthy)["findings"]
    assert (found["node"], found["kernel"], found["cause"]) == ("odd", kernel, cause)
    assert found["slowdown"] == pytest.approx(0.08, abs=0.015)
    assert evidence in found["evidence"]


def test_a_wrong_answer_and_a_node_without_its_gpu(healthy, node, h100_file):
    node("bad", "pme", row={"check_error": 1e9})
    findings = fleet(healthy, h100_file.with_name("amd-epyc.json"))["findings"]
    assert {(f["node"], f["verdict"], f["kernel"]) for f in findings} == {
        ("bad", "wrong", "pme"),
        ("amd-epyc", "missing", ""),
    }
    with pytest.raises(InputError, match="no GPU result"):
        fleet(h100_file.with_name("amd-epyc.json"))


def test_a_file_that_is_cut_off_hides_no_other_node(healthy, node):
    cut = node("cut")
    cut.write_text(cut.read_text()[:5000])
    (finding,) = fleet(cut.parent)["findings"]
    assert (finding["node"], finding["verdict"]) == ("cut", "missing")
    assert "is cut off" in finding["evidence"]


def edited(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("throttled", [0, 1])
def test_a_fast_first_sample_excuses_only_a_card_that_does_not_throttle(healthy, node, throttled):
    def fast_at_first(document):
        for row in document["benchmarks"]:
            if row["name"].startswith("halo") and row.get("repetition_index") == 0:
                row["real_time"] /= 1.2
                row["items_per_second"] *= 1.2

    edited(node("odd", "halo", 1.2, row={"gpu_throttled": throttled}), fast_at_first)
    answer = fleet(healthy)
    assert [found["node"] for found in answer["findings"]] == ["odd"] * throttled
    assert answer["notes"] == ["Only some samples were slow on odd: measure again."] * (
        not throttled
    )


@pytest.mark.parametrize("fault", [{"slower": 1.2}, {"row": {"check_error": 1e9}}])
@pytest.mark.parametrize("year", [2020, 2040])
def test_a_gpu_is_judged_by_its_latest_run(healthy, node, fault, year):
    node("fine", run={"label": "x"})
    faulty = node("faulty", "halo", run={"label": "x"}, **fault)
    edited(faulty, lambda document: document["context"].update(date=f"{year}-01-01T00:00:00"))
    assert [found["node"] for found in fleet(healthy)["findings"]] == ["x"] * (year == 2040)


def test_a_kernel_that_the_others_have_is_missed(healthy, node):
    def without_pme(document):
        document["benchmarks"] = [r for r in document["benchmarks"] if r["name"][:3] != "pme"]

    edited(node("short"), without_pme)
    (found,) = fleet(healthy)["findings"]
    assert (found["node"], found["verdict"], found["kernel"]) == ("short", "missing", "pme")


def test_other_models_and_revisions_are_not_held_against_these(healthy, node):
    node("old", "", 1.5, workload={"revision": 0})
    node("other", "", 2, row={"gpu_name": "L4"})
    answer = fleet(healthy)
    assert answer["findings"] == []
    assert [note.split()[-1] for note in answer["notes"]] == ["old.", "other."]


def test_one_of_two_that_is_plainly_slower(node):
    (found,) = fleet(node("a"), node("b", "halo", 1.2))["findings"]
    assert found["node"] == "b"


def test_a_node_goes_by_its_label_or_file_or_folder(node):
    labelled = [
        node(n, run={"label": "rack", "device": d}) for n, d in zip("abc", "011", strict=True)
    ]
    names = [gpu["node"] for gpu in fleet(*labelled, node("plain"))["gpus"]]
    assert names == ["plain", "rack GPU 0", "rack GPU 1"]
    assert [gpu["node"] for gpu in fleet(node("n1/run"), node("n2/run"))["gpus"]] == ["n1", "n2"]


def test_the_page_and_the_markdown_keep_a_label_as_text(healthy, node, tmp_path):
    node("odd", "halo", 1.2, run={"label": "<b>@all|$x^"})
    fleet(healthy, "-o", tmp_path / "page", "--markdown", tmp_path / "fleet.md")
    assert "| `<b>@all\\|$x^` | `H100 SXM` | `halo` |" in (tmp_path / "fleet.md").read_text()
    for name in ("index.html", "flopwise-figures/fleet-1.svg"):
        assert "&lt;b&gt;@all|$x^" in (tmp_path / "page" / name).read_text()
    with pytest.raises(InputError, match="a result file"):
        fleet(healthy, "--markdown", healthy / "node00.json")


def test_compare_shows_the_spread_of_what_it_pools(healthy, node):
    node("odd", "halo", 1.25)
    printed = command("compare", healthy, "--filter", "halo/512/fp32/gpu/ranks:1$").stdout
    assert re.search(r"\[-(19|20|21)% \+\d%\]", printed)
    assert "`fleet` names a slow one" in printed


def test_a_file_that_is_not_finished_is_named(node, healthy):
    document = json.loads((path := node("cut-short")).read_text())
    document["context"]["flopwise"]["complete"] = False
    path.write_text(json.dumps(document))
    assert "Not finished, so cases are missing: cut-short.json" in command("fleet", healthy).output
