"""Where set-up keeps its files, and the lock that guards them."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from flopwise.checkout.process import say


@dataclass(frozen=True)
class Tree:
    """A checkout, or the copy of its Python side that `cmake --install` makes."""

    root: Path

    @property
    def is_checkout(self) -> bool:
        return (self.root / "CMakeLists.txt").exists()

    @property
    def state(self) -> Path:
        """An installed copy may be read-only and shared, so its state goes to the user's cache."""
        if self.is_checkout:
            return self.root / "build"
        return Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "flopwise"

    @property
    def venv(self) -> Path:
        return self.root / ".venv" if self.is_checkout else self.state / "venv"

    @contextlib.contextmanager
    def lock(self) -> Iterator[int]:
        """Keep other launchers out. A child that inherits the yielded descriptor does so too."""
        self.state.mkdir(parents=True, exist_ok=True)
        with (self.state / "setup.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("waiting for another flopwise that is setting up this folder")
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                pass  # Some cluster file systems have no locks.
            yield file.fileno()
