"""Count how often `gate --against` cries wolf on this machine, and how often it catches a slowdown.

    python tools/measure_gate.py /tmp/study project --tries 100
    python tools/measure_gate.py /tmp/study kernels --tries 20 --plant 10 -- --filter REGEX

`project` is examples/project in a repository of its own, where `--plant` makes `checksum` that many
percent slower. `kernels` is a clone of HEAD, where it slows every FP32 case. What follows `--` goes
to the gate, and for `kernels` the filter has to name them. Each try's JSON is kept in the folder,
and a second call goes on from there.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PLANTED_FILE = "bench/common/measurement.cpp"
PLANTED_CASES = re.compile(r"/fp32/|^checksum$")
TIMED_CALL = "  trial_->run(iterations);\n  return world_.ranks().max(stopwatch.seconds());\n"
# Busy for a share of the time that the work took, so that the true slowdown is known exactly.
SLOW_CALL = """\
  trial_->run(iterations);
  const double until = stopwatch.seconds() * (spec_.precision == Precision::fp32 ? FACTOR : 1);
  while (stopwatch.seconds() < until) {}
  return world_.ranks().max(stopwatch.seconds());
"""
ROUNDS = "kRounds = {};"
COMMITS, SLOWER_COMMIT = 16, 11

Try = dict[str, Any]


def with_slowdown(source: str, percent: float) -> str:
    if source.count(TIMED_CALL) != 1:
        raise SystemExit(f"{PLANTED_FILE} no longer has the call to slow down")
    return source.replace(TIMED_CALL, SLOW_CALL.replace("FACTOR", repr(1 + percent / 100)))


def prepare_project(folder: Path, percent: float) -> str:
    """A history in which one commit brings the slowdown. Returns the commit before it all."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "examples/project", folder)
    source = folder / "benchmarks.cpp"
    git = ["git", "-C", str(folder), "-c", "user.name=Study", "-c", "user.email=study@localhost"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    for number in range(COMMITS + 1):
        rounds = round(100 + percent * (number >= SLOWER_COMMIT))
        text = source.read_text().replace(ROUNDS.format(100), ROUNDS.format(rounds))
        source.write_text(f"{text}// {number}\n")
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run(
            [*git, "commit", "--quiet", "--no-gpg-sign", f"-mCommit {number}"], check=True
        )
    return f"HEAD~{COMMITS}"


def prepare_kernels(clone: Path, percent: float, gate_options: Sequence[str]) -> None:
    """Build the clone's working tree and its HEAD, side by side."""
    sys.path.insert(0, str(ROOT / "harness"))
    from flopwise.gate.baseline import Baseline
    from flopwise.gate.git import resolve

    def run(*command: object) -> str:
        words = list(map(str, command))
        return subprocess.run(
            words, cwd=clone, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    clone.mkdir(parents=True, exist_ok=True)
    if not (clone / ".git").exists():
        run("git", "clone", "--quiet", ROOT, ".")
    source = run("git", "show", f"HEAD:{PLANTED_FILE}")
    source = with_slowdown(source, percent) if percent else source
    if (clone / PLANTED_FILE).read_text() != source:
        (clone / PLANTED_FILE).write_text(source)
    kernels = [path.stem for path in clone.glob("bench/*.cpp")]
    named = [kernel for kernel in kernels if kernel in " ".join(gate_options)]
    targets = [f"flopwise-bench-{kernel}" for kernel in named or kernels]
    cuda = "OFF" if "/cpu" in " ".join(gate_options) else "ON"
    run("cmake", "--preset", "default", "-DFLOPWISE_TESTS=OFF", f"-DFLOPWISE_CUDA={cuda}")
    baseline = Baseline(clone, resolve(clone, "HEAD"))
    with ThreadPoolExecutor() as pool, baseline.checked_out():
        own = pool.submit(run, "ninja", "-C", "build/default", *targets)
        baseline.build(targets, clone / "build/default")
        own.result()


def run_tries(clone: Path, folder: Path, gate_options: Sequence[str], count: int) -> Iterator[Try]:
    """With the harness in `clone`, and `folder` as the current one."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(clone / "harness"), str(clone / "plots")]),
        "FLOPWISE_BIN_DIR": str(clone / "build/default/bin"),
    }
    command = [sys.executable, "-P", "-m", "flopwise", "gate", "--json", *gate_options]
    for _ in range(count):
        started = time.monotonic()
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        if not done.stdout:
            raise SystemExit(done.stderr)
        yield json.loads(done.stdout) | {"seconds": time.monotonic() - started}


def cases_called(verdict: str, attempt: Try) -> set[str]:
    return {case["name"] for case in attempt["cases"] if case["verdict"] == verdict}


def summarize(tries: Sequence[Try], *, planted: bool) -> None:
    print(f"{len(tries)} tries:", dict(Counter(attempt["verdict"] for attempt in tries)))
    seconds = [attempt["seconds"] for attempt in tries]
    print(f"Seconds: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}")
    by_case = defaultdict(list)
    for attempt in tries:
        for case in attempt["cases"]:
            if case["ratio"]:
                by_case[case["name"]].append(case)
    if planted:
        slowed = set(filter(PLANTED_CASES.search, by_case))
        named = [cases_called("slower", attempt) for attempt in tries]
        print("Caught, naming a slowed case:", sum(bool(names & slowed) for names in named))
        print("Caught, naming all slowed cases and no other:", sum(n == slowed for n in named))
        print("Named a case that was not slowed:", sum(bool(names - slowed) for names in named))
    culprits = (case["first_slower"] for cases in by_case.values() for case in cases)
    if blamed := Counter(culprit["subject"] for culprit in culprits if culprit):
        print(f"Blamed, where Commit {SLOWER_COMMIT} is right:", dict(blamed))
    for name, cases in by_case.items():
        ratios, launches = [case["ratio"] for case in cases], [case["count"] for case in cases]
        print(
            f"{name}: ratio {statistics.median(ratios):.4f} ({min(ratios):.4f} to "
            f"{max(ratios):.4f}), launches {statistics.median(launches):g} (most {max(launches)}),",
            dict(Counter(case["verdict"] for case in cases)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a scratch folder, which later calls reuse")
    parser.add_argument("subject", choices=("project", "kernels"))
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--plant", type=float, default=0, metavar="PERCENT")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, gate_options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    folder = arguments.folder.resolve() / arguments.subject
    if arguments.subject == "kernels":
        prepare_kernels(folder, arguments.plant, gate_options)
        harness, own_options = folder, ["--against", "HEAD"]
    else:
        base = prepare_project(folder, arguments.plant)
        harness, own_options = ROOT, ["--against", base, "--config", "gate.toml"]
    gate_options = [*own_options, *gate_options]
    with Path(f"{folder}-{arguments.plant:g}.jsonl").open("a+") as log:
        log.seek(0)
        tries = list(map(json.loads, log))
        for attempt in run_tries(harness, folder, gate_options, arguments.tries - len(tries)):
            tries.append(attempt)
            print(json.dumps(attempt), file=log, flush=True)
            slower = sorted(cases_called("slower", attempt))
            print(
                len(tries), f"{attempt['seconds']:.1f} s", attempt["summary"], *slower, flush=True
            )
    if tries:
        summarize(tries, planted=bool(arguments.plant))


if __name__ == "__main__":
    main()
