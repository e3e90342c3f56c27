"""Gives a program a new place in memory before a launch."""

import contextlib
import os
from pathlib import Path

_BLOCK_BYTES = 1 << 20


def reload_from_disk(program: Path) -> None:
    """All launches of a file share its cached pages. If those lie badly for the CPU's caches, one
    side is slower in every launch alike, which no number of them would show to be chance."""
    with contextlib.suppress(OSError), program.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while file.read(_BLOCK_BYTES):
            pass
