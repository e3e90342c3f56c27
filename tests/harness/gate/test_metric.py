"""Wall time or CPU time, in files from a busy machine. Also nvbench's files."""

import json
import random

import pytest

from flopwise.base.errors import InputError


@pytest.fixture
def busy(files):
    """Writes a folder of 8 launches. A case is its CPU time and its waiting, in ms."""
    generator = random.Random(3)

    def write(side, cases, load=8, **fields):
        stretches = [2, 3.2, 2.2, 3, 2.4, 2.8, 2.5, 2.7]
        for launch in range(8):
            rows = []
            for name, (cpu, wait) in ({"other": (1, 0), "another": (2, 0)} | cases).items():
                own = cpu * generator.gauss(1, 0.005)
                times = {"cpu_time": own, "real_time": own * stretches[launch] + wait}
                rows.append({"name": name, "time_unit": "ms", **times, **fields})
            date = f"2026-03-{10 * (side == 'new') + launch + 1:02}"
            files.foreign(f"{side}/{launch}", rows, num_cpus=2, load_avg=[load, 1, 1], date=date)
        return files.folder / side

    return write


def test_the_real_busy_runner(files, test_data):
    base, new, same = (test_data / "faults/gate/busy_runner" / s for s in ("base", "new", "same"))
    for options in ((), ("--metric", "cpu")):
        case = files.gate(base, new, *options)["cases"]["BM_Hash/256"]
        assert (case["verdict"], round(case["ratio"], 3), case["metric"]) == (
            "slower",
            1.156,
            "cpu",
        )
        assert files.gate(base, same, *options)["verdict"] == "pass"
    assert files.gate(base, new, "--metric", "real")["verdict"] == "inconclusive"


def test_cpu_time_is_taken_and_said_to_be(files, busy):
    sides = busy("base", {"a": (1, 0)}), busy("new", {"a": (1.1, 0)})
    answer, by_wall = files.gate(*sides), files.gate(*sides, "--metric", "real")
    assert (answer["cases"]["a"]["verdict"], answer["cases"]["other"]["verdict"]) == (
        "slower",
        "same",
    )
    assert "CPU time is used for a and 2 other cases" in answer["notes"][0]
    assert (
        "the timings vary too much: it may be anything from" in by_wall["cases"]["other"]["reason"]
    )
    history = json.loads(
        files.command("history", *sides, "--json", "-o", files.folder / "p").stdout
    )
    (step,) = history["cases"][0]["change_points"]
    assert (history["cases"][0]["metric"], step["index"]) == ("cpu", 8)


@pytest.mark.parametrize(
    ("name", "base", "new", "more"),
    [
        ("sleeps", (0.01, 1), (0.01, 1.1), {}),
        ("half_waits", (1, 1), (1, 1.2), {}),
        ("starts_waiting", (1, 0), (1, 1), {}),
        ("a/manual_time", (1, 0), (1, 0), {}),
        ("a/real_time", (1, 0), (1, 0), {}),
        ("BM_CudaCopy", (1, 0), (1, 0), {}),
        ("threaded", (1, 0), (1, 0), {"threads": 4}),
        ("on_an_idle_machine", (1, 0), (1, 0), {"load": 0.1}),
    ],
)
def test_a_case_that_may_wait_never_passes_on_cpu_time(files, busy, name, base, new, more):
    sides = busy("base", {name: base}, **more), busy("new", {name: new}, **more)
    assert files.gate(*sides)["cases"][name]["metric"] == "real"
    assert files.gate(*sides, "--metric", "cpu")["cases"][name]["verdict"] == "same"


def test_cases_that_all_wait_for_longer_do_not_vouch_for_each_other(files, busy):
    base, new = ({"a": (1, w), "other": (1, w), "another": (1, w)} for w in (0, 0.5))
    cases = files.gate(busy("base", base), busy("new", new))["cases"]
    assert {case["metric"] for case in cases.values()} == {"real"}


def test_history_shows_a_case_that_starts_waiting(files, busy):
    generator = random.Random(1)
    for n in range(24):
        wall = generator.uniform(2.4, 2.8)
        rows = [
            {"name": name, "time_unit": "ms", "cpu_time": 1, "real_time": wall + wait}
            for name, wait in {"a": 3 * (n >= 18), "b": 0, "c": 0}.items()
        ]
        files.foreign(f"runs/{n}", rows, num_cpus=2, load_avg=[8, 1, 1])
    done = files.command("history", files.folder / "runs", "--json", "-o", files.folder / "p")
    moved, *others = json.loads(done.stdout)["cases"]
    assert (moved["metric"], moved["change_points"][0]["index"]) == ("real", 18)
    assert [case["metric"] for case in others] == ["cpu", "cpu"]


def test_but_cpu_time_can_fail_it(files, busy):
    case = files.gate(busy("base", {"a": (1, 1)}), busy("new", {"a": (1.1, 1)}))["cases"]["a"]
    assert (case["verdict"], case["metric"]) == ("slower", "cpu")


def test_a_file_without_cpu_times_cannot_pass_on_them(files):
    path = files.foreign("a", files.rows("a", 1))
    assert files.gate(path, path, "--metric", "cpu")["verdict"] == "incomparable"


def nvbench(path, seconds, device="NVIDIA L4"):
    def summary(tag, value):
        return {"tag": tag, "data": [{"name": "value", "type": "float64", "value": value}]}

    figures = {
        "sample_size": "400",
        "time/gpu/mean": str(seconds),
        "time/gpu/stdev/relative": "0.01",
    }
    figures |= {"time/cpu/mean": "0.5", "time/cpu/stdev/relative": "inf"}
    summaries = [summary(f"nv/cold/{tag}", value) for tag, value in figures.items()]
    states = [
        {"name": "Device=0 N=2^20", "summaries": [*summaries, {"tag": "x"}], "is_skipped": False},
        {"name": "Device=0 N=2^40", "summaries": None, "is_skipped": True, "skip_reason": "big"},
    ]
    benchmarks = [{"name": "copy", "states": states}]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"devices": [{"id": 0, "name": device}], "benchmarks": benchmarks}))
    return path


def test_nvbench_s_gpu_time_is_gated(files, tmp_path):
    for n in range(5):
        for side, seconds in (("base", 1e-3), ("new", 1.1e-3)):
            nvbench(tmp_path / side / f"{n}.json", seconds * (1 + n / 1000))
    cases = files.gate(tmp_path / "base", tmp_path / "new")["cases"]
    timed, skipped = cases["copy/Device=0 N=2^20"], cases["copy/Device=0 N=2^40"]
    assert (timed["verdict"], timed["ratio"]) == ("slower", pytest.approx(1.1))
    assert (timed["base_seconds"], skipped["reason"]) == (pytest.approx(1.002e-3), "skipped: big")
    one = tmp_path / "base/0.json"
    assert files.gate(one, tmp_path / "base/1.json")["verdict"] == "pass"
    with pytest.raises(InputError, match="the machines differ"):
        files.gate(one, nvbench(tmp_path / "other.json", 1e-3, "NVIDIA T4"))


@pytest.mark.parametrize(("states", "cause"), [({}, "nvbench of 2021"), ([3], "damaged")])
def test_an_nvbench_file_that_cannot_be_read(files, tmp_path, states, cause):
    (path := tmp_path / "a.json").write_text(
        json.dumps({"benchmarks": [{"name": "a", "states": states}]})
    )
    with pytest.raises(InputError, match=cause):
        files.gate(path, path)
