"""Reads many result files, on all cores."""

import gc
import json
import multiprocessing
import os
import re
import signal
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

from flopwise import locations, terminal
from flopwise.errors import InputError
from flopwise.results.digests import Digest, digest
from flopwise.results.file import MAX_BYTES, ResultFile, checked_result, read_result

_FILES_PER_WORKER, _MOST_WORKERS = 4, 8
_UNUSED_STATISTIC = re.compile(rb'{"name": "[^"]*/manual_time_(?:mean|stddev|cv)", .*},$')


def named_files(paths: Sequence[Path]) -> list[Path]:
    """Each once. A folder stands for the result files in it."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = _in_folder(path) if path.is_dir() else [_or_bundled(path)]
        if not found:
            raise InputError(f"there are no result files in {path}")
        files.update({file.resolve(): file for file in found})
    return list(files.values())


def _or_bundled(path: Path) -> Path:
    """`results/NAME.json` names a bundled file from any folder, unless there is such a file."""
    for bundled in locations.bundled_results():
        if path == Path("results", bundled.name) and not os.path.lexists(path):
            terminal.note(f"There is no {path} here, so the bundled file of that name is used.")
            return bundled
    return path


def _in_folder(folder: Path) -> list[Path]:
    """Without hidden files, such as the `._NAME.json` that macOS puts in archives."""
    named = (path for path in folder.iterdir() if path.suffix.lower() == ".json")
    return sorted(path for path in named if not path.name.startswith("."))


def read_marked(path: Path) -> ResultFile:
    return _marked(read_result(path))


def _marked(result: ResultFile) -> ResultFile:
    result.bundled = result.path.resolve() in map(Path.resolve, locations.bundled_results())
    return result


def _read(path: Path) -> Digest:
    return digest(_marked(_skimmed(path) or read_result(path)))


def _skimmed(path: Path) -> ResultFile | None:
    """A sound file, in half the time. None leaves it to the full reader, which names any fault.

    `run` writes a row to a line, so the statistics that no table uses can be dropped unparsed.
    """
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:  # A pipe can be read only once.
            return None
        lines = path.read_bytes().split(b"\n")
        text = b"\n".join(line for line in lines if not _UNUSED_STATISTIC.match(line))
        return checked_result(path, json.loads(text, parse_constant=lambda _: None))
    except (OSError, ValueError, RecursionError, InputError):
        return None


def _prepare_worker() -> None:
    """Signals are for the parent to report. It then ends its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def read_digests(paths: Sequence[Path]) -> list[Digest]:
    """Of the files that the user named. The first that cannot be read is an error."""
    files = named_files(paths)
    workers = min(len(files) // _FILES_PER_WORKER, len(os.sched_getaffinity(0)), _MOST_WORKERS)
    # Nothing here makes a cycle, and the collector would walk the growing heap again and again.
    gc.disable()
    try:
        found = _in_parallel(files, workers) if workers > 1 else []
        if left := files[len(found) :]:
            with terminal.Activity(lambda: f"Read {len(found)} of {len(files)} files"):
                found.extend(map(_read, left))
        return found
    finally:
        gc.freeze()
        gc.enable()


def _in_parallel(files: Sequence[Path], workers: int) -> list[Digest]:
    """The first so many: fewer than all where processes cannot be had, or one is killed."""
    found: list[Digest] = []
    try:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _prepare_worker)
    except (OSError, NotImplementedError):
        return found
    try:
        pending = pool.map(_read, files)  # This forks, so it comes before the activity's thread.
        with terminal.Activity(lambda: f"Read {len(found)} of {len(files)} files"):
            found.extend(pending)
    except (OSError, BrokenExecutor):
        pass
    finally:
        pool.shutdown(cancel_futures=True)
    return found
