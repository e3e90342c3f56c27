"""`gate --against` with --build and --bench, in another project's repository."""

import shutil

import pytest

from flopwise.base import locations
from flopwise.base.errors import InputError
from flopwise.checkout.__main__ import needs_binaries


@pytest.fixture
def gate(files, project):
    def run(*options, ref="main"):
        return files.gate(
            "--against", ref, "--build", project.BUILD, "--bench", project.BENCH, *options
        )

    return run


def verdicts(answer):
    return {name: case["verdict"] for name, case in answer["cases"].items()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_verdict_and_no_file_of_the_user_s_is_touched(project, gate):
    odd = "f<a(b)[1]{2}^$|.+?, *>/8"
    project.commit({odd: 1, "slow": 1, "gone": 1, "breaks": 1, "dies": 1, "never": "error"})
    project.edit(
        {odd: 1, "slow": 1.15, "new": 1, "breaks": "error", "dies": "crash", "never": "error"}
    )
    before = contents(project.root)
    answer = gate()
    assert contents(project.root) == before
    assert verdicts(answer) == {
        odd: "same",
        "slow": "slower",
        "gone": "vanished",
        "new": "new",
        "breaks": "failed",
        "dies": "failed",
        "never": "skipped",
    }
    slow = answer["cases"]["slow"]
    assert (slow["ratio"], slow["reason"]) == (pytest.approx(1.15), "confirmed by new launches")
    assert slow["count"] > answer["cases"][odd]["count"]


def test_the_commands_may_stand_in_the_config_and_run_in_the_current_folder(
    project, files, monkeypatch
):
    (inner := project.root / "inner").mkdir()
    commands = 'build = "cp ../bench ../cases.json ."\nbench = ["./bench"]\n'
    (inner / "gate.toml").write_text(commands, "utf-16")
    project.commit({"a": 1})
    project.edit({"a": 2})
    monkeypatch.chdir(inner)
    arguments = "--against", "main", "--config", "gate.toml"
    assert verdicts(files.gate(*arguments)) == {"a": "slower"}
    assert not needs_binaries(["gate", *arguments])
    assert not needs_binaries(["gate", "--against=main", "--bench=x"])


def test_untracked_files_and_submodules_are_copied(project, files):
    library = type(project)(project.root / "library")
    library.commit({"a": 1})
    project.commit({})
    library.edit({"a": 2})
    (project.root / "untracked").touch()
    build = (
        "cp library/cases.json . && (test -e untracked || test $(cat cases.json | tr -dc 12) = 1)"
    )
    assert verdicts(files.gate("--against=main", "--build", build, "--bench=./bench")) == {
        "a": "slower"
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            ("--build", "echo no compiler; exit 7"),
            "(?s)failed for the working tree, with status 7.*no compiler",
        ),
        (("--bench", "out/missing"), "cannot list its cases"),
        (("--bench", "echo x; true"), "wrote no results"),
        (("--filter", "nothing"), "lists no case"),
        (("--threads", "1"), "for flopwise's kernels"),
    ],
)
def test_a_fault_is_named(project, gate, options, cause):
    project.commit({"a": 1})
    with pytest.raises(InputError, match=cause):
        gate(*options)


def test_one_program_for_both_sides_is_refused(project, files):
    project.commit({"a": 1})
    with pytest.raises(InputError, match="not in this side's copy"):
        files.gate("--against=main", "--build=true", "--bench", f"'{project.root}/bench'")


def test_a_linked_build_folder_is_refused_before_it_is_written_to(project, gate, tmp_path):
    project.commit({"a": 1})
    (scratch := tmp_path / "scratch").mkdir()
    (project.root / "linked").symlink_to(scratch)
    with pytest.raises(InputError, match="linked is a link to a folder outside"):
        gate("--build", "cp bench cases.json linked")
    assert not contents(scratch)
    assert verdicts(gate()) == {"a": "same"}


def test_a_busy_machine_is_judged_by_cpu_time_unless_the_case_waits(project, gate):
    project.commit({"computes": [1, 1, 0], "slower": [1, 1, 0], "waits": [1, 1, 2]})
    project.edit({"computes": [1, 1, 0], "slower": [1.1, 1.1, 0], "waits": [1, 1.1, 2]})
    computing = gate("--filter", "computes|slower")
    assert verdicts(computing) == {"computes": "same", "slower": "slower"}
    assert {case["metric"] for case in computing["cases"].values()} == {"cpu"}
    assert "CPU time is used" in computing["notes"][0]
    assert gate("--filter", "waits", "--budget", 4)["cases"]["waits"]["metric"] == "real"
    assert verdicts(gate("--filter", "waits", "--metric", "cpu")) == {"waits": "same"}


def test_bisection_finds_each_case_s_commit_among_sixteen(project, gate):
    base = project.commit({"a": 1, "b": 1})
    commits = {}
    for n in range(1, 17):
        if n in (8, 9):  # These cannot even list their cases.
            commits[n] = project.commit(None, f"Commit {n}")
        else:
            cases = {
                "a": 1.1 if n >= 11 else 1,
                "b": (1.1 if n >= 3 else 1) * (1.4 if n >= 14 else 1),
            }
            commits[n] = project.commit(cases, f"Commit {n}")
    cases = gate("--bisect", ref=base)["cases"]
    assert cases["a"]["first_slower"] == {
        "commit": commits[11],
        "subject": "Commit 11",
        "doubt": "",
    }
    assert cases["b"]["first_slower"]["commit"] == commits[3]


def test_bisection_blames_no_commit_of_a_branch_whose_base_got_faster(project, gate):
    fork = project.commit({"a": 1.2})
    project.commit({"a": 1})
    project.git("switch", "-c", "work", fork)
    project.commit({"a": 1.2, "b": 1})
    culprit = gate("--bisect")["cases"]["a"]["first_slower"]
    assert (culprit["commit"], "the base has got faster" in culprit["doubt"]) == (fork, True)
    project.edit({"a": 1.5})
    assert gate("--bisect", ref="work")["cases"]["a"]["first_slower"]["commit"] == ""


def test_a_real_google_benchmark_project(project, files, bin_dir):
    shutil.copytree(locations.checkout() / "examples/project", project.root, dirs_exist_ok=True)
    source = project.root / "benchmarks.cpp"
    odd = 'BENCHMARK(checksum)->Name("sum<a(b)[1]{2}^$|.+?\\\\, *>");'
    source.write_text(source.read_text().replace("BENCHMARK(checksum);", odd))
    project.commit({})
    source.write_text(source.read_text().replace("kRounds = 100", "kRounds = 300"))
    (case,) = files.gate("--against=main", "--config=gate.toml", "--filter=sum")["cases"].values()
    assert (case["name"], case["verdict"]) == ("sum<a(b)[1]{2}^$|.+?\\, *>", "slower")
