"""`run`, `compare`, `report`, `advise` and `scale` agree on what is comparable."""

import csv
import io
import json

import pytest
from rich.console import Console
from typer.testing import CliRunner

from flopwise.cli import app
from flopwise.report.run_table import print_table
from flopwise.results.comparable import comparable, odd_ones
from flopwise.results.file import read_result
from flopwise.results.summaries import summarize

ONE, TWO = (f"pme/jac/fp32/gpu/ranks:{ranks}" for ranks in (1, 2))


def answer(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def keeping(path, case, target):
    document = json.loads(path.read_text())
    document["benchmarks"] = [r for r in document["benchmarks"] if f"{case}/manual" in r["name"]]
    target.write_text(json.dumps(document))
    return target


@pytest.mark.parametrize(
    ("change", "expected", "for_the_gate"),
    [({}, True, True), ({"revision": 0}, False, True), ({"definition_hash": "x"}, False, False)],
    ids=["same", "revision", "definition"],
)
def test_every_command_follows_the_one_rule(
    made_up_result, h100_file, tmp_path, change, expected, for_the_gate
):
    reference = keeping(h100_file, ONE, tmp_path / "reference.json")
    own = keeping(made_up_result("RTX 4090", workloads=change), ONE, tmp_path / "own.json")
    pair = made_up_result("H100 SXM", cards=2, workloads=change)
    pair = keeping(pair, TWO, tmp_path / "pair.json")

    console = Console(file=io.StringIO(), width=200, markup=False)
    print_table(summarize(read_result(own)), [summarize(read_result(reference))], console)
    table = console.file.getvalue()
    answer("report", reference, own, "--no-projections", "-o", tmp_path / "site")
    with (tmp_path / "site/flopwise-figures/overview.csv").open() as file:
        marks = {line["definition_or_revision_differs"] for line in csv.DictReader(file)}
    job = "--kernel", "pme", "--workload", "jac", "--precision", "fp32", "--gpu", "RTX 4090"
    (curve,) = answer("scale", reference, pair, "--no-report")["sweeps"]
    verdicts = {
        "run": "‡" not in table,
        "run's summary": "the speed of the bundled H100 SXM" in table,
        "compare": answer("compare", reference, own)["cases"][0]["results"][1]["like_for_like"],
        "report": marks == {"False"},
        "advise": answer("advise", *job, "--results", own)["cards"][0]["source"] == "measured",
        "scale": curve["points"][1]["speedup"] is not None,
    }
    assert verdicts == dict.fromkeys(verdicts, expected)
    (case,) = answer("gate", reference, own, "--allow-different-machine")["cases"]
    assert (case["verdict"] != "redefined") == for_the_gate


@pytest.mark.parametrize(
    ("other", "fields", "is_same_work"),
    [
        ("k/w/fp64/cpu/ranks:1", {}, True),
        ("k/w/fp32/gpu/ranks:4/transport:ipc", {"scaling": "strong"}, True),
        ("k/w/fp32/gpu/ranks:4", {"scaling": "weak"}, False),
        ("k/w/fp32/gpu/ranks:1/electrons:10", {}, False),
        ("k/v/fp32/gpu/ranks:1", {}, False),
    ],
)
def test_only_the_same_work_needs_the_same_definition(row, other, fields, is_same_work):
    one = row("k/w/fp32/gpu/ranks:1", revision=1, definition_hash="a")
    assert comparable(one, row(other, revision=1, definition_hash="b", **fields)) != is_same_work
    assert not comparable(one, row(other, revision=2, definition_hash="a", **fields))


def test_the_bundled_machines_are_all_like_for_like(h100_file):
    files = h100_file.parent.glob("*.json")
    rows = [row for file in files for row in summarize(read_result(file)).measurements]
    assert any("transport:staged" in row.case for row in rows)
    assert not odd_ones(rows)


def test_other_sizes_of_another_revision_are_not_built_on(h100_file, tmp_path):
    def answers(speed):
        document = json.loads(h100_file.read_text())
        for name, workload in document["context"]["flopwise"]["workloads"].items():
            workload["revision"] += 9 * ("electrons:1000000" not in name)
        for row in document["benchmarks"]:
            if "items_per_second" in row and "electrons:1000000" not in row["name"]:
                row["items_per_second"] *= speed
                row["real_time"] /= speed
        (path := tmp_path / "mixed.json").write_text(json.dumps(document))
        job = "--kernel", "avalanche", "--size", "100k", "--gpu", "H100 SXM", "--results", path
        scaled = answer("scale", path, "--no-report", "--filter", "gem/fp64.*electrons:1000000")
        speedup = scaled["projections"][0]["points"][-1]["speedup"]
        return speedup, answer("advise", *job)["cards"][0]["items_per_second"]

    assert answers(4) == pytest.approx(answers(1), rel=0.02)
