"""Count how often `gate --against` cries wolf on this machine, and how often it catches a slowdown.

    python tools/measure_gate.py /tmp/study --tries 100 -- --filter REGEX
    python tools/measure_gate.py /tmp/study --tries 20 --plant 10 -- --filter REGEX

It clones HEAD into the folder, builds it twice, and runs the real command. What follows `--` goes
to the gate, and the filter has to name its kernels. `--plant` makes the FP32 halo kernel that many
percent slower, and leaves FP64 alone. Each try's JSON is kept in the folder, and a second call
goes on from there.
"""

import argparse
import json
import os
import re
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
PLANTED_FILE = "kernels/halo/stepper.hpp"
PLANTED_CASES = re.compile(r"halo/\w+/fp32/")
ADVANCE = "  void advance(std::int64_t steps) override {\n"
# Busy for a share of the time that the steps took, so that the true slowdown is known exactly.
SLOW_ADVANCE = """\
  void advance(std::int64_t steps) override {
    const Stopwatch stopwatch;
    advance_at_full_speed(steps);
    const double until = stopwatch.seconds() * (sizeof(Real) == 4 ? FACTOR : 1);
    while (stopwatch.seconds() < until) {}
  }
  void advance_at_full_speed(std::int64_t steps) {
"""

Try = dict[str, Any]


def with_slowdown(source: str, percent: float) -> str:
    if source.count(ADVANCE) != 1:
        raise SystemExit(f"{PLANTED_FILE} no longer has the function to slow down")
    slow = SLOW_ADVANCE.replace("FACTOR", repr(1 + percent / 100))
    return '#include "core/stopwatch.hpp"\n' + source.replace(ADVANCE, slow)


def prepare(clone: Path, percent: float, gate_options: Sequence[str]) -> None:
    """Build the clone's working tree and its HEAD, side by side."""
    sys.path.insert(0, str(ROOT / "harness"))
    from flopwise.gate.baseline import Baseline, resolve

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
    run("cmake", "--preset", "default", "-DFLOPWISE_TESTS=OFF")
    baseline = Baseline(clone, resolve(clone, "HEAD"))
    with ThreadPoolExecutor() as pool, baseline.checked_out():
        own = pool.submit(run, "ninja", "-C", "build/default", *targets)
        baseline.build(targets, clone / "build/default")
        own.result()


def run_tries(clone: Path, gate_options: Sequence[str], count: int) -> Iterator[Try]:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(clone / "harness"), str(clone / "plots")]),
        "FLOPWISE_BIN_DIR": str(clone / "build/default/bin"),
    }
    command = [sys.executable, "-P", "-m", "flopwise", "gate", "--against", "HEAD", "--json"]
    for _ in range(count):
        started = time.monotonic()
        done = subprocess.run(
            [*command, *gate_options], env=environment, capture_output=True, text=True, check=False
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
        slowed = set(filter(PLANTED_CASES.match, by_case))
        named = [cases_called("slower", attempt) for attempt in tries]
        print("Caught, naming a slowed case:", sum(bool(names & slowed) for names in named))
        print("Caught, naming all slowed cases and no other:", sum(n == slowed for n in named))
        print("Named a case that was not slowed:", sum(bool(names - slowed) for names in named))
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
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--plant", type=float, default=0, metavar="PERCENT")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments, gate_options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    clone = arguments.folder.resolve() / "flopwise-clone"
    prepare(clone, arguments.plant, gate_options)
    with (arguments.folder / f"tries-{arguments.plant:g}.jsonl").open("a+") as log:
        log.seek(0)
        tries = list(map(json.loads, log))
        for attempt in run_tries(clone, gate_options, arguments.tries - len(tries)):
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
