import pytest


def verdicts(done):
    lines = done.stdout.partition("== summary\n")[2].splitlines()
    return dict(line.split()[:2] for line in lines)


@pytest.fixture
def offline(machine):
    """No linter is installed, and neither apt nor pip can fetch one."""
    machine.remove("clang-format", "clang-tidy")
    machine.script(machine.root / ".venv/bin/python", '[ "$3" = --version ]')
    (machine.root / "test_one.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
    machine.env |= {"FAIL": "apt-get", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return machine


@pytest.mark.parametrize(("ci", "verdict", "status"), [("", "skipped", 0), ("true", "FAILED", 1)])
def test_missing_linters_are_skipped_by_name_except_in_ci(offline, ci, verdict, status):
    done = offline.run("test", CI=ci)
    assert verdicts(done) == {
        **dict.fromkeys(["build", "ctest", "pytest"], "passed"),
        **dict.fromkeys(["clang-format", "clang-tidy", "ruff", "mypy"], verdict),
    }
    assert done.returncode == status


def test_every_step_runs_after_a_failure(machine):
    machine.remove("libgtest-dev", "clang-format")
    done = machine.run("test", "ctest", "clang-format", "clang-tidy", FAIL="ctest clang-tidy")
    assert verdicts(done) == {
        "build": "passed",
        "ctest": "FAILED",
        "clang-format": "passed",
        "clang-tidy": "FAILED",
    }
    assert done.returncode == 1
    assert machine.calls("apt-get")[-1].endswith(" libgtest-dev clang-format")
    assert machine.calls("clang-format")[0].endswith(f"a.cpp {machine.root}/kernels/b.cu")
    assert machine.calls("clang-tidy")[0].endswith("/kernels/a.cpp")


def test_old_test_programs_do_not_pass_for_a_failed_build(machine):
    done = machine.run("test", "ctest", FAIL="ninja")
    assert verdicts(done) == {"build": "FAILED", "ctest": "FAILED"}
    assert machine.calls("ctest") == []


def test_a_build_without_tests_gains_them(machine):
    machine.remove("libgtest-dev")
    machine.run("run")
    assert machine.run("test", "build").returncode == 0
    assert [call.rpartition("TESTS=")[2] for call in machine.calls("cmake")] == ["OFF", "ON"]


def test_starpu_is_installed_for_the_tests_alone_and_the_build_then_looks_again(machine):
    machine.remove("libstarpu-dev")
    machine.run("run")
    assert machine.calls("apt-get") == []
    for _ in range(2):
        assert machine.run("test", "build").returncode == 0
    assert machine.calls("apt-get")[-1].endswith(" libstarpu-dev")
    assert len(machine.calls("cmake")) == 2


@pytest.mark.parametrize(("ci", "verdict"), [("", "skipped"), ("true", "FAILED")])
def test_another_clang_release_only_advises_outside_ci(machine, ci, verdict):
    done = machine.run("test", "clang-format", FAIL="clang-format", CLANG="18", CI=ci)
    assert verdicts(done) == {"clang-format": verdict}
    assert "release 18" in done.stdout


def test_an_unknown_step_is_refused(machine):
    done = machine.run("test", "lint")
    assert done.returncode == 2
    assert "no step lint" in done.stderr
