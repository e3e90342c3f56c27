"""The cores that this process may use. Run as a script, each rank of a job reports its own.

It starts on every rank, so it imports nothing but the standard library.
"""

import contextlib
import json
import os
from pathlib import Path

_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def allowed_cores() -> list[int]:
    """Each by its first hardware thread."""
    cores = set()
    for thread in os.sched_getaffinity(0):
        siblings = _read(Path(f"/sys/devices/system/cpu/cpu{thread}/topology/thread_siblings_list"))
        cores.add(int(siblings.replace("-", ",").split(",")[0] or thread))
    return sorted(cores)


def quota_cores() -> int | None:
    """The whole cores that a container's limit on CPU time pays for."""
    own = Path(_read(Path("/proc/self/cgroup")).rpartition("0::/")[2].partition("\n")[0])
    limits = [_read(_CONTROL_GROUPS / group / "cpu.max").split() for group in (own, *own.parents)]
    limits.append([_read(_CONTROL_GROUPS / f"cpu/cpu.cfs_{x}_us") for x in ("quota", "period")])
    limited = (limit for limit in limits if len(limit) == 2 and all(map(str.isdecimal, limit)))
    return min((max(int(quota) // int(period), 1) for quota, period in limited), default=None)


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text().strip()
    return ""


if __name__ == "__main__":
    facts = {"node": os.uname().nodename, "cores": allowed_cores(), "quota": quota_cores()}
    print("@flopwise " + json.dumps({"event": "cores", **facts}) + "\n", end="")
