"""A small checkout on a pretend machine, whose PATH holds only stand-ins that keep a log."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]

PYPROJECT = """
[project]
dependencies = [{dependencies}]
optional-dependencies = {{ test = ["pytest>=1"], lint = ["absent-linter==1.0"] }}
"""

# What each package brings: a program, or a header where the name has a dot.
PACKAGES = {
    "g++": "c++",
    "cmake": "cmake",
    "ninja-build": "ninja",
    "pkg-config": "pkg-config",
    "openmpi-bin": "mpirun",
    "libopenmpi-dev": "mpi.h",
    "libfftw3-dev": "fftw3.h",
    "libfmt-dev": "fmt/format.h",
    "nlohmann-json3-dev": "nlohmann/json.hpp",
    "libcli11-dev": "CLI/CLI.hpp",
    "libhwloc-dev": "hwloc.h",
    "libbenchmark-dev": "benchmark/benchmark.h",
    "libgtest-dev": "gtest/gtest.h",
    "libgmock-dev": "gmock/gmock.h",
    "clang-format": "clang-format",
    "clang-tidy": "clang-tidy",
    "libomp-dev": "omp.h",
    "libstarpu-dev": "starpu.h",
}

CLANG = '[ "$1" != --version ] || { echo "version ${CLANG:-14}.0.6"; exit; }'
SCRIPTS = {
    "c++": 'while read -r line; do case $line in \\"*) name=${line#?}; '
    '[ ! -e "$MACHINE/include/${name%?}" ] || echo "$line";; esac; done',
    "pkg-config": '[ -e "$MACHINE/include/starpu.h" ] && echo 1.3.10',
    "id": 'echo "${USER_ID:-0}"',
    "sudo": '[ "$1" != -n ] || { [ -z "$NEEDS_PASSWORD" ] || exit 1; shift; }; exec "$@"',
    "apt-get": 'echo "apt speaks"; case " $* " in *" install "*) for name; do '
    '[ ! -d "$MACHINE/packages/$name" ] || cp -PR "$MACHINE/packages/$name/." "$MACHINE"; '
    "done;; esac",
    "cmake": 'echo "cmake speaks"; mkdir -p "$4"; : >"$4/CMakeCache.txt"; '
    '[ -e "$MACHINE/include/fftw3.h" ] || [ -n "$CMAKE_FINDS_ALL" ] || exit 1; '
    'for word; do case $word in -D*) word=${word#-D}; echo "${word%%=*}:STRING=${word#*=}";; esac; '
    'done >"$4/CMakeCache.txt"; : >"$4/build.ninja"; '
    """printf '[{"directory": "%s", "file": "kernels/a.cpp"}]' "$PWD" """
    '>"$4/compile_commands.json"',
    "ninja": 'mkdir "$2/busy" || exit 9; sleep "${NINJA_SECONDS:-0}"; rmdir "$2/busy"; '
    'if [ -e "$2/built" ]; then echo "ninja: no work to do."; '
    'else echo "[1/1] Linking"; : >"$2/built"; fi',
    "clang-format": CLANG,
    "clang-tidy": CLANG,
}


class Machine:
    def __init__(self, folder):
        self.folder = folder / "machine"
        self.root = folder / "my checkout"
        self.env = {"PATH": str(self.folder / "bin"), "MACHINE": str(self.folder)}
        self.env["HOME"] = str(folder)
        for package, name in PACKAGES.items():
            self._create(self.folder / "packages" / package, name)
            self._create(self.folder, name)
        for name in ("id", "sudo", "apt-get", "dpkg", "ctest"):
            self._create(self.folder, name)
        for name in ("dirname", "readlink", "env", "cp", "mkdir", "nice", "rmdir", "sleep"):
            (self.folder / "bin" / name).symlink_to(shutil.which(name))
        self.script(self.folder / "bin/python3", f'exec "{sys.executable}" "$@"')
        self.script(self.folder / "packages/python3/bin/python3", f'exec "{sys.executable}" "$@"')

        package = self.root / "harness/flopwise"
        for part in ("base", "checkout"):
            shutil.copytree(ROOT / "harness/flopwise" / part, package / part)
        shutil.copy(ROOT / "flopwise", self.root)
        (package / "__init__.py").touch()
        (package / "__main__.py").write_text(
            "import json, os, sys\n"
            "print(json.dumps({'arguments': sys.argv[1:], 'cwd': os.getcwd(), "
            "'python': sys.executable, 'binaries': os.getenv('FLOPWISE_BIN_DIR')}))\n"
        )
        (self.root / "CMakeLists.txt").touch()
        (self.root / "kernels").mkdir()
        for name in ("a.cpp", "b.cu"):
            (self.root / "kernels" / name).touch()
        self.require()

    def require(self, *dependencies):
        listed = ", ".join(f'"{line}"' for line in dependencies)
        (self.root / "pyproject.toml").write_text(PYPROJECT.format(dependencies=listed))

    @staticmethod
    def script(path, body):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def _create(self, prefix, name):
        if "." in name:
            (prefix / "include" / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / "include" / name).touch()
            return
        self.script(
            prefix / "bin" / name,
            f'echo "{name} $*" >>"$MACHINE/log"\n'
            f'[ "$1" = --version ] || case " $FAIL " in *" {name} "*) exit 1;; esac\n'
            f'case "{name} $*" in $INTERRUPT) sleep 0.2; kill $PPID; exec sleep 9;; esac\n'
            + SCRIPTS.get(name, ""),
        )

    def remove(self, *names):
        for name in (PACKAGES.get(name, name) for name in names):
            (self.folder / ("include" if "." in name else "bin") / name).unlink()

    def calls(self, program):
        log = self.folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line for line in lines if line.startswith(f"{program} ")]

    def start(self, *arguments, launcher=None, stdin=subprocess.DEVNULL, stderr=None, **env):
        return subprocess.Popen(
            [launcher or self.root / "flopwise", *arguments],
            env=self.env | env,
            cwd=self.folder,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr or subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            output = process.communicate(timeout=300)
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    def run_on_terminal(self, *arguments, typed):
        """Standard input and error are a terminal, at which the user has typed `typed`."""
        user, terminal = os.openpty()
        os.write(user, typed.encode())
        done = self.run(*arguments, stdin=terminal, stderr=terminal)
        os.close(terminal)
        done.stderr = ""
        with os.fdopen(user, "rb", buffering=0) as screen:
            try:
                while chunk := screen.read(4096):
                    done.stderr += chunk.decode()
            except OSError:
                pass  # A terminal signals its end with an error.
        return done


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())
