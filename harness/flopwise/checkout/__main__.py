"""Prepares what the command needs, and then becomes that command."""

import contextlib
import os
import re
import signal
import sys
from pathlib import Path

from flopwise.base.errors import InputError
from flopwise.base.streams import make_tolerant
from flopwise.checkout import checks, interpreter, system
from flopwise.checkout.build import Build
from flopwise.checkout.process import say
from flopwise.checkout.tree import Tree


def needs_binaries(arguments: list[str]) -> bool:
    """Only commands known to launch a binary wait for a build: a typing error should not."""
    if not arguments or {"--help", "-h"}.intersection(arguments):
        return False
    if arguments[0] == "gate":
        return _gates_own_kernels(arguments)
    if arguments[0] == "fleet":
        return "--run" in arguments
    if arguments[0] == "scale":  # With result files it only draws them.
        return len(arguments) == 1 or arguments[1].startswith("-")
    return arguments[0] in {"run", "eval", "doctor"}


def _gates_own_kernels(arguments: list[str]) -> bool:
    words = [part for word in arguments for part in word.split("=", 1)]
    if "--against" not in words or {"--build", "--bench"}.intersection(words):
        return False
    settings = b""
    with contextlib.suppress(ValueError, IndexError, OSError):
        config = Path(words[words.index("--config") + 1])
        settings = config.read_bytes() if config.is_file() else b""
    # No package is installed yet. Without its NULs, UTF-16 serves as well as any other encoding.
    return not re.search(rb"(?m)^[^\w#]*bench\W*=", settings.replace(b"\0", b""))


def launch(tree: Tree, arguments: list[str]) -> int:
    if tree.is_checkout and arguments[:1] == ["test"]:
        return checks.main(tree, arguments[1:])
    if arguments[:1] == ["gate"]:
        from flopwise.results.verdict_files import withdraw_verdicts

        withdraw_verdicts(arguments)

    builds = tree.is_checkout and needs_binaries(arguments) and not os.getenv("FLOPWISE_BIN_DIR")
    build = Build(tree)
    python = interpreter.find(tree)
    needs = (*(system.BUILD if builds else ()), *(() if python else system.VENV))
    unseen = system.provide(tree, needs, libraries_known=build.is_configured())
    python = python or interpreter.install(tree)
    if builds:
        build.configure(unseen=unseen)
        build.compile("flopwise-binaries")
        os.environ["FLOPWISE_BIN_DIR"] = str(build.binaries)
    return os.execv(python, [python, "-P", "-m", "flopwise", *arguments])


def main() -> int:
    make_tolerant()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        # An ignored signal (nohup) has to stay ignored, here and in the command.
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    try:
        return launch(Tree(Path(__file__).resolve().parents[3]), sys.argv[1:])
    except (InputError, OSError) as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        say("interrupted. The same command carries on from here.")
        return 130


if __name__ == "__main__":
    sys.exit(main())
