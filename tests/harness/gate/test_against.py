"""`gate --against`, in a small git repository whose one binary is a script."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import measure_gate
from flopwise.gate.baseline import kernels_in

ROOT = Path(__file__).parents[3]
PROJECT = """\
cmake_minimum_required(VERSION 3.25)
project(toy NONE)
add_custom_target(flopwise-bench-toy ALL COMMAND ${CMAKE_COMMAND} -E make_directory bin
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/bench/toy.cpp bin/flopwise-bench-toy)
function(flopwise_add_binary name source)
  add_custom_target(${name} ALL COMMAND ${CMAKE_COMMAND} -E copy
    ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${PROJECT_BINARY_DIR}/bin/${name})
endfunction()
if(EXISTS ${PROJECT_SOURCE_DIR}/bench/apart)
  add_subdirectory(bench/apart)
endif()
"""


class Checkout:
    def __init__(self, root, flopwise):
        self.root, self._flopwise = root, flopwise
        shutil.copytree(ROOT / "harness", root / "harness")
        (root / "bench/common").mkdir(parents=True)
        (root / "CMakeLists.txt").write_text(PROJECT)
        (root / ".gitignore").write_text("/build/\n/harness/\n")
        for name in ("pyproject.toml", "bench/common/turns.cpp"):
            (root / name).touch()
        self.run("git", "init")

    def run(self, *command):
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout

    def edit(self, source="bench/toy.cpp", **cases):
        script = Path(__file__).with_name("fake_turns.py").read_text()
        path = self.root / source
        path.write_text(f"#!{sys.executable} -S\nCASES = {cases!r}\n{script}")
        path.chmod(0o755)

    def commit(self, **cases):
        self.edit(**cases)
        self.run("git", "add", ".")
        author = ("-c", "user.name=a", "-c", "user.email=a@example.org")
        self.run("git", *author, "commit", "--no-gpg-sign", "-m", "Change the cases")

    def gate(self, ref, *options):
        self.run("cmake", "-B", "build/default", "-G", "Ninja", "-DFLOPWISE_NATIVE=OFF")
        self.run("ninja", "-C", "build/default")
        env = {
            "PYTHONPATH": f"{self.root / 'harness'}:{ROOT / 'plots'}",
            "FLOPWISE_BIN_DIR": self.root / "build/default/bin",
            "FAKE_FOLDER": self.root / "build",
        }
        done = self._flopwise("gate", f"--against={ref}", "--ranks", 1, "--json", *options, env=env)
        assert "Traceback" not in done.stderr, done.stderr
        cases = json.loads(done.stdout)["cases"] if done.stdout else []
        return done, {case["name"].split("/")[1]: case for case in cases}

    def turns(self, workload):
        """The side and the process of each."""
        lines = map(str.split, (self.root / "build/log").read_text().splitlines())
        return [(side, pid) for side, *what, pid in lines if what == ["turn", workload]]


@pytest.fixture
def checkout(tmp_path, flopwise):
    return Checkout(tmp_path / "a checkout", flopwise)


def test_every_kind_of_change_is_told_and_the_tree_is_left_alone(checkout):
    plain = {name: {} for name in ("same", "slow", "fast", "crash", "wrong", "gone", "redefined")}
    checkout.commit(**plain, mended={"crash": True}, large={"large": True})
    checkout.edit(
        crash={"crash": True},
        same={"stumble": True},
        slow={"ms": 1.1},
        fast={"ms": 0.5},
        wrong={"error": 2},
        redefined={"hash": "2"},
        mended={},
        added={},
        added_wrong={"error": 2},
        large={"large": True},
    )

    def state():
        files = [checkout.root / name for name in (".git/index", ".git/HEAD", "bench/toy.cpp")]
        return [file.read_bytes() for file in files], checkout.run("git", "worktree", "list")

    checkout.run("git", "status")
    before = state()
    done, cases = checkout.gate("HEAD")
    assert done.returncode == 1
    assert {name: case["verdict"] for name, case in cases.items()} == {
        **dict.fromkeys(("crash", "wrong", "added_wrong"), "failed"),
        **dict.fromkeys(("mended", "added"), "new"),
        "same": "same",
        "slow": "slower",
        "fast": "faster",
        "gone": "vanished",
        "redefined": "redefined",
        "large": "inconclusive",
    }
    assert cases["slow"]["ratio"] == pytest.approx(1.1, rel=0.02)
    assert "both builds at once" in cases["large"]["reason"]
    assert "set up again in the working tree, after: tripped" in done.stderr
    assert "compiler flags: base -> new" in done.stderr
    assert state() == before
    cache = checkout.root / "build/gate/source/build/default/CMakeCache.txt"
    assert "FLOPWISE_NATIVE:UNINITIALIZED=OFF" in cache.read_text()

    # The slowdown got new launches to confirm it, and the two builds strictly alternated.
    turns = checkout.turns("slow")
    assert len({pid for _, pid in turns}) == 2 * cases["slow"]["count"] >= 10
    sides = [side for side, _ in turns]
    assert all(first != second for first, second in zip(sides[::2], sides[1::2], strict=True))


def test_only_undecided_cases_use_the_budget_and_another_commit_is_rebuilt(checkout):
    checkout.commit(quiet={"ms": 2}, wild={})
    checkout.commit(quiet={}, wild={})
    checkout.edit(quiet={}, wild={"ms": 1.05, "seesaw": 1.5})
    done, cases = checkout.gate("HEAD", "--budget", 4)
    assert (done.returncode, cases["quiet"]["verdict"]) == (3, "same")
    assert cases["wild"]["count"] > cases["quiet"]["count"]
    assert cases["wild"]["more_needed"] > 0
    done, cases = checkout.gate("HEAD~", "--filter", "quiet")
    assert (done.returncode, cases["quiet"]["verdict"]) == (0, "faster")


@pytest.mark.parametrize(("removed", "verdict"), [(False, "slower"), (True, "vanished")])
def test_a_binary_with_a_folder_of_its_own_is_compared_too(checkout, removed, verdict):
    (folder := checkout.root / "bench/apart").mkdir()
    (folder / "CMakeLists.txt").write_text("flopwise_add_binary(flopwise-bench-apart main.cpp)\n")
    checkout.edit("bench/apart/main.cpp", graph={})
    checkout.commit(same={})
    checkout.edit("bench/apart/main.cpp", graph={"ms": 2})
    if removed:
        shutil.rmtree(folder)
    done, cases = checkout.gate("HEAD", "--filter", "fp32")
    assert (done.returncode, cases["graph"]["verdict"]) == (1, verdict)


def test_the_projects_own_binaries_are_all_found(bin_dir):
    built = {path.name for path in bin_dir.glob("flopwise-bench-*")}
    assert {f"flopwise-bench-{kernel}" for kernel in kernels_in(ROOT)} == built


def test_a_commit_that_does_not_exist_is_refused(checkout):
    checkout.commit(same={})
    done, _ = checkout.gate("--output=x")
    assert done.returncode == 2
    assert "no commit '--output=x'" in done.stderr


def test_the_study_can_still_plant_its_slowdown():
    source = (ROOT / measure_gate.PLANTED_FILE).read_text()
    assert "? 1.1 : 1" in measure_gate.with_slowdown(source, 10)
    assert measure_gate.ROUNDS.format(100) in (ROOT / "examples/project/benchmarks.cpp").read_text()


def test_on_a_busy_machine_a_case_that_never_waits_is_judged_by_cpu_time(checkout):
    computes, waits = {"waited": False}, {"waited": True}
    checkout.commit(same=computes, slow=computes, starts_waiting=computes)
    checkout.edit(same=computes, slow=computes | {"ms": 1.1}, starts_waiting=waits)
    done, cases = checkout.gate("HEAD", "--filter", "same|slow")
    assert [(case["verdict"], case["metric"]) for case in map(cases.get, ("same", "slow"))] == [
        ("same", "cpu"),
        ("slower", "cpu"),
    ]
    assert "CPU time is used" in done.stdout
    _, cases = checkout.gate("HEAD", "--filter", "waiting", "--budget", 2)
    assert cases["starts_waiting"]["metric"] == "real"
