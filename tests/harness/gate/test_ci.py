"""The steps of action.yml and of the CI examples, run against a local stand-in for each API."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from flopwise.base import locations
from flopwise.base.errors import InputError
from flopwise.gate.comment import post

yaml = pytest.importorskip("yaml", reason="needs PyYAML, which comes with the linters")
ROOT = locations.checkout()
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GITHUB, GITLAB = "/repos/o/r/issues", "/projects/3/merge_requests/7/notes"
ROUTES = {
    "POST": (f"{GITHUB}/7/comments", GITLAB),
    "PATCH": (f"{GITHUB}/comments",),
    "PUT": (GITLAB,),
}


class Api(BaseHTTPRequestHandler):
    """The token `job` is GitHub's own, `bot` is a GitLab user's, and `fork` may only read."""

    def answer(self):
        comments, address = self.server.comments, urlsplit(self.path)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, document = 200, {}
        if token == "broken":
            status = 500
        elif address.path == "/user":
            status, document = 200 if token == "bot" else 403, {"username": "bot"}
        elif self.command == "GET" and address.path in ROUTES["POST"]:
            size, page = (int(parse_qs(address.query)[key][0]) for key in ("per_page", "page"))
            document = comments[size * (page - 1) : size * page]
        elif token not in ("job", "bot"):
            status = 403
        else:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            parent, _, number = address.path.rpartition("/")
            assert (address.path if self.command == "POST" else parent) in ROUTES[self.command]
            if self.command == "POST":
                authors = {"user": {"login": "github-actions[bot]"}, "author": {"username": "bot"}}
                comments.append({"id": len(comments), **authors})
            comments[-1 if self.command == "POST" else int(number)] |= body
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = do_PATCH = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.comments, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def runner(api, project, tmp_path):
    """A job's variables, with flopwise where the steps that install it would put it."""
    (command := tmp_path / "flopwise/bin/flopwise").parent.mkdir(parents=True)
    command.write_text(f'#!/bin/sh\nexec {sys.executable} -P -m flopwise "$@"\n')
    command.chmod(0o755)
    (tmp_path / "event.json").write_text('{"pull_request": {"number": 7}}')
    own = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "GITLAB_", "CI_"))}
    return own | {
        "PATH": f"{command.parent}:{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT}/harness:{ROOT}/plots",
        "RUNNER_TEMP": str(tmp_path),
        "BUILD": project.BUILD,
        "BENCH": project.BENCH,
    }


@pytest.fixture
def github(api, runner, tmp_path):
    files = {"EVENT_PATH": "event.json", "STEP_SUMMARY": "summary", "OUTPUT": "output"}
    places = {f"GITHUB_{name}": str(tmp_path / file) for name, file in files.items()}
    return runner | places | {"GITHUB_API_URL": api.address, "GITHUB_REPOSITORY": "o/r"}


def bash(script, env, cwd):
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, check=False)


def run_action(github, project, **inputs):
    """Every step but the installation. Returns the last one's exit status."""
    given = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
    given |= {"build": project.BUILD, "bench": project.BENCH, "token": "job", **inputs}
    context = {f"inputs.{name}": value for name, value in given.items()}
    context |= {"github.workflow": "Performance", "github.job": "gate"}
    for step in ACTION["runs"]["steps"][1:]:
        assert "${{" not in step["run"], "an input would be run as code"
        env = {
            k: re.sub(r"\$\{\{ (\S+) }}", lambda m: context[m[1]], v)
            for k, v in step["env"].items()
        }
        done = bash(step["run"], github | env, project.root)
        assert step["name"] == "Verdict" or not done.returncode, done.stderr
        with open(github["GITHUB_OUTPUT"]) as file:  # noqa: PTH123
            context["steps.gate.outputs.status"] = file.read().split("=")[-1].strip()
    return done.returncode


def test_the_action_gates_and_keeps_one_comment(api, github, project, tmp_path):
    base = project.commit({"a": 1})
    project.commit({"a": 1.2})
    assert run_action(github, project, against=base) == 1
    assert "Fail: 1 slower" in api.comments[0]["body"]
    project.commit({"a": 1})
    assert run_action(github, project, against=base) == 0
    (comment,) = api.comments
    assert "Pass: 1 same" in comment["body"]
    assert (tmp_path / "summary").read_text().count("### Performance gate") == 2


def test_a_fork_s_shallow_clone_gets_its_verdict_without_a_comment(api, github, project, tmp_path):
    base = project.commit({"a": 1})
    project.git("branch", "target")
    project.commit({"a": 1.2})
    project.git("clone", "--depth=1", f"file://{project.root}", tmp_path / "clone")
    project.root = tmp_path / "clone"
    assert run_action(github, project, against=base, token="fork") == 1
    assert (api.comments, "Fail: 1 slower" in (tmp_path / "summary").read_text()) == ([], True)


@pytest.mark.parametrize(("inputs", "status"), [({}, 3), ({"inconclusive": "warn"}, 0)])
def test_no_verdict_is_no_pass_unless_asked(github, project, inputs, status):
    assert (
        run_action(github, project, against=project.commit({"a": 1}), budget="0.001", **inputs)
        == status
    )


def test_only_its_own_comment_is_edited_however_far_back(api, github):
    environment = github | {"GITHUB_TOKEN": "job"}
    post("first", "", environment)
    copied = api.comments[0]["body"]
    api.comments[:] = [{"id": n, "user": {"login": "other"}, "body": copied} for n in range(150)]
    for text, key in (("second", ""), ("third", ""), ("apart", "another gate")):
        post(text, key, environment)
    assert [c["body"].split()[0] for c in api.comments[149:]] == ["first", "third", "apart"]
    with pytest.raises(InputError, match="HTTP Error 500"):
        post("x", "", github | {"GITHUB_TOKEN": "broken"})


def test_another_file_is_not_posted(files, tmp_path):
    (tmp_path / "secret").write_text("password")
    with pytest.raises(InputError, match="not posted"):
        files.command("comment", tmp_path / "secret")


def example(name):
    return yaml.safe_load((ROOT / "examples/ci" / name).read_text())


def test_the_workflow_gives_the_action_inputs_that_it_has():
    step = example("github-actions.yml")["jobs"]["gate"]["steps"][-1]
    assert set(step["with"]) < set(ACTION["inputs"])


def test_gitlab_gates_and_keeps_one_note(api, runner, project):
    env = runner | {
        "CI_API_V4_URL": api.address,
        "CI_MERGE_REQUEST_IID": "7",
        "GITLAB_TOKEN": "bot",
    }
    env |= {
        "CI_MERGE_REQUEST_PROJECT_ID": "3",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": project.commit({"a": 1}),
    }
    job = example("gitlab-ci.yml")["performance"]
    for milliseconds, status, words in ((1.2, 1, "Fail"), (1, 0, "Pass")):
        project.commit({"a": milliseconds})
        assert bash("\n".join(job["script"]), env, project.root).returncode == status
        assert [words in note["body"] for note in api.comments] == [True]
    assert (project.root / job["artifacts"]["reports"]["junit"]).exists()


@pytest.mark.parametrize("service", ["github", "gitlab"])
@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_the_nightly_job_keeps_its_runs_and_draws_them(github, project, tmp_path, service):
    script = "\n".join(example("gitlab-ci.yml")["pages"]["script"])
    if service == "github":
        script = example("github-nightly.yml")["jobs"]["history"]["steps"][-1]["run"]
    commit = project.commit({"a": 1})
    project.git("clone", "--bare", ".", tmp_path / "origin.git")
    env = github | {
        "BENCH": f"{project.BENCH} --benchmark_filter=a",
        "BRANCH": "performance-history",
    }
    env |= {
        "GITHUB_SHA": commit,
        "CI_COMMIT_SHA": commit,
        "CI_PROJECT_URL": str(tmp_path / "origin"),
    }
    project.git("-C", tmp_path / "origin.git", "config", "receive.advertisePushOptions", "true")
    for night in "12":
        project.git("clone", tmp_path / "origin.git", clone := tmp_path / night)
        subprocess.run(["rm", "-rf", tmp_path / "site"], check=True)
        done = bash(script, env | {"GITHUB_RUN_ID": night, "CI_PIPELINE_ID": night}, clone)
        assert done.returncode == 0, done.stderr
    kept = project.git("-C", tmp_path / "origin.git", "ls-tree", "-r", "--name-only", env["BRANCH"])
    assert {"runs/1.json", "runs/2.json"} <= set(kept.split())
    run = project.git("-C", tmp_path / "origin.git", "show", f"{env['BRANCH']}:runs/1.json")
    assert "executable" not in run
    assert "index.html" in kept if service == "github" else (clone / "public/index.html").exists()
