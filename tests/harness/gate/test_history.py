"""`flopwise history`"""

import csv
import json
import math
import random
import subprocess

import pytest

from flopwise.base.errors import InputError
from flopwise.gate.history import all_series, read_runs
from flopwise.gate.policy import Policy
from flopwise.gate.trends import stretches

STEP, DRIFT, FLAT = (f"toy/{name}/fp32/cpu/ranks:1" for name in ("step", "drift", "<b>$x^$"))


def noisy(course, seed):
    generator = random.Random(seed)
    return [
        level + generator.gauss(0, 0.015) + 0.3 * (index % 13 == 5)
        for index, level in enumerate(course)
    ]


def test_steps_and_slopes_are_found_among_outliers_and_noise_is_neither():
    flat = step = slope = 0
    for seed in range(100):
        parts = stretches(noisy([0] * 30, seed), 0.008)
        flat += len(parts) == 1 and abs(parts[0].last - parts[0].first) < 0.05
        parts = stretches(noisy([0] * 12 + [0.1] * 18, seed), 0.008)
        step += [part.start for part in parts] == [0, 12]
        parts = stretches(noisy([0.005 * i for i in range(30)], seed), 0.008)
        slope += abs(parts[-1].last - parts[0].first - 0.145) < 0.04
    assert min(flat, step, slope) >= 95, (flat, step, slope)


def test_the_command_marks_a_step_and_a_drift(files):
    for n in range(16):
        rows = files.rows(STEP, 1 + 0.2 * (n >= 9)) + files.rows(DRIFT, 1.01**n)
        files.own(
            f"runs/{99 - n}",
            rows + files.rows(FLAT, 1),
            date=f"2026-03-{n + 1:02}T12:00:00+00:00",
            commit=f"=c{n}",
            driver="580" if n >= 9 else "550",
        )
    site = files.folder / "site"
    result = json.loads(
        files.command("history", files.folder / "runs", "-o", site, "--json").stdout
    )
    cases = {case["name"]: case for case in result["cases"]}
    (step,) = cases[STEP]["change_points"]
    assert (step["label"], step["changes"]) == ("=c9", ["driver: 550 -> 580"])
    assert step["ratio"] == pytest.approx(1.2, rel=0.01)
    assert [drift["ratio"] for drift in cases[DRIFT]["drifts"]] == pytest.approx([1.01**15], 0.01)
    assert (
        cases[DRIFT]["change_points"] == cases[FLAT]["change_points"] == cases[FLAT]["drifts"] == []
    )

    page = (site / "index.html").read_text()
    assert "<b>" not in page
    assert "at =c9" in page
    assert "at =c9" in (site / "flopwise-figures/history-1.svg").read_text()
    with (site / "flopwise-figures/history.csv").open() as table:
        assert next(csv.DictReader(table))["commit"] == "'=c0"

    (site / "index.html").write_text("<p>mine</p>")
    with pytest.raises(FileExistsError):
        files.command("history", files.folder / "runs", "-o", site)


def test_a_steady_drift_keeps_its_ends():
    (drift,) = stretches([0.04 * n for n in range(11)], least_noise=0.003)
    assert (drift.first, drift.last) == pytest.approx((0, 0.4))


@pytest.mark.parametrize("spike", [0, 5, 10])
def test_a_lone_spike_is_no_change(spike):
    (level,) = stretches([float(n == spike) for n in range(11)], least_noise=0.003)
    assert (level.first, level.last) == (0, 0)


def test_a_new_definition_or_machine_is_no_change_point(files):
    paths = [
        files.own(
            f"{n}",
            files.rows(STEP, 2 ** (n // 3)),
            workloads={STEP: {"definition_hash": str(n >= 3)}},
            cpu={"model": "Other" if n >= 6 else "Toy"},
        )
        for n in range(9)
    ]
    toy, other = all_series(read_runs(paths), Policy())
    assert (toy.remarks(), other.remarks()) == (["redefined at 3"], [])
    assert math.isclose(toy.ratio, 1)


def test_runs_go_in_the_order_of_their_commits(files, monkeypatch):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    monkeypatch.chdir(files.folder)
    git("init")
    paths = []
    for n in range(3):
        git("commit", "--allow-empty", "--no-gpg-sign", "-m", str(n))
        date, commit = f"2026-03-0{9 - n}", git("rev-parse", "HEAD")
        paths.append(files.own(f"{n}", files.rows(STEP, 1), date=date, commit=commit))
    assert [run.label for run in read_runs(paths[::-1])] == list(map(str, paths))


def test_it_says_what_it_cannot_show(files):
    for n in range(5):
        rows = files.rows(STEP, 1 + n, check_error=int(n >= 3)) + files.rows(DRIFT, 1)
        files.own(f"runs/{n}", rows, commit=f"c{n}")
    shown = files.command("history", files.folder / "runs", "-o", files.folder / "site").stdout
    assert "Too few runs to show a change in 1 case" in shown
    assert f"{STEP} is left out of 2 runs in which it failed, last at c4: wrong answer" in shown


def test_files_without_a_time_are_refused(files):
    with pytest.raises(InputError, match="no case"):
        files.command("history", files.foreign("empty", []))


@pytest.mark.parametrize(
    ("noise", "newest", "remark", "ending"),
    [
        (0.003, 1, None, "0 of 1 case changed."),
        (0.003, 1.15, "the newest run, 11, is far off: time +1", "1 of 1 case changed."),
        (0.1, 1, "too noisy to tell", "0 of 1 case changed, and 1 too noisy to tell."),
    ],
)
def test_it_tells_no_change_from_noise_and_from_an_odd_newest_run(
    files, noise, newest, remark, ending
):
    for n in range(12):
        rows = files.rows(STEP, newest if n == 11 else 1, launches=1, between=noise)
        files.foreign(f"runs/{n}", rows)
    lines = files.command(
        "history", files.folder / "runs", "-o", files.folder / "p"
    ).stdout.splitlines()
    assert lines[-2].endswith(ending)
    assert remark in lines[1] if remark else len(lines) == 2
