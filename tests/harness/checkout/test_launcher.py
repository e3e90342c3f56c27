import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from flopwise.checkout import interpreter, probe
from flopwise.checkout.__main__ import needs_binaries
from flopwise.checkout.build import find_nvcc, jobs_for
from flopwise.checkout.tree import Tree


def installs(machine):
    calls = machine.calls("apt-get")
    return [call.partition("recommends ")[2].split() for call in calls if " install " in call]


def test_builds_once_and_then_hands_over_in_silence(machine):
    link = machine.folder / "link"
    link.symlink_to(machine.root / "flopwise")
    (machine.folder / "json.py").write_text("raise SystemExit('the current folder was imported')")

    first = machine.run("run", "--json", "a b", launcher=link)
    second = machine.run("run", "--json", "a b", launcher=link)

    assert json.loads(first.stdout) == {
        "arguments": ["run", "--json", "a b"],
        "cwd": str(machine.folder),
        "python": sys.executable,
        "binaries": str(machine.root / "build/default/bin"),
    }
    assert "[1/1] Linking" in first.stderr
    assert "without CUDA" in first.stderr
    assert (second.returncode, second.stdout, second.stderr) == (0, first.stdout, "")
    assert len(machine.calls("cmake")) == 1
    assert all(call.endswith(" flopwise-binaries") for call in machine.calls("ninja"))
    assert machine.calls("apt-get") == machine.calls("sudo") == []


def test_report_needs_no_compiler(machine):
    machine.remove("g++", "cmake")
    for command in ("report", "compare", "scale"):
        assert json.loads(machine.run(command, "a.json").stdout)["binaries"] is None
    assert machine.calls("apt-get") == machine.calls("ninja") == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", False),
        ("run --help", False),
        ("rnu", False),
        ("gate a b", False),
        ("gate --against=main", True),
        ("eval pme x", True),
    ],
)
def test_which_commands_wait_for_a_build(line, expected):
    assert needs_binaries(line.split()) is expected


@pytest.mark.parametrize(("user", "uses_sudo"), [("0", False), ("1000", True)])
def test_installs_only_what_is_missing_with_no_prompt_off_a_terminal(machine, user, uses_sudo):
    machine.remove("ninja-build", "libfftw3-dev", "libgtest-dev", "clang-tidy")
    done = machine.run("run", USER_ID=user)
    assert json.loads(done.stdout)["arguments"] == ["run"]
    assert installs(machine) == [["ninja-build", "libfftw3-dev"]]
    assert done.stderr.index("ninja-build libfftw3-dev") < done.stderr.index("apt speaks")
    assert "[Y/n]" not in done.stderr
    assert bool(machine.calls("sudo")) is uses_sudo
    assert "-DFLOPWISE_TESTS=OFF" in machine.calls("cmake")[0]


@pytest.mark.parametrize("package", ["cmake", "python3"])
@pytest.mark.parametrize(("typed", "agreed"), [("\n", True), ("n\n", False), ("\x04", False)])
def test_a_terminal_is_asked_first(machine, package, typed, agreed):
    machine.remove(package)
    done = machine.run_on_terminal("run", typed=typed)
    assert done.stderr.index(f"missing: {package}") < done.stderr.index("[Y/n]")
    assert [packages[0] for packages in installs(machine)] == [package] * agreed
    assert done.returncode == (0 if agreed else 2)


@pytest.mark.parametrize("package", ["cmake", "libfftw3-dev"])
@pytest.mark.parametrize("lacking", [["sudo"], ["apt-get"], []])
def test_without_root_the_packages_are_named(machine, package, lacking):
    machine.remove(package, *lacking)
    done = machine.run("run", USER_ID="1000", NEEDS_PASSWORD="yes")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"apt-get install {package}\n" in done.stderr
    assert f"'{machine.root}/environment.yml'" in done.stderr
    assert installs(machine) == []


def test_an_old_python_is_named(machine):
    machine.script(machine.folder / "bin/python3", "exit 1")
    done = machine.run("--help")
    assert done.returncode == 2
    assert "Python 3.11" in done.stderr
    assert installs(machine) == []


def test_libraries_that_only_cmake_finds_will_do(machine):
    machine.remove("libfftw3-dev", "apt-get")
    assert machine.run("run", CMAKE_FINDS_ALL="yes").returncode == 0
    assert machine.run("run").stderr == ""


def test_two_launchers_take_turns(machine):
    machine.remove("libfmt-dev")
    launchers = [machine.start("run", NINJA_SECONDS="0.5") for _ in range(2)]
    outputs = [launcher.communicate(timeout=120) for launcher in launchers]
    assert [launcher.returncode for launcher in launchers] == [0, 0], outputs
    assert len(machine.calls("cmake")) == len(installs(machine)) == 1


@pytest.mark.parametrize("during", ["apt-get*install*", "cmake*", "ninja*"])
def test_an_interrupted_set_up_carries_on(machine, during):
    machine.remove("libfftw3-dev")
    stopped = machine.run("run", INTERRUPT=during)
    assert (stopped.returncode, stopped.stdout) == (130, "")
    assert "Traceback" not in stopped.stderr
    assert machine.run("run").returncode == 0
    assert bool(machine.calls("dpkg")) is during.startswith("apt")


def test_a_failed_build_does_not_run_old_binaries(machine):
    machine.run("run")
    machine.remove("libfftw3-dev")
    failed = machine.run("run", FAIL="ninja")
    assert (failed.returncode, failed.stdout) == (2, "")
    assert machine.run("run").returncode == 0
    assert installs(machine) == [["libfftw3-dev"]]


def test_a_moved_checkout_starts_afresh_and_a_new_architecture_does_not(machine):
    machine.run("run")
    for _ in range(2):
        machine.run("run", CUDAARCHS="80;90")
    machine.root = Path(shutil.move(machine.root, machine.root.with_name("moved")))
    machine.run("run")
    _, architecture, moved = machine.calls("cmake")
    assert architecture.endswith("-DCMAKE_CUDA_ARCHITECTURES=80;90")
    assert moved.endswith("--fresh")


def test_missing_python_packages_go_into_a_venv_even_after_an_interruption(machine, tmp_path):
    with zipfile.ZipFile(tmp_path / "tiny-1.2-py3-none-any.whl", "w") as wheel:
        info = "tiny-1.2.dist-info"
        wheel.writestr("tiny.py", "")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.2\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    machine.require("tiny>=1")
    python = machine.root / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.symlink_to("/no/such/python")
    (machine.root / ".venv/unfinished").touch()

    first = machine.run("--help", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))
    second = machine.run("--help", PIP_NO_INDEX="1")

    assert json.loads(first.stdout)["python"] == str(python)
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_a_package_that_is_listed_but_does_not_import_is_not_taken(machine, tmp_path):
    (tmp_path / "tiny-1.2.dist-info").mkdir()
    (tmp_path / "tiny-1.2.dist-info/METADATA").write_text("Name: tiny\nVersion: 1.2\n")
    (tmp_path / "tiny.py").write_text("raise ImportError")
    machine.require("tiny>=1")
    machine.script(machine.root / ".venv/bin/python", '[ "$3" = --version ]')  # pip is offline.
    done = machine.run("--help", PYTHONPATH=str(tmp_path))
    assert done.returncode == 2
    assert "pip could not install" in done.stderr


def test_versions_compare_as_numbers():
    assert probe.satisfies("3.10.0", ">=", "3.8")
    assert probe.satisfies("3.8", ">=", "3.8")
    assert not probe.satisfies("0.9.4", ">=", "0.16")
    assert not probe.satisfies("1.0.1", "==", "1.0")


def test_every_python_requirement_is_imported_by_its_right_name(tmp_path):
    tree = Tree(Path(__file__).resolve().parents[3])
    assert probe.main(tmp_path, interpreter.requirements(tree, ["test"])) == 0


def test_the_conda_environment_has_every_python_requirement():
    tree = Tree(Path(__file__).resolve().parents[3])
    listed = (tree.root / "environment.yml").read_text().replace("matplotlib-base", "matplotlib")
    assert [r for r in interpreter.requirements(tree, ["test"]) if f"- {r}\n" not in listed] == []


def test_jobs_are_bounded_by_memory():
    free = f"MemTotal: 1 kB\nMemAvailable: {9 << 20} kB\n"
    assert jobs_for(64, free, "max\n") == 4
    assert jobs_for(2, free, "") == 2
    assert jobs_for(64, free, f"{1 << 30}\n") == 1


def test_nvcc_is_found_off_the_path(machine, monkeypatch):
    machine.script(machine.folder / "cuda/bin/nvcc", "")
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setenv("PATH", machine.env["PATH"])
    monkeypatch.setenv("CUDA_HOME", str(machine.folder / "cuda"))
    assert find_nvcc() == str(machine.folder / "cuda/bin/nvcc")
