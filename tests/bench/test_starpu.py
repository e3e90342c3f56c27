"""The task graphs as a user runs them. tests/kernels/tasks holds their answers to the reference."""

import json
import re
import subprocess

import pytest

from flopwise.results.derive import derive_figures
from flopwise.results.file import ResultFile

SCHEDULERS = ["eager", "lws", "dm", "dmda", "peager", "pheft"]
PLAIN = "halo/128/fp32/cpu/ranks:1"
SMALL = f"{PLAIN}/scheduler:dmda/blocks:8"


def listing(binary, *flags):
    done = subprocess.run([binary, "--list", *flags], capture_output=True, text=True, check=True)
    return {case["name"]: case for case in json.loads(done.stdout)["cases"]}


@pytest.fixture(scope="module")
def binary(bin_dir):
    return bin_dir / "flopwise-bench-starpu"


def test_each_scheduler_has_both_graphs_and_a_process_of_its_own(binary):
    cases = listing(binary)
    for scheduler in SCHEDULERS:
        for graph in (
            "halo/512/fp32/cpu/ranks:1",
            "halo/512/fp32/gpu/ranks:1",
            "avalanche/gem/fp32/cpu/ranks:1/electrons:10000",
            "avalanche/gem/fp32/hybrid/ranks:1/electrons:1000000",
        ):
            assert cases[f"{graph}/scheduler:{scheduler}"]["process"] == scheduler
    assert listing(binary, "--suite", "quick") == listing(binary, "--ranks", "2") == {}


def test_every_case_has_a_plain_one_that_does_the_same_work(binary, bin_dir):
    plain = listing(bin_dir / "flopwise-bench-halo") | listing(bin_dir / "flopwise-bench-avalanche")
    for name, case in listing(binary).items():
        assert case["baseline"] == name.partition("/scheduler:")[0].replace("hybrid", "gpu")
        assert case["definition"].startswith(plain[case["baseline"]]["definition"] + ";")


def test_a_row_has_its_ratio_and_the_users_settings_neither_steer_nor_suffer(flopwise, tmp_path):
    home, scratch, output = tmp_path / "home", tmp_path / "scratch", tmp_path / "result.json"
    home.mkdir()
    scratch.mkdir()
    settings = {"STARPU_SCHED": "random", "STARPU_NCPU": 0, "STARPU_HOME": home, "TMPDIR": scratch}
    done = flopwise(
        *("run", "--suite", "full", "--ranks", 1, "--threads", 2, "--repetitions", 1),
        *("--launches", 1, "--filter", f"{re.escape(SMALL)}$", "--no-report", "-o", output),
        env=settings,
    )
    assert done.returncode == 0, done.stderr
    [row] = json.loads(output.read_text())["benchmarks"]
    if row.get("skipped"):
        assert "built without StarPU" in row["skip_message"]
        pytest.skip(row["skip_message"])
    assert (row["scheduler"], row["baseline"], row["cpu_workers"]) == ("dmda", PLAIN, 2)
    assert (row["tasks_per_iteration"], row["cpu_task_share"], row["gpu_task_share"]) == (8, 1, 0)
    assert row["ram_to_gpu_bytes"] == row["gpu_to_ram_bytes"] == row["gpu_to_gpu_bytes"] == 0
    assert row["baseline_fraction"] > 0
    assert row["check_error"] <= row["check_limit"]
    assert "StarPU: speed" in done.stdout
    assert "Cost of communication" not in done.stdout
    assert not [*home.iterdir(), *scratch.glob("flopwise-starpu*")]


def test_a_graph_on_several_gpus_keeps_its_ratio_to_the_plain_case_on_one(tmp_path):
    plain = "halo/512/fp32/gpu/ranks:1"
    sample = {"run_type": "iteration", "time_unit": "ms", "items_per_second": 1, "gpus": 1}
    graph = {"gpus": 4, "scheduler": "dmda", "baseline": plain, "real_time": 1}
    rows = [
        sample | {"run_name": plain, "real_time": 3},
        sample | {"run_name": f"{plain}/scheduler:dmda"} | graph,
    ]
    derive_figures(ResultFile(tmp_path, {"flopwise": {"workloads": {}}}, rows))
    assert rows[1]["baseline_fraction"] == pytest.approx(3)
