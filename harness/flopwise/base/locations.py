"""Where things are, in a checkout and in an installed package."""

import os
from pathlib import Path

from flopwise.base.programs import ask

PACKAGE = Path(__file__).resolve().parents[1]


def checkout() -> Path | None:
    """The root of the source tree that this code runs from, if it runs from one."""
    root = PACKAGE.parents[1]
    in_source_tree = PACKAGE.parent.name == "harness" and (root / "pyproject.toml").is_file()
    return root if in_source_tree else None


def bin_dir() -> Path:
    if chosen := os.environ.get("FLOPWISE_BIN_DIR"):
        return Path(chosen).absolute()
    root = checkout()
    if root is None or (PACKAGE / "bin").is_dir():
        return PACKAGE / "bin"
    return root / "build/default/bin"


def bundled_results() -> list[Path]:
    return sorted(((checkout() or PACKAGE) / "results").glob("*.json"))


def is_bundled(path: Path) -> bool:
    """The studies are, though no command reads them unasked."""
    results, path = ((checkout() or PACKAGE) / "results").resolve(), path.resolve()
    return path in map(Path.resolve, bundled_results()) or results / "studies" in path.parents


def published_table(name: str) -> Path:
    return (checkout() or PACKAGE) / "results/published" / f"{name}.csv"


def local_results_dir() -> Path:
    root = checkout()
    return root / "results/local" if root else Path("flopwise-results")


def commit() -> str:
    """The source's commit, with `-dirty` if it was modified. Empty where it is not known."""
    root = checkout()
    if root is None:
        stamp = PACKAGE / "COMMIT"
        return stamp.read_text().strip() if stamp.is_file() else ""
    # Without this, git would answer for an unrelated repository further up.
    if not (root / ".git").exists():
        return ""
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return ask(describe, cwd=root).stdout.strip()
