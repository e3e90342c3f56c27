"""`compare` and `report` over several files."""

import contextlib
import csv
import io
import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flopwise.base import locations
from flopwise.base.errors import InputError
from flopwise.commands.compare import compare
from flopwise.inputs.prices import price_list
from flopwise.report import sections as questions
from flopwise.report.context import context_of
from flopwise.report.survey import ReportData
from flopwise.results import reading
from flopwise.results.file import read_result
from flopwise.results.summaries import combine, labels_of, summarize

CASE = "toy/first/fp32/gpu/ranks:1"
H100 = locations.checkout() / "results/h100-sxm.json"


@pytest.fixture
def copy(sample_run, tmp_path):
    """`copy("a", speed=2)` writes the sample run again, altered."""

    def write(name, *, speed=1.0, gpu="H100 SXM", revision=1, date="2026", **about):
        document = sample_run.document()
        document["context"]["date"] = date
        document["context"]["flopwise"] |= about
        document["context"]["flopwise"]["gpus"][0]["name"] = gpu
        for workload in document["context"]["flopwise"]["workloads"].values():
            workload["revision"] = revision
        for row in document["benchmarks"]:
            row["gpu_name"] = gpu
            if "items_per_second" in row:
                row["items_per_second"] = speed * 1e9
        path = tmp_path / f"{name}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        return path

    return write


def printed(*files, **options):
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        compare(list(files), **options)
    return stream.getvalue()


def results_of(*files):
    document = json.loads(printed(*files, as_json=True))
    return next(case["results"] for case in document["cases"] if case["case"] == CASE)


def test_two_machines_stand_side_by_side(copy, flopwise):
    done = flopwise("compare", copy("a"), copy("b", speed=2.5, gpu="RTX 4090"))
    lines = [line.split() for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert [CASE, "1.00", "G", "2.50", "G", "2.50"] in lines
    assert ["RTX", "4090", "$1,599", "(launch)", "1.56", "M"] in [line[:6] for line in lines]
    assert "FAILED toy/second/fp32/cpu/ranks:1 on RTX 4090 + Toy" in done.stdout


def test_unlike_timings_get_no_ratio(copy):
    files = copy("a"), copy("b", speed=2, gpu="B"), copy("c", speed=3, gpu="C", revision=2)
    assert [result["ratio"] for result in results_of(*files)] == [1, 2, None]
    lines = [line.split() for line in printed(*files).splitlines()]
    assert next(line for line in lines if CASE in line)[-3:] == ["3.00", "G", "‡"]
    assert next(line for line in lines if line[:1] == ["C"])[:4] == ["C", "3.00", "G", "‡"]


def test_the_odd_one_is_marked_when_it_is_named_first(copy):
    files = copy("a", revision=0), copy("b", speed=2, gpu="B"), copy("c", speed=3, gpu="C")
    assert [result["ratio"] for result in results_of(*files)] == [None, 1, 1.5]
    line = next(line.split() for line in printed(*files).splitlines() if CASE in line)
    assert line[1:] == ["1.00", "G", "‡", "2.00", "G", "1.00", "3.00", "G", "1.50"]


def test_a_ratio_between_thread_counts_of_one_cpu_is_marked():
    case, one_thread = "pme/jac/fp32/cpu/ranks:1/step:md", "studies/amd-epyc-one-core.json"
    for first, other, marked in (
        ("amd-epyc.json", one_thread, True),
        ("h100-sxm.json", "h200-sxm.json", False),
        ("h100-sxm.json", "amd-epyc.json", False),
    ):
        lines = printed(H100.parent / first, H100.parent / other, pattern=f"{case}$").splitlines()
        assert ("†" in next(line for line in lines if case in line)) == marked


def test_many_machines_go_down_the_page(copy):
    files = [copy(f"m{n}", speed=n, gpu=f"Card {n}") for n in range(1, 31)]
    assert CASE not in printed(*files)
    lines = printed(*files, pattern=f"{CASE}$").splitlines()
    assert lines[1].split() == ["Card", "30", "+", "Toy", "30.0", "G", "4.00", "ms", "30.0"]
    assert max(map(len, lines)) <= 80


def test_names_stay_text_in_the_terminal_and_the_sheet(copy, tmp_path):
    name = "=[bold]\x1b[2J$x$"
    text = printed(copy("a", gpu=name), sheet=tmp_path / "all.csv")
    assert "=[bold] [2J$x$" in text and "\x1b" not in text
    with (tmp_path / "all.csv").open(newline="") as file:
        record = next(record for record in csv.DictReader(file) if record["case"] == CASE)
    assert (record["device"], float(record["items_per_second"])) == (f"'{name}", 1e9)


def test_the_sheet_replaces_only_an_earlier_sheet(copy, tmp_path):
    first, second = copy("a"), copy("b")
    for _ in range(2):
        printed(first, sheet=tmp_path / "all.csv")
    with pytest.raises(InputError, match=r"a\.json was not written by"):
        printed(second, sheet=first)
    assert read_result(first).rows


@pytest.mark.parametrize(("pattern", "cause"), [("(", "not a regular"), ("zzz", "no case")])
def test_a_filter_that_is_of_no_use_is_an_error(copy, pattern, cause):
    with pytest.raises(InputError, match=cause):
        printed(copy("a"), pattern=pattern)


def test_a_quote_prices_a_card_that_the_catalogue_lacks(copy, tmp_path):
    (tmp_path / "quotes.csv").write_text("Card;Price\nRTX 7090;1.250,00 €\n")
    text = printed(copy("a", gpu="RTX 7090"), prices=tmp_path / "quotes.csv", as_json=True)
    document = json.loads(text)
    entry = next(entry for entry in document["headline"] if entry["device"] == "RTX 7090")
    assert (document["currency"], entry["items_per_second_per_price"]) == ("EUR", 8e5)


def test_nightly_runs_are_pooled_without_those_of_an_earlier_revision(copy):
    speeds = [1, 2, 9, 3, 4]
    files = [copy(f"n{n}", speed=s, revision=2, date=f"2026-0{n}") for n, s in enumerate(speeds, 1)]
    files.append(copy("z", speed=50, date="2025"))
    [pooled] = results_of(*files)
    assert (pooled["low"], pooled["items_per_second"], pooled["high"]) == (1e9, 3e9, 9e9)
    assert (pooled["machine"], pooled["runs"]) == ("H100 SXM + Toy (6 runs)", 5)
    document = json.loads(printed(*files, as_json=True))
    assert CASE in [entry["case"] for entry in document["outdated"]]
    assert document["failed"][0]["reason"].endswith("(in 6 of 6 runs)")


def test_a_run_with_another_set_up_stays_out_of_the_pool(copy):
    files = [*(copy(f"n{n}") for n in range(5)), copy("under-mps", mps=True)]
    assert [result["machine"] for result in results_of(*files)] == [
        "H100 SXM + Toy (5 runs)",
        "H100 SXM + Toy (under-mps)",
    ]


@pytest.mark.parametrize(
    ("names", "tags"),
    [
        (["nightly-2026-03-01-h100-sxm", "nightly-2026-04-01-h100-sxm"], ["03", "04"]),
        (["old/run", "new/run"], ["old", "new"]),
    ],
)
def test_files_of_one_machine_go_by_what_differs_in_their_names(copy, names, tags):
    summaries = [summarize(read_result(copy(name))) for name in names]
    assert labels_of(summaries) == [f"H100 SXM + Toy ({tag})" for tag in tags]


def test_files_read_on_several_cores_keep_their_order_and_their_errors(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    files = [copy(f"m{n}", gpu=f"Card {n}") for n in range(9)]
    (tmp_path / "._m0.json").write_bytes(b"\0\5\x16\7")
    assert reading.read_named([tmp_path]) == [summarize(read_result(file)) for file in files]
    files[5].write_text("{")
    with pytest.raises(InputError, match=r"m5\.json is cut off"):
        reading.read_named([tmp_path])


@pytest.fixture(scope="module")
def bundled():
    return combine(reading.read_named([H100])).measurements


def test_a_measured_card_is_never_projected(bundled):
    tables = combine([summarize(read_result(locations.checkout() / "results/amd-epyc.json"))])
    others = context_of(tables, price_list(None), bundled).other_cards
    assert {row.device for row in others if not row.projected} == {"H100 SXM"}
    projected = [row for row in others if row.projected]
    assert "RTX 5090" in {row.device for row in projected}
    assert all(row.device != "H100 SXM" and row.check_error is None for row in projected)
    assert all(row.low < row.items_per_second < row.high for row in projected)
    assert context_of(tables, price_list(None), None).other_cards == []


def test_report_without_projections_shows_only_its_files(copy, flopwise, tmp_path):
    files = copy("a", gpu="RTX 4090"), copy("b", gpu="RTX 4090", partial_gpu="25% of SMs")
    (tmp_path / "quotes.csv").write_text("Card,Price\nGeForce RTX 4090,$2000\n")
    options = "--no-projections", "--prices", tmp_path / "quotes.csv", "--json"
    done = flopwise("report", *files, "-o", tmp_path / "site", *options)
    page = Path(json.loads(done.stdout)["report"])
    assert "projected" not in page.read_text()
    with (page.parent / "flopwise-figures/per-price.csv").open() as file:
        priced = {(line["device"], float(line["value"])) for line in csv.DictReader(file)}
    assert priced == {("RTX 4090", 5e5)}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_no_edit_of_one_value_breaks_the_comparison_or_the_findings(sample_run, data):
    document = sample_run.document()
    about = document["context"]["flopwise"]
    case = data.draw(st.sampled_from(sorted({row["run_name"] for row in document["benchmarks"]})))
    rows = [row for row in document["benchmarks"] if row["run_name"] == case]
    holders = data.draw(st.sampled_from([rows, [about], list(about["workloads"].values())]))
    field = data.draw(st.sampled_from([*sorted(holders[0]), "energy_joules", "stage_a_seconds"]))
    value = data.draw(st.sampled_from([None, "", "x", [], 0, -1, 10**400, 1e-29, 1e29, 1e299]))
    for holder in holders:
        holder[field] = value
    edited = sample_run.folder / "altered.json"
    edited.write_text(json.dumps(document))
    try:
        summaries = reading.read_summaries([sample_run.output, edited])
    except InputError as error:
        assert "altered.json" in str(error)
        return
    tables = combine(summaries)
    survey = ReportData(tables.measurements, context_of(tables, price_list(None), []))
    assert "measured devices" in questions.sections(survey)[0].finding
    assert CASE in printed(sample_run.output, edited)
    assert json.loads(printed(sample_run.output, edited, as_json=True))["cases"]


def test_an_unfinished_file_is_said_to_be(copy, capsys):
    printed(copy("a", complete=True), copy("b", complete=False))
    assert "Not finished, so cases are missing: b.json." in capsys.readouterr().err


def test_a_bundled_file_goes_by_its_documented_name_from_any_folder(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named = Path("results", H100.name)
    assert [one.path for one in reading.read_named([named])] == [H100]
    copy(f"results/{H100.stem}")
    assert [one.path for one in reading.read_named([named])] == [named]


def test_the_report_shows_published_speeds_beside_the_projections(flopwise, h100_file, tmp_path):
    assert flopwise("report", h100_file, "-o", tmp_path).returncode == 0
    with (tmp_path / "flopwise-figures/cards-published.csv").open() as file:
        lines = [line for line in csv.DictReader(file) if line["device"] == "RTX 5090"]
    halo = {line["source"]: line for line in lines if line["case"].startswith("halo")}
    assert {line["program"] for line in lines} == {"", "FluidX3D", "OpenMM"}
    assert float(halo["published"]["value"]) == pytest.approx(9522 / 23056)
    assert float(halo["projected"]["low"]) < 9522 / 23056 < float(halo["projected"]["high"])
    assert halo["published"]["published_in"].startswith("ProjectPhysX/FluidX3D")
