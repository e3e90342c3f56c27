"""Builds another commit under build/gate, as the working tree was built, and touches nothing else.

The folder is the same for every commit, and only files that differ are rewritten. A second
comparison then rebuilds little, and a compiler cache sees the same paths.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from flopwise.base.errors import InputError
from flopwise.checkout import build, process, system
from flopwise.checkout.tree import Tree
from flopwise.gate.git import export

_INHERITED = re.compile(
    r"^((?:CMAKE_(?:BUILD_TYPE|PREFIX_PATH|TOOLCHAIN_FILE|CUDA_ARCHITECTURES|CUDA_HOST_COMPILER"
    r"|EXE_LINKER_FLAGS|INTERPROCEDURAL_OPTIMIZATION|(?:CXX|CUDA)_(?:COMPILER(?:_LAUNCHER)?|FLAGS\w*))"
    r"|FLOPWISE_\w+|\w+_ROOT)):(?!INTERNAL|STATIC)\w+=(.*)$",
    re.MULTILINE,
)
_BINARY = re.compile(r"^flopwise_add_binary\(flopwise-bench-(\w+)", re.MULTILINE)


def kernels_in(source: Path) -> list[str]:
    """A bench binary comes from one file, or from a folder with a CMakeLists.txt of its own."""
    kernels = [path.stem for path in source.glob("bench/*.cpp")]
    for path in source.glob("bench/*/CMakeLists.txt"):
        kernels += _BINARY.findall(path.read_text(errors="replace"))
    return sorted(kernels)


class Baseline:
    def __init__(self, root: Path, commit: str) -> None:
        self._root, self._commit = root, commit
        self._home = root / "build/gate"
        self._source = self._home / "source"
        self._folder = self._source / "build/default"
        self._lock = -1

    @contextmanager
    def checked_out(self) -> Iterator[None]:
        """While the block runs, no other flopwise can rebuild either side."""
        with Tree(self._root).lock() as self._lock:
            export(self._root, self._commit, self._source, self._home)
            yield

    def kernels(self) -> list[str]:
        return kernels_in(self._source)

    def build(self, targets: Sequence[str], like: Path) -> Path:
        """Returns the folder of binaries. `like` is the build folder whose options it takes."""
        cache = like / "CMakeCache.txt"
        options = dict(
            _INHERITED.findall(os.fsdecode(cache.read_bytes()) if cache.exists() else "")
        )
        options |= {"FLOPWISE_TESTS": "OFF", "FLOPWISE_WERROR": "OFF"}
        # No build tool notices that -march=native has come to mean something else.
        wanted = json.dumps([options, build.Build(Tree(self._root)).host(), system.starpu()])
        stamp = self._folder / "gate.json"
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(self._folder, ignore_errors=True)
            command = ["cmake", "-S", str(self._source), "-B", str(self._folder), "-G", "Ninja"]
            command += [f"-D{name}={value}" for name, value in options.items()]
            if not process.run([*command, "--log-level=WARNING"], lock=self._lock):
                raise InputError(f"CMake cannot configure {self._commit[:12]}: see above")
            stamp.write_text(wanted)
        command = ["ninja", "-C", str(self._folder), f"-j{build.jobs()}", *targets]
        if targets and not process.run_ninja(command, self._lock):
            raise InputError(f"{self._commit[:12]} does not build: the message is above")
        return self._folder / "bin"
