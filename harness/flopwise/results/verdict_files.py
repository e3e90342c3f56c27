"""The files of --markdown and --junit, which hold this check's verdict or say that there is none.

Set-up uses this before any package is installed, so it needs the standard library alone.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from flopwise.base.errors import InputError

MARKDOWN_HEADING = "### Performance gate."
FLEET_HEADING = "### Fleet check."
_HEADINGS = {"gate": MARKDOWN_HEADING, "fleet": FLEET_HEADING}
JUNIT_SUITE = "flopwise gate"
_UNFINISHED = "No verdict: it did not finish. Its log has the cause."
_WITHOUT_VERDICT = {
    "--markdown": f"{MARKDOWN_HEADING} {_UNFINISHED}\n",
    "--junit": f"""<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{JUNIT_SUITE}" tests="1" failures="0" errors="1" skipped="0">
    <testcase classname="flopwise.gate" name="comparison">
      <error message="{_UNFINISHED}" type="unfinished" />
    </testcase>
  </testsuite>
</testsuites>
""",
}


def withdraw_verdicts(arguments: Sequence[str]) -> None:
    """Of an earlier gate, from a raw command line: the build or the options may yet fail."""
    if list(arguments[:1]) != ["gate"] or {"--help", "-h"}.intersection(arguments):
        return
    for word, following in zip(arguments, [*arguments[1:], ""], strict=True):
        option, _, value = word.partition("=")
        # `prepare` reports a file that cannot be written.
        with contextlib.suppress(OSError):
            if option in _WITHOUT_VERDICT and _is_from("gate", path := Path(value or following)):
                write(path, _WITHOUT_VERDICT[option])


def prepare(
    command: str, markdown: Path | None, junit: Path | None, inputs: Iterable[Path | None]
) -> None:
    """Before any time is spent, and before a slip on the command line costs a file."""
    taken = {os.path.realpath(path) for path in inputs if path}
    texts = f"{_HEADINGS[command]} {_UNFINISHED}\n", _WITHOUT_VERDICT["--junit"]
    named = zip(texts, (markdown, junit), strict=True)
    outputs = [(path, text) for text, path in named if path]
    for path, _ in outputs:
        place = Path(os.path.realpath(path))
        if str(place) in taken or place.suffix.lower() in (".json", ".bak"):
            raise InputError(
                f"{path} is the name of an input, a result file or the other output: choose another"
            )
        taken.add(str(place))
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if _is_file(path) and path.stat().st_size and not _is_from(command, path):
            raise InputError(
                f"{path} was not written by `{command}`, so it is kept: choose another name"
            )
    for path, text in outputs:
        if _is_file(path) or not path.exists():
            write(path, text)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w" if _is_file(path) else "a", encoding="utf-8") as file:
        file.write(text)


def _is_file(path: Path) -> bool:
    """Not a stream, which cannot take text back. /dev/stdout is one, wherever it leads."""
    return path.is_file() and str(path.absolute().parent) not in ("/dev", "/dev/fd")


def _is_from(command: str, path: Path) -> bool:
    if not _is_file(path):
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        head = file.read(256)
    is_junit = head.startswith("<?xml") and f'<testsuite name="{JUNIT_SUITE}"' in head
    return (is_junit and command == "gate") or head.startswith(_HEADINGS[command])
