"""Run by a candidate interpreter: exits 0 if it has the requirements and they import.

Usage: python -m flopwise.checkout.probe STATE_FOLDER REQUIREMENT...
"""

import contextlib
import hashlib
import importlib
import importlib.metadata
import re
import sys
from pathlib import Path

_MODULES = {"fonttools": "fontTools", "nvidia-ml-py": "pynvml", "pyyaml": "yaml"}


def parse(requirement: str) -> tuple[str, str, str]:
    """Name, operator and version. pyproject.toml keeps to these two forms, so pip is not needed."""
    match = re.fullmatch(r"([\w.-]+)(>=|==)([\d.]+)", requirement)
    if match is None:
        raise ValueError(f"write {requirement!r} as NAME>=VERSION or NAME==VERSION")
    return match[1], match[2], match[3]


def satisfies(version: str, operator: str, bound: str) -> bool:
    if operator == "==":
        return version == bound
    have, want = ([int(part) for part in re.findall(r"\d+", text)] for text in (version, bound))
    return have >= want


def main(state: Path, requirements: list[str]) -> int:
    versions = {}
    for name, operator, bound in map(parse, requirements):
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            return 1
        if not satisfies(versions[name], operator, bound):
            return 1

    # Importing takes seconds, so it is tried once for each interpreter and set of versions.
    key = hashlib.sha256(repr((sys.executable, sys.version, versions)).encode()).hexdigest()
    proof = state / "imports-work" / key[:16]
    if not proof.exists():
        for name in versions:
            importlib.import_module(_MODULES.get(name, name.replace("-", "_")))
        with contextlib.suppress(OSError):
            proof.parent.mkdir(parents=True, exist_ok=True)
            proof.touch()
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
