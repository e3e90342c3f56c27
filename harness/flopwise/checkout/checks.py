"""`./flopwise test`: every test, linter and type check, and then a summary."""

import argparse
import json
import os
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

from flopwise.base.errors import InputError
from flopwise.base.programs import ask, output_of
from flopwise.checkout import interpreter, system
from flopwise.checkout.build import Build, jobs
from flopwise.checkout.process import Command, run, say
from flopwise.checkout.tree import Tree

STEPS = ("build", "ctest", "pytest", "clang-format", "clang-tidy", "ruff", "mypy")
_NEED_BUILD = {"build", "ctest", "pytest", "clang-tidy"}
_NEED_PYTHON = {"pytest", "ruff", "mypy"}
_CPP_SUFFIXES = {".cpp", ".hpp", ".h", ".cu", ".cuh"}


class LinterUnavailableError(Exception):
    """The linter is missing, or its verdict does not count. A skip, but a failure in CI."""


class Checks:
    """The steps. Each returns whether it passed."""

    def __init__(self, tree: Tree, steps: Sequence[str]) -> None:
        self._tree = tree
        self._build = Build(tree)
        self._built = False
        chosen = set(steps)
        lints_python = bool(chosen & {"ruff", "mypy"})
        extras = ("test", "lint") if lints_python else ("test",)
        python = interpreter.find(tree, extras) if chosen & _NEED_PYTHON else ""
        self._unseen = system.provide(
            tree,
            (*system.BUILD, *system.TEST) if "build" in chosen else (),
            optional=(
                *(system.VENV if python is None else ()),
                *(system.STARPU if "build" in chosen else ()),
                *(system.COMPARE if "pytest" in chosen else ()),
                *(system.FORMAT if "clang-format" in chosen else ()),
                *(system.TIDY if "clang-tidy" in chosen else ()),
            ),
            libraries_known=self._build.is_configured(tests=True),
        )
        self._linters_python = python
        if python is None:
            try:
                python = self._linters_python = interpreter.install(tree, extras)
            except InputError:
                python = interpreter.find(tree, ("test",))
                if python is None:
                    raise
        self._python = python

    def step(self, name: str) -> Callable[[], bool]:
        steps: dict[str, Callable[[], bool]] = {
            "build": self._compile,
            "ctest": self._ctest,
            "pytest": self._pytest,
            "clang-format": partial(self._clang, name, system.FORMAT, self._format),
            "clang-tidy": partial(self._clang, name, system.TIDY, self._tidy),
            "ruff": partial(self._lint, ["ruff", "check"], ["ruff", "format", "--diff"]),
            "mypy": partial(self._lint, ["mypy"]),
        }
        return steps[name]

    def _run(self, command: Command) -> bool:
        return run(command, cwd=self._tree.root, to=1)

    def _compile(self) -> bool:
        self._build.configure(tests=True, unseen=self._unseen)
        self._build.compile("all")
        self._built = True
        return True

    def _require_build(self) -> None:
        if not self._built:
            raise InputError("not run, since the build failed")

    def _ctest(self) -> bool:
        self._require_build()
        options = ["--output-on-failure", "--no-tests=error", "--timeout", "600"]
        return self._run(["ctest", "--test-dir", self._build.folder, *options])

    def _pytest(self) -> bool:
        self._require_build()
        os.environ["FLOPWISE_BIN_DIR"] = str(self._build.binaries)
        return self._run([self._python, "-P", "-m", "pytest", "-q"])

    def _lint(self, *commands: list[str]) -> bool:
        if not self._linters_python:
            raise LinterUnavailableError("not installed")
        verdicts = [self._run([self._linters_python, "-P", "-m", *words]) for words in commands]
        return all(verdicts)

    def _clang(self, name: str, needs: Sequence[system.Need], check: Callable[[str], bool]) -> bool:
        absent = system.missing(needs)
        tool = system.clang_tool(name)
        if absent or tool is None:
            raise LinterUnavailableError(f"not installed: {' '.join(n.package for n in absent)}")
        if check(tool):
            return True
        version = re.search(r"version (\d+)", output_of([tool, "--version"]) or "")
        if version and int(version[1]) != system.CLANG_MAJOR:
            raise LinterUnavailableError(
                f"release {version[1]} objects, but the code is held to {name}-{system.CLANG_MAJOR}"
            )
        return False

    @cached_property
    def _sources(self) -> list[Path]:
        folders = (self._tree.root / name for name in ("kernels", "bench", "tests"))
        return sorted(p for top in folders for p in top.rglob("*") if p.suffix in _CPP_SUFFIXES)

    def _format(self, tool: str) -> bool:
        return self._run([tool, "--dry-run", "--Werror", *self._sources])

    def _tidy(self, tool: str) -> bool:
        self._require_build()
        database = json.loads((self._build.folder / "compile_commands.json").read_text("utf-8"))
        compiled = {Path(entry["directory"], entry["file"]).resolve() for entry in database}
        files = [path for path in self._sources if path.suffix == ".cpp" and path in compiled]
        if not files:
            raise InputError("compile_commands.json lists no host C++ file")
        # The largest go first, so that no core ends up alone with one.
        files.sort(key=lambda path: -path.stat().st_size)
        with ThreadPoolExecutor(jobs()) as pool:
            verdicts = list(pool.map(partial(self._tidy_file, tool), files))
        return all(verdicts)

    def _tidy_file(self, tool: str, file: Path) -> bool:
        command: Command = [
            *("nice", "-n", "19"),
            *(tool, "-p", self._build.folder, "--quiet", "--warnings-as-errors=*"),
            *("--extra-arg=-Wno-unknown-warning-option", file),  # The flags are meant for g++.
        ]
        done = ask(command)
        if done.returncode:
            print(f"{file.relative_to(self._tree.root)}\n{done.stdout}{done.stderr}", flush=True)
        return done.returncode == 0


def _outcome(step: Callable[[], bool]) -> tuple[str, str]:
    try:
        return "passed" if step() else "FAILED", ""
    except LinterUnavailableError as error:
        return "FAILED" if os.getenv("CI") else "skipped", str(error)
    except (InputError, OSError) as error:
        say(str(error))
        return "FAILED", str(error).partition("\n")[0]


def main(tree: Tree, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="flopwise test", description="Build, then run every test, linter and type check."
    )
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"only these: {', '.join(STEPS)}")
    chosen = set(parser.parse_args(arguments).steps or STEPS)
    if unknown := chosen.difference(STEPS):
        parser.error(f"no step {', '.join(sorted(unknown))}. The steps are {', '.join(STEPS)}.")
    if chosen & _NEED_BUILD:
        chosen.add("build")
    steps = [name for name in STEPS if name in chosen]

    # The tests start more ranks and threads than a small machine has cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    checks = Checks(tree, steps)
    summary = []
    failed = False
    begun: dict[str, Future[tuple[str, str]]] = {}
    for name in steps:
        print(f"\n== {name}", flush=True)
        start = time.monotonic()
        if name == "pytest" and "clang-tidy" in chosen:  # It takes the cores that pytest leaves.
            begun["clang-tidy"] = ThreadPoolExecutor(1).submit(_outcome, checks.step("clang-tidy"))
        verdict, note = begun[name].result() if name in begun else _outcome(checks.step(name))
        failed |= verdict == "FAILED"
        summary.append(f"{name:<13} {verdict:<8}{time.monotonic() - start:5.0f} s  {note}".rstrip())
    print("\n== summary", *summary, sep="\n")
    return int(failed)
