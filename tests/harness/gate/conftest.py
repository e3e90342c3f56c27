"""Result files made to order, and the gate run on them in this process."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flopwise.cli import app


class Files:
    def __init__(self, folder):
        self.folder = folder
        self._random = random.Random(1)

    def rows(self, name, milliseconds, launches=5, between=0.003, **fields):
        """Three repetitions in each launch, which agree far better than the launches do."""
        rows = []
        for launch in range(launches):
            own = milliseconds * self._random.lognormvariate(0, between)
            row = {"name": f"{name}/manual_time", "run_type": "iteration", "launch": launch}
            row |= {"time_unit": "ms", "check_error": 0, "check_limit": 1e-6, **fields}
            rows += [row | {"real_time": own * self._random.gauss(1, 1e-4)} for _ in range(3)]
        return rows

    def foreign(self, name, rows, **context):
        path = self.folder / f"{name}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"context": context, "benchmarks": rows}))
        return path

    def own(self, name, rows, date=None, **about):
        about = {"format": 1, "cpu": {"model": "Toy"}, "gpus": [], "workloads": {}, **about}
        return self.foreign(name, rows, flopwise=about, date=date)

    @staticmethod
    def command(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    def gate(self, *arguments):
        """The JSON verdict, with its cases by name."""
        done = self.command("gate", *arguments, "--json")
        verdict = json.loads(done.stdout, parse_constant=pytest.fail)
        assert verdict["exit_status"] == done.exit_code
        return verdict | {"cases": {case["name"]: case for case in verdict["cases"]}}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


class Project:
    """Another project's repository, whose build copies a script."""

    BUILD, BENCH = "mkdir -p out && cp bench cases.json out", "out/bench"

    def __init__(self, root):
        self.root = root
        root.mkdir()
        script = Path(__file__).with_name("fake_project.py").read_text()
        (root / "bench").write_text(f"#!{sys.executable} -IS\n{script}")
        (root / "bench").chmod(0o755)
        (root / ".gitignore").write_text("out/\n")
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        author = (
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@example.org",
            "-c",
            "commit.gpgsign=false",
        )
        command = ["git", "-C", self.root, *author, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def edit(self, cases):
        (self.root / "cases.json").write_text(json.dumps(cases))

    def commit(self, cases, subject="A change"):
        self.edit(cases)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path / "my project")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(made.root)
    return made
