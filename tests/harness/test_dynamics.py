"""Whole steps of molecular dynamics stand in ns/day in every command."""

import json
import re

import pytest

CASE = "pme/cellulose/fp32/gpu/ranks:1/step:md"


def ns_per_day(seconds_a_step):
    return 2e-6 * 86400 / seconds_a_step


@pytest.fixture(scope="module")
def measured(h100_rows):
    return next(ns_per_day(row.seconds) for row in h100_rows if row.case == CASE)


def test_compare(flopwise, h100_file, measured):
    printed = flopwise("compare", h100_file, "--filter", CASE).stdout
    assert "pme, ns/day" in printed
    assert re.search(rf"{CASE} +{measured:.0f}\n", printed)


def test_advise_gives_the_measured_card_as_it_was_measured(flopwise, measured):
    cards = json.loads(flopwise("advise", "--kernel", "md", "--json").stdout)["cards"]
    (h100,) = (card for card in cards if card["gpu"] == "H100 SXM")
    assert (h100["source"], h100["ns_per_day"]) == ("measured", pytest.approx(measured, rel=1e-3))


def test_the_cpu_s_range_is_in_the_unit_of_its_speed(flopwise):
    printed = flopwise("advise", "--kernel", "md", "--size", "60k", "--gpu", "RTX 3090").stdout
    found = re.search(r"does (\S+) ns/day on \d+ threads \(projected, (\S+) to (\S+)\)", printed)
    speed, low, high = map(float, found.groups())
    assert "use --program" in printed
    assert low < speed < high < 3 * low


def test_scale_projects_it(flopwise, h100_file, tmp_path):
    done = flopwise("scale", h100_file, "--filter", CASE, "--json", "-o", tmp_path)
    points = [p for curve in json.loads(done.stdout)["projections"] for p in curve["points"]]
    assert len(points) > 4
    assert [p["ns_per_day"] for p in points] == pytest.approx(
        [ns_per_day(p["seconds"]) for p in points], rel=1e-3
    )
