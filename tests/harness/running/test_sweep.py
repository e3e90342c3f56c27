"""Running a sweep, and the script that runs one under Slurm."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from flopwise.base.errors import InputError
from flopwise.launch import slurm
from flopwise.launch.process import Job
from flopwise.running import sbatch
from flopwise.running.steps import Resources, Step, lack_cores, launcher_for, steps_of
from flopwise.running.sweep_request import Axis, Choice, SweepRequest

TWO_RANKS = ("scale", "--over", "ranks", "--count", 2, "--no-report", "-o", "sweep")


def test_default_steps_double_up_to_all_that_there_is():
    steps = steps_of(SweepRequest(choice=Choice()), Resources(cores=3, gpus=2, nodes=2))
    assert [step.name for step in steps] == [
        *("ranks-1", "ranks-2", "ranks-4", "ranks-6"),
        *("threads-2", "threads-3"),
        *("gpus-1", "gpus-2", "gpus-4"),
    ]
    request = SweepRequest(choice=Choice(), axes=[Axis.RANKS], threads=4)
    assert [(s.ranks, s.threads) for s in steps_of(request, Resources(8, 0))] == [(1, 4), (2, 4)]


@pytest.mark.parametrize(
    ("ranks", "threads", "lacking"),
    [
        ([("a", [0, 1], None)] * 2, 1, False),
        ([("a", [0, 1], None)] * 3, 1, True),
        ([("a", [0, 1], 1)] * 2, 1, True),
        ([("a", [0], None), ("b", [0], None)], 1, False),
        ([("a", [0], None), ("a", [1, 2, 3], None)], 2, True),
    ],
)
def test_threads_need_a_core_each(ranks, threads, lacking):
    answers = [dict(zip(("node", "cores", "quota"), rank, strict=True)) for rank in ranks]
    assert lack_cores(answers, threads) is lacking


def test_srun_fills_one_node_after_another_and_the_users_flags_win(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "8")
    monkeypatch.setenv("SLURM_MPI_TYPE", "pmix")
    cluster = Resources(cores=64, gpus=4, nodes=8)
    words = launcher_for(Step("", "gpu", 6, None), "srun", cluster).split()
    assert {"--nodes=2", "--cpus-per-task=16"} < set(words)
    assert launcher_for(Step("", "gpu", 6, None), "srun -N 3 -c 2", cluster) == "srun -N 3 -c 2"
    assert launcher_for(Step("", "cpu", 1, 4), "mpirun", Resources(8, 0)) == "mpirun --bind-to none"
    assert slurm.completed(["mpirun"], cores=4, nodes=2) == ["mpirun"]


def test_an_event_that_srun_folds_and_labels_is_put_together():
    pieces = ['0: @flopwise {"event": "rows", "case": "a', "0: 1: b", '0: c"}', "0: done"]
    with Job(["printf", "%s\n", *pieces], os.environ) as job:
        assert job.finish(30) == [{"event": "rows", "case": "a1: bc"}]
    assert "".join(job.output) == "done"


def test_a_kernel_without_cases_for_sweeps_is_swept_in_rounds(fake):
    done = fake.command(*TWO_RANKS, "--launches", 2, "--json")
    assert done.returncode == 0, done.stderr
    launches = [words for words in fake.log("launches") if words[0] == "toy"]
    assert [words[words.index("--ranks") + 1] for words in launches] == ["1", "2", "1", "2"]
    curves = {curve["name"]: curve for curve in json.loads(done.stdout)["sweeps"]}
    assert {"toy/first/fp32", "toy/third/fp32"} <= curves.keys()
    assert curves["toy/third/fp32"]["points"][1]["communication_share"] == pytest.approx(0.25)
    assert curves["toy/first/fp32"]["points"][1]["communication_share"] is None
    again = fake.command("scale", "sweep", "--no-report", "--json")
    assert json.loads(again.stdout)["sweeps"] == list(curves.values())


def test_an_interrupted_sweep_keeps_its_cases_and_goes_on(fake):
    arguments = [*map(str, TWO_RANKS), "--launches", "1"]
    faults = {"second/fp32/cpu/ranks:2": "hang"}
    sweep = subprocess.Popen(
        [sys.executable, "-m", "flopwise", *arguments],
        env={**fake._env, **fake._variables(faults, {})},
        cwd=fake.folder,
        stderr=subprocess.PIPE,
        text=True,
    )
    fake.wait_for(lambda: len(fake.log("hanging")) == 2)
    sweep.send_signal(signal.SIGINT)
    assert "--resume -o sweep" in sweep.communicate(timeout=30)[1]
    assert (sweep.returncode, fake.strays()) == (130, [])

    assert "Add --resume" in fake.command(*arguments).stderr
    (fake.folder / "launches").unlink()
    done = fake.command(*arguments, "--resume", "--json")
    assert json.loads(done.stdout)["complete"] is True
    assert "ranks:1" not in str(fake.log("launches"))


def test_a_failed_case_fails_the_sweep_and_is_not_tried_until_it_passes(fake):
    done = fake.command(*TWO_RANKS, "--launches", 2, faults={"first/fp32/cpu/ranks:1": "unchecked"})
    assert done.returncode == 1
    assert "FAILED toy/first/fp32/cpu/ranks:1" in done.stdout
    assert str(fake.log("launches")).count("toy/first/fp32/cpu/ranks:1") == 1


def test_ranks_that_a_launcher_puts_on_one_core_are_not_scaling(fake):
    launcher = f"taskset -c {min(os.sched_getaffinity(0))} mpirun --bind-to none"
    done = fake.command(*TWO_RANKS, "--launches", 1, "--launcher", launcher, "--json")
    points = [curve["points"][1] for curve in json.loads(done.stdout)["sweeps"]]
    assert {(point["caveat"], point["speedup"]) for point in points} == {("oversubscribed", None)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--over", "gpus"], "needs a GPU"),
        (["--kernel", "tyo"], "Choose from toy"),
        (["--filter", "nothing"], "no case"),
        (["--launcher", "mpirun -n 2"], "leave it out of --launcher"),
        (["--launcher", "false"], "exit status 1"),
        (["--up-to", 100_000], "swamp"),
        (["--interconnect", "string"], "takes ndr"),
        (["--latency-us", "nan"], "--latency-us"),
        (["a.json", "--up-to", 4], "nothing is run"),
        (["--sbatch", "bin/flopwise-bench-toy"], "is kept"),
    ],
)
def test_bad_input_is_refused_before_anything_is_timed(fake, arguments, cause):
    done = fake.command("scale", "-o", "sweep", "--no-report", *arguments)
    assert done.returncode == (1 if "false" in arguments else 2)
    assert cause in done.stderr
    assert not fake.log("launches")
    assert not list(fake.folder.glob("sweep/*"))


def test_the_real_kernels_are_swept_strong_and_weak(flopwise, tmp_path):
    options = ("--kernel", "pme", "--launches", 1, "--count", 2, "--json")
    done = flopwise("scale", "--over", "ranks", "--no-report", *options, "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    for curve in (curves := json.loads(done.stdout)["sweeps"]):
        one, two = (p["items_per_second"] * p["seconds"] for p in curve["points"])
        assert two / one == pytest.approx(2 if curve["scaling"] == "weak" else 1)
        if not curve["points"][1]["caveat"]:
            assert curve["points"][1]["prediction"]["seconds"] > 0
    assert sorted("step:md" in curve["name"] for curve in curves) == [False, False, True, True]


@pytest.mark.parametrize("kernel", ["avalanche", "halo", "pme"])
def test_sweep_cases_come_strong_and_weak_on_both_backends(bin_dir, kernel):
    command = [bin_dir / f"flopwise-bench-{kernel}", "--list", "--sweep", "3"]
    names = [case["name"] for case in json.loads(subprocess.check_output(command))["cases"]]
    assert len(names) == (16 if kernel == "pme" else 8)
    assert sum(name.endswith("/times:3") for name in names) == len(names) / 2


def test_the_script_passes_the_users_text_on_as_text(fake):
    awkward = '-it\'s "a" $(touch x) `y` #1|first'
    done = fake.command(
        *("scale", "--sbatch", "job.sh", "--nodes", 2, "--gpus-per-node", 4, "-o", awkward[1:]),
        *(f"--filter={awkward}", "--slurm", 'comment=a "b" #c \\', "--slurm", "time=5"),
    )
    assert done.returncode == 0, done.stderr
    lines = (fake.folder / "job.sh").read_text().splitlines()
    assert {f"--filter={awkward}", "--over=gpus", "--resume"} < set(shlex.split(lines[-1]))
    directives = [line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")]
    assert {'--comment="a \\"b\\" #c \\\\"', "--gpus-per-node=4", "--nodes=2"} < set(directives)
    assert [line for line in directives if line.startswith("--time")] == ["--time=5"]


@pytest.mark.parametrize("setting", ["comment=a\nrm x", "a b=c", "gpus-per-task=1", "account="])
def test_directives_that_would_break_the_job_are_refused(setting):
    with pytest.raises(InputError, match="--slurm"):
        sbatch.directive(setting)
