"""`run` times each case in several processes."""

import statistics

from flopwise.results.file import by_case, failed_row
from flopwise.running import launches
from flopwise.running.plan import Case

FIRST = "toy/first/fp32/cpu/ranks:1"
OPTIONS = ("--ranks", 1, "--suite", "smoke", "--filter", "toy/first")


def samples(*times):
    row = {"name": FIRST, "run_type": "iteration", "threads": 2, "check_limit": 100}
    return [row | {"real_time": time, "check_error": time} for time in times]


def test_launches_go_in_rounds_and_resume_adds_more(fake):
    assert fake.run(*OPTIONS, launches=None).returncode == 0
    assert [launch[0] for launch in fake.log("launches")] == ["ceiling", "toy"] * 3
    assert fake.run("--resume", launches=4).returncode == 0
    rows = by_case(fake.document()["benchmarks"])[FIRST]
    assert [row.get("launch") for row in rows] == [0, 0, 1, 1, 2, 2, 3, 3, *[None] * 4]
    assert {row["ceiling_fraction"] for row in rows[:10]} == {0.25}
    verdict = fake.command("gate", fake.output, fake.output)
    assert (verdict.returncode, verdict.stdout.splitlines()[-1]) == (0, "Pass: 1 same, 1 skipped")


def test_aggregates_are_over_all_launches():
    rows = launches.merged(launches.merged([], samples(1, 2)), samples(9))
    aggregates = {row["aggregate_name"]: row for row in rows[3:]}
    deviation = statistics.stdev([1, 2, 9])
    assert [row["real_time"] for row in aggregates.values()] == [4, 2, deviation, deviation / 4]
    assert {(row["threads"], row["check_error"]) for row in rows[3:]} == {(2, 9)}
    assert aggregates["median"]["name"] == f"{FIRST}_median"


def test_a_later_failure_counts_and_a_later_skip_loses_nothing():
    rows = launches.merged([], samples(1, 2))
    assert [row["error_message"] for row in launches.merged(rows, [failed_row(FIRST, "x")])] == [
        "x"
    ]
    assert launches.merged(rows, [{"name": FIRST, "skipped": True}]) == rows


def test_the_cheapest_cases_get_the_time_that_is_left():
    cases = [Case(name, None, 1, {}) for name in "abcd"]
    chosen = launches.affordable(cases, {"a": 3, "b": 5, "c": 1}, left=8)
    assert [case.name for case in chosen] == ["a", "c"]
