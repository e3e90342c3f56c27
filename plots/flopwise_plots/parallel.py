"""Spreads drawing over the cores.

Forked workers start with matplotlib imported and the charts in memory. A process pool would have
to pickle the charts, and its workers flush streams whose locks another thread may have held.
"""

import contextlib
import os
import signal
import warnings
from collections.abc import Callable, Sequence

Task = Callable[[], None]
_MOST_WORKERS = 8


def _start(tasks: Sequence[Task]) -> int:
    with warnings.catch_warnings():
        # Python warns of forking beside other threads. The worker takes none of their locks.
        warnings.simplefilter("ignore", DeprecationWarning)
        pid = os.fork()
    if pid == 0:
        try:
            for task in tasks:
                task()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


def run_all(tasks: Sequence[Task]) -> None:
    """Run tasks whose only effect is on files. Those of a worker that fails are run again here,
    so that the caller gets the error itself."""
    count = max(1, min(len(tasks), len(os.sched_getaffinity(0)), _MOST_WORKERS))
    own = list(tasks[::count])
    workers: dict[int, Sequence[Task]] = {}
    try:
        for share in (tasks[first::count] for first in range(1, count)):
            try:
                workers[_start(share)] = share
            except OSError:  # No more processes are allowed.
                own += share
        for task in own:
            task()
        for pid in list(workers):
            status = os.waitpid(pid, 0)[1]
            share = workers.pop(pid)
            for task in share if status else ():
                task()
    finally:
        for pid in workers:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
