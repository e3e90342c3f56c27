"""Another project's two sides: copies outside its folder, which its own commands build and run."""

import bisect
import contextlib
import fcntl
import hashlib
import math
import os
import re
import resource
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.gate.clocks import WAITED
from flopwise.gate.git import export
from flopwise.gate.metric import may_use_cpu_time
from flopwise.gate.placing import reload_from_disk
from flopwise.gate.policy import Policy
from flopwise.gate.runs import GateRun, log_seconds, read_file
from flopwise.launch.process import Job
from flopwise.results.file import Row, failed_row
from flopwise.results.samples import Samples

_LAUNCH_SECONDS = 0.02
"""What Google Benchmark is asked to measure. The shorter, the more alike two launches' loads."""
_LEAST_TIMEOUT_SECONDS = 120.0
_SHOWN_LINES = 30
_MOST_IDLE_LAUNCHES = 20


@dataclass(frozen=True)
class Benchmark:
    command: str
    listed_name: str
    name: str
    """As the reader of its results calls it. That tells namesakes apart."""


class ProjectSide:
    def __init__(self, home: Path, inside: Path, timeout_seconds: float) -> None:
        """`inside` is where the commands run, from the top of the repository."""
        self._home, self._timeout_seconds = home, max(timeout_seconds, _LEAST_TIMEOUT_SECONDS)
        self._source = home / "source"
        self._folder = self._source / inside
        self._idle_switches: dict[str, list[int]] = {}
        """By command: how often it has given up the CPU only to start and to end."""
        self._programs: dict[str, Path] = {}
        """By command, once it has told which it runs."""
        self.label = ""
        self.benchmarks: dict[str, Benchmark] = {}
        self.context: Mapping[str, Any] = {}

    def prepare(self, root: Path, commit: str | None, label: str, policy: Policy) -> None:
        """Copy and build it, and ask it for its cases."""
        self.label, stamp, build = label, self._home / "build-command", policy.build or ""
        # A build folder remembers flags that the command may no longer give.
        if not stamp.exists() or stamp.read_bytes() != os.fsencode(build):
            shutil.rmtree(self._home, ignore_errors=True)
        export(root, commit, self._source, self._home)
        stamp.write_bytes(os.fsencode(build))
        self._refuse_links_out(root, [build, *policy.bench])
        with terminal.Activity(f"Building {label} in {self._source}"), self._job(build) as job:
            job.finish(math.inf)
        if job.status:
            said = "\n".join([*job.output, *job.errors][-_SHOWN_LINES:])
            raise InputError(f"--build failed for {label}, with status {job.status}:\n{said}")
        self.benchmarks = {}
        for command in policy.bench:
            for benchmark in self._list(command):
                shared = benchmark.name in self.benchmarks
                self.benchmarks[f"{command}: " * shared + benchmark.name] = benchmark

    def _refuse_links_out(self, root: Path, commands: Sequence[str]) -> None:
        """Both sides would build into the one folder behind the link, over the user's files."""
        source, words = self._source.resolve(), set(re.findall(r"[\w.+-]+", " ".join(commands)))
        for folder, names, files in os.walk(source):
            for link in (Path(folder, name) for name in words.intersection(names + files)):
                if link.is_dir() and not link.resolve().is_relative_to(source):
                    raise InputError(
                        f"{root / link.relative_to(source)} is a link to a folder outside the "
                        "repository, which both sides would share. If it is a build folder, have "
                        "git ignore it, without a slash after its name. If it holds inputs, "
                        f"write {link.resolve()} in the commands"
                    )

    def _list(self, command: str) -> Iterator[Benchmark]:
        self._idle_switches[command] = []
        for name, times in Counter(filter(str.strip, self._listing(command)[0])).items():
            for number in range(1, times + 1):
                yield Benchmark(command, name, f"{name} #{number}" if times > 1 else name)

    def _listing(self, command: str) -> tuple[Sequence[str], int]:
        job, switches = self._run(command, "--benchmark_list_tests")
        if job is None or job.status:
            cause = job.failure() if job else "it timed out"
            raise InputError(f"--bench {command!r} cannot list its cases in {self.label}: {cause}")
        return job.output, switches

    def reload(self, name: str) -> None:
        if program := self._programs.get(self.benchmarks[name].command):
            reload_from_disk(program)

    def launch(self, name: str) -> Row:
        """Time one case in a process of its own."""
        benchmark, out = self.benchmarks[name], self._home / "launch.json"
        out.unlink(missing_ok=True)
        job, switches = self._run(
            benchmark.command,
            f"--benchmark_filter=^{_literal(benchmark.listed_name)}$",
            f"--benchmark_min_time={_LAUNCH_SECONDS}",
            "--benchmark_repetitions=1",
            f"--benchmark_out={out}",
            "--benchmark_out_format=json",
        )
        if job is None or job.status:
            return failed_row(name, job.failure() if job else "timed out")
        if not out.exists():
            raise InputError(
                f"--bench {benchmark.command!r} wrote no results. It has to be a Google Benchmark "
                "program, and to take the flags that are added at the command's end"
            )
        if not out.stat().st_size:  # It printed that line before its list of cases.
            return {"skipped": True, "skip_message": "it is no benchmark"}
        run = read_file(out)
        self._refuse_foreign_program(run, benchmark.command)
        self.context = run.context
        found = run.cases.get(benchmark.name) or next(iter(run.cases.values()), Samples())
        if found.failure:
            return failed_row(name, found.failure)
        if not found.is_timed:
            return {"skipped": True, "skip_message": found.absence.removeprefix("skipped: ")}
        row = sorted(found.rows, key=log_seconds)[len(found.rows) // 2]
        row = row | {"run_type": "iteration"}
        if may_use_cpu_time(name, [row]):
            row[WAITED] = self._has_waited(benchmark.command, switches)
        return row

    def _has_waited(self, command: str, switches: int) -> bool:
        """The idle count is at times one less, and seldom more, so its upper quartile serves."""
        idle = self._idle_switches[command]
        if len(idle) < _MOST_IDLE_LAUNCHES:
            bisect.insort(idle, self._listing(command)[1])
        return switches > idle[(len(idle) - 1) * 3 // 4]

    def _refuse_foreign_program(self, run: GateRun, command: str) -> None:
        """Both sides would then time one program, and always agree."""
        program = (self._folder / str(run.context.get("executable", ""))).resolve()
        self._programs[command] = program
        if program.exists() and not program.is_relative_to(self._source.resolve()):
            raise InputError(
                f"--bench {command!r} runs {program}, which is not in this side's copy of the "
                "project. Give --build and --bench paths that are relative to the current folder"
            )

    def _job(self, command: str, *flags: str) -> Job:
        script = f"cd {shlex.quote(str(self._folder))} || exit\n{command.strip()}" + ' "$@"' * bool(
            flags
        )
        # Or a build that calls git would find whatever repository the cache lies in.
        environment = os.environ | {"GIT_CEILING_DIRECTORIES": str(self._home)}
        return Job(["sh", "-c", script, "sh", *flags], environment)

    def _run(self, command: str, *flags: str) -> tuple[Job | None, int]:
        """The ended job, or None if it timed out, and how often it gave up the CPU."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_nvcsw
        try:
            with self._job(command, *flags) as job:
                job.finish(self._timeout_seconds)
        except TimeoutError:
            return None, 0
        return job, resource.getrusage(resource.RUSAGE_CHILDREN).ru_nvcsw - before


def _literal(name: str) -> str:
    """For Google Benchmark's POSIX expressions, in which a backslash escapes only some signs."""
    return re.sub(r"[.[{}()*+?$|]", r"[\g<0>]", re.sub(r"[\\^]", r"\\\g<0>", name))


@contextlib.contextmanager
def sides_of(root: Path, timeout_seconds: float) -> Iterator[tuple[ProjectSide, ProjectSide]]:
    """The base and the new side. They stay in the user's cache, so that the next build is short."""
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    home = cache / "flopwise/gate" / hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
    home.mkdir(parents=True, exist_ok=True)
    inside = Path.cwd().resolve().relative_to(root.resolve())
    with (home / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another gate is timing {root}: wait for it to end") from None
        # Paths of one length, since a program's stack starts below its path and its environment.
        base, new = (ProjectSide(home / name, inside, timeout_seconds) for name in ("old", "new"))
        yield base, new
