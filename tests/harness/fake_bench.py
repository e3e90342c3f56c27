"""Speaks the protocol of docs/bench-binaries.md, and misbehaves on request.

The kernel comes from the name it is run by. FAKE_FAULTS is a JSON object that maps a part of a
case's name, or `launch`, to what goes wrong there. Each launch is logged under FAKE_FOLDER.
"""

import json
import os
import signal
import sys
import time

KERNEL = sys.argv[0].rpartition("-")[2]
FAULTS = json.loads(os.environ.get("FAKE_FAULTS", "{}"))
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
PEAK_BYTES_PER_SECOND = 8e9
WORKLOADS = {
    "ceiling": {"triad": "smoke", "fma": "quick"},
    "toy": {"first": "smoke", "second": "smoke", "third": "quick", "huge": "full"},
}.get(KERNEL, {"builtin": "smoke"})


def flag(name, default=None):
    for i, word in enumerate(sys.argv):
        if word == name:
            return sys.argv[i + 1]
        if word.startswith(name + "="):
            return word.partition("=")[2]
    return default


def log(name, entry):
    with open(f"{os.environ['FAKE_FOLDER']}/{name}", "a") as stream:  # noqa: PTH123
        stream.write(json.dumps(entry) + "\n")


def launches_so_far():
    with open(f"{os.environ['FAKE_FOLDER']}/launches") as stream:  # noqa: PTH123
        return sum(line.startswith(f'["{KERNEL}"') for line in stream)


def emit(event, **fields):
    if RANK == 0:
        print(f"@flopwise {json.dumps({'event': event, **fields})}\n", end="", flush=True)


def listing():
    own = flag("--label") or flag("--gas")
    cases = []
    for workload, suite in ({own: "smoke"} if own else WORKLOADS).items():
        for backend in ("cpu", "gpu"):
            name = f"{KERNEL}/{workload}/fp32/{backend}/ranks:{flag('--ranks')}"
            case = {
                "name": name,
                "suite": suite,
                "unit": "cells",
                "ceiling": "" if KERNEL == "ceiling" else "triad",
                "definition": f"{workload}, from /home/someone/input",
                "definition_hash": os.environ.get("FAKE_HASH", "0123"),
                "revision": 1,
            }
            if workload == os.environ.get("FAKE_APART"):
                case["process"] = "apart"
            if workload == "first":
                case["headline"] = True
            if workload == "third":
                case["baseline"] = f"{name}/exchange:none"
                cases.append({**case, "name": case["baseline"], "baseline": ""})
            cases.append(case)
    return cases


def description():
    gpu = {
        "index": 0,
        "name": os.environ.get("FAKE_GPU"),
        "uuid": "GPU-fake",
        "compute_capability": "9.0",
    }
    gpus = [gpu | {"index": n} for n in range(int(os.environ.get("FAKE_GPUS", "1")))]
    return {
        "build": {
            "compiler": "GNU 12",
            "flags": "-O3 -I/home/someone/include",
            "cuda_architectures": "75",
        },
        "cpu": {"model": os.environ.get("FAKE_CPU", "Toy(R) 8-Core Processor"), "cores": 8},
        "gpus": gpus if gpu["name"] else [],
        "gpu_unavailable": "" if gpu["name"] else "no driver",
        "mpi": "Open MPI v4.1.4, package: Open MPI someone@builder Distribution",
    }


def rows(name):
    row = {"name": f"{name}/manual_time", "run_name": f"{name}/manual_time"}
    row |= {"run_type": "iteration", "real_time": 0, "cpu_time": 0, "time_unit": "ms"}
    if "/gpu/" in name and not os.environ.get("FAKE_GPU"):
        return [{**row, "skipped": True, "skip_message": "no driver"}]
    slow = float(os.environ.get("FAKE_SLOW", "0")) if KERNEL == "toy" else 0
    if slow > float(flag("--longest-iteration", "inf")):
        return [{**row, "skipped": True, "skip_message": "slow", "expected_seconds": slow}]
    milliseconds = 1 if KERNEL == "ceiling" else 3 if "exchange:none" in name else 4
    # The first so many launches of a ceiling are disturbed.
    disturbed = int(os.environ.get("FAKE_DISTURBED", "0"))
    if KERNEL == "ceiling" and disturbed and launches_so_far() <= disturbed:
        milliseconds = 12
    if f"{os.environ.get('SLURMD_NODENAME')} {flag('--device')}" == os.environ.get("FAKE_LAME"):
        milliseconds *= 1.2
    row |= {
        "iterations": 10,
        "real_time": milliseconds,
        "cpu_time": milliseconds,
        "items_per_second": 1e9 / milliseconds,
        "bytes_per_second": PEAK_BYTES_PER_SECOND / milliseconds,
        "check_error": 0,
        "check_limit": 1e-6,
        "threads": int(os.environ.get("FAKE_THREADS", "1")),
        "gpus": int("/gpu/" in name),
    }
    aggregate = {
        **row,
        "run_type": "aggregate",
        "aggregate_name": "cv",
        "check_error": float("nan"),
    }
    return [row] * int(flag("--benchmark_repetitions")) + [{**aggregate, "name": f"{name}_cv"}]


def misbehave(place):
    """Returns the fault, if it is one that the caller has to commit."""
    fault = next((fault for part, fault in FAULTS.items() if part in place), None)
    if fault == "crash":
        print('@flopwise {"event": "rows", "ca', end="", flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault in ("hang", "stubborn"):
        if fault == "stubborn":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            if os.fork() == 0:
                os.setsid()
        log("hanging", os.getpid())
        time.sleep(60)
    if fault in ("refuse", "die"):
        print(f"flopwise: cannot open /home/someone/x on {os.uname().nodename}", file=sys.stderr)
        sys.exit(2 if fault == "refuse" else 1)
    return fault


def stream():
    names = [sys.argv[i + 1] for i, word in enumerate(sys.argv) if word == "--case"]
    for name in names:
        emit("start", case=name)
        fault = misbehave(name)
        emit("timing", case=name, gpu_uuids=["GPU-fake"] if "/gpu/" in name else [])
        found = rows(name)
        if fault == "unchecked":
            found = [{**row, "check_error": float("nan")} for row in found]
        if fault == "always garbled" or (fault == "garbled" and len(names) > 1):
            print('@flopwise {"event": "rows", "caanother rank\'s line\nse": "", "rows": []}')
            continue
        emit("rows", case=name, rows=found)


# Real ranks meet a barrier after their banners. These have none, so another rank's would race.
if RANK == 0:
    print("a library's banner")
if "--list" in sys.argv:
    print(json.dumps({"kernel": KERNEL, "cases": listing()}, indent=1))
elif "--describe" in sys.argv:
    print(json.dumps(description()))
else:
    if RANK == 0:
        log("launches", [KERNEL, *sys.argv[1:]])
        log("broken", os.environ.get("FLOPWISE_BROKEN_TRANSPORTS"))
    misbehave(f"launch {KERNEL}")
    if sys.argv[1] == "eval":
        emit("progress", fraction=0.5)
        emit("result", result={"energy_ev": 0.25, "energy_ev_error": 0.001, "rate": float("inf")})
    else:
        stream()
