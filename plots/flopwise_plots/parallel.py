"""Spreads drawing over the cores.

Forked workers start with matplotlib imported and the charts in memory. A process pool would have
to pickle the charts, and its workers flush streams whose locks another thread may have held.
"""

import contextlib
import os
import signal
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence

Task = Callable[[], None]
_MOST_WORKERS, _TICKET_BYTES = 8, 4


def _start(tasks: Iterable[Task]) -> int:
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


def _share(tasks: Sequence[Task], first: int, tickets: int) -> Iterator[Task]:
    """One task, and then the next that nobody has taken: all read `tickets` at one offset."""
    yield tasks[first]
    while ticket := os.read(tickets, _TICKET_BYTES):
        yield tasks[int.from_bytes(ticket)]


def run_all(tasks: Sequence[Task]) -> None:
    """Run tasks whose only effect is on files. The longest should come first.

    If a worker fails, all are run again here, so that the caller gets the error itself.
    """
    count = min(len(tasks), len(os.sched_getaffinity(0)), _MOST_WORKERS)
    if count > 1:
        with tempfile.TemporaryFile(buffering=0) as tickets:
            tickets.write(b"".join(n.to_bytes(_TICKET_BYTES) for n in range(count, len(tasks))))
            tickets.seek(0)
            if _ran_on_workers(tasks, count, tickets.fileno()):
                return
    for task in tasks:
        task()


def _ran_on_workers(tasks: Sequence[Task], count: int, tickets: int) -> bool:
    workers: list[int] = []
    try:
        try:
            workers.extend(_start(_share(tasks, first, tickets)) for first in range(1, count))
        except OSError:  # No more processes are allowed.
            return False
        for task in _share(tasks, 0, tickets):
            task()
        while workers:
            status = os.waitpid(workers[-1], 0)[1]
            workers.pop()
            if status:
                return False
        return True
    finally:
        for pid in workers:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
