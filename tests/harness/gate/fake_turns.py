"""A bench binary that only takes turns. CASES, which is put before this text, says how they go."""

import json
import os
import random
import sys
import time
from pathlib import Path

CASES: dict
FOLDER = Path(os.environ["FAKE_FOLDER"])
SIDE = "base" if "/gate/" in sys.argv[0].removeprefix(str(FOLDER)) else "new"


def full_name(workload):
    return f"toy/{workload}/fp32/cpu/ranks:1"


def answer(workload, iterations):
    case = CASES[workload]  # noqa: F821
    with (FOLDER / "log").open("a") as log:
        print(SIDE, "turn" if iterations else "set-up", workload, os.getpid(), file=log)
    row = {"name": full_name(workload), "time_unit": "ms", "check_limit": 1}
    row["iterations"] = iterations
    if case.get("large"):
        holder = FOLDER / "memory"
        if holder.exists() and holder.read_text() != str(os.getpid()):
            return {"event": "rows", "rows": [row | {"skipped": True, "skip_message": "no room"}]}
        holder.write_text(str(os.getpid()))
    if case.get("stumble") and not (FOLDER / "stumbled").exists():
        (FOLDER / "stumbled").touch()
        sys.exit("flopwise: tripped")
    if not iterations:
        return {"event": "ready", "iteration_seconds": 1e-3}
    if case.get("crash"):
        os.abort()
    # The machine's speed steps up and down by far more than any threshold.
    speed = 1 + int(time.time() * 4) % 2
    launches = (FOLDER / "log").read_text().count(f"{SIDE} set-up {workload}")
    own = case.get("seesaw", 1) ** (-1) ** launches
    row |= {"real_time": case.get("ms", 1) * own * speed, "check_error": case.get("error", 0)}
    if "waited" in case:  # Other programs take its core at random.
        row |= {"cpu_time": case.get("ms", 1), "waited": case["waited"]}
        row["real_time"] = row["cpu_time"] * random.uniform(1, 3)
    return {"event": "rows", "rows": [row]}


if "--describe" in sys.argv:
    print(json.dumps({"build": {"flags": SIDE}, "cpu": {"model": "Toy"}, "gpus": []}))
elif "--list" in sys.argv:
    listing = [
        {"name": full_name(name), "suite": "smoke", "definition_hash": case.get("hash", "1")}
        for name, case in CASES.items()  # noqa: F821
    ]
    print(json.dumps({"cases": listing}))
else:
    for line in sys.stdin:
        count, name = line.split()
        event = {"case": name, **answer(name.split("/")[1], int(count))}
        print("@flopwise", json.dumps(event), flush=True)
    (FOLDER / "memory").unlink(missing_ok=True)
