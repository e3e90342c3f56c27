"""The CI examples parse, and call the gate with options that it has."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main

from flopwise.cli import app

yaml = pytest.importorskip("yaml", reason="needs PyYAML, which comes with the linters")
EXAMPLES = Path(__file__).parents[3] / "examples/ci"


def gate_options(script):
    (line,) = re.findall(r"\./flopwise gate ([^|\n]*)", script)
    command = typer.main.get_command(app).commands["gate"]
    return command.make_context("gate", shlex.split(line)).params


def test_github_actions():
    steps = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["gate"]["steps"]
    options = gate_options(steps[1]["run"])
    assert (options["against"], steps[0]["with"]["fetch-depth"]) == ("HEAD^1", 2)
    assert f"cat {options['markdown']} " in steps[2]["run"]


def test_gitlab_ci():
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["performance"]
    assert (
        str(gate_options("\n".join(job["script"]))["junit"]) == job["artifacts"]["reports"]["junit"]
    )
    assert job["allow_failure"] == {"exit_codes": 3}
