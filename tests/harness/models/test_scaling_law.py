"""The law that continues an application's timings."""

import csv
import re
import statistics
from collections import defaultdict
from pathlib import Path

import pytest

from flopwise.models.scaling_law import LEAST_COUNTS, ScalingLaw
from flopwise.results.published import md_speeds, stencil_speeds

COUNTS = [4, 8, 16, 32, 64, 128]


@pytest.mark.parametrize(
    ("cost", "words"),
    [
        (lambda n: 0.96 + 0.01 * n, "1/efficiency = 0.96 + 0.01 n"),
        (lambda n: 0.6 + 0.2 * n**0.5, "1/efficiency = 0.6 + 0.2 n^0.5"),
        (lambda n: 0.5 + 0.25 * (n.bit_length() - 1), "1/efficiency = 0.5 + 0.361 ln n"),
    ],
)
def test_an_exact_law_is_found_again(cost, words):
    law = ScalingLaw(COUNTS, list(map(cost, COUNTS)))
    likely, least, most = law.rise(512)
    assert str(law) == words
    assert least < likely == pytest.approx(cost(512) / cost(128))
    assert likely < most


def test_the_law_in_words_goes_through_the_last_timing():
    law = ScalingLaw([1, 2, 4, 8], [1, 1.4, 1.3, 2.2])
    level, factor, power = map(float, re.findall(r"-?[\d.]+", str(law).partition("=")[2]))
    assert level + factor * 32**power == pytest.approx(2.2 * law.rise(32)[0], rel=0.02)


def test_a_gain_from_caches_is_not_continued():
    assert ScalingLaw([1, 2, 4], [1, 0.9, 0.7]).rise(16)[0] == 1
    after_the_gain = ScalingLaw([1, 2, 4, 8, 16, 32], [1, 0.8, 0.54, 0.58, 0.66, 0.82])
    assert after_the_gain.rise(64)[0] == pytest.approx(1.14 / 0.82)


def hide_the_last(speeds):
    """The error of its projected time, and whether the range holds it."""
    counts = sorted(speeds)
    costs = [n / speeds[n] * speeds[counts[0]] / counts[0] for n in counts]
    likely, least, most = ScalingLaw(counts[:-1], costs[:-1]).rise(counts[-1])
    found = costs[-1] / costs[-2]
    return likely / found - 1, least <= found <= most, 1 / found - 1


def test_the_manual_gives_the_error_on_published_studies(test_data):
    studies = defaultdict(dict)
    for row in md_speeds():
        studies[row.program, row.version, row.workload, row.card][row.gpus] = row.ns_per_day
    for row in stencil_speeds():
        studies[row.program, row.cells, row.card][row.gpus] = row.cells_per_second
    # These two are not bundled: a solver's times, and a study that goes on to a second node.
    for name, workload in (("other_programs", "15000^2"), ("md_programs", "STMV, 4 GPUs a node")):
        with (test_data / "gpus" / f"{name}.csv").open() as table:
            for row in (row for row in csv.DictReader(table) if workload in row["workload"]):
                speed = float(row.get("ns_per_day") or 1 / float(row["value"]))
                studies[workload][int(row["gpus"])] = speed
    long = [speeds for speeds in studies.values() if len(speeds) > LEAST_COUNTS]
    errors, held, unchanged = zip(*map(hide_the_last, long), strict=True)
    median, worst = statistics.median(map(abs, errors)), max(errors, key=abs)
    plain = statistics.median(map(abs, unchanged))
    line = f"| {len(long)} | {median:.0%} | {worst:.0%} | {sum(held)} | {plain:.0%} |"
    manual = (Path(__file__).parents[3] / "docs/validation.md").read_text()
    assert line.replace("-", "−") in manual
