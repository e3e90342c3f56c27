"""Copies of a repository's commits and working tree, made without touching the repository."""

import contextlib
import json
import os
import shutil
from pathlib import Path

from flopwise.base.errors import InputError
from flopwise.base.programs import ask, output_of

_SUBMODULE_MODE = "160000 "
_PLAIN_INDEX = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false")


def git(root: Path, *arguments: str, **variables: str) -> str:
    """Its output. Raises InputError if it fails."""
    done = ask(["git", *arguments], cwd=root, env=os.environ | variables)
    if done.returncode:
        raise InputError(f"git failed in {root}: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")


def root_of(folder: Path) -> Path:
    top = output_of(["git", "rev-parse", "--show-toplevel"], cwd=folder)
    if not top:
        raise InputError(f"--against needs a git repository, and {folder} is in none")
    return Path(top.removesuffix("\n"))


def resolve(root: Path, ref: str) -> str:
    if not (root / ".git").exists():
        raise InputError(f"--against needs a git repository, and {root} is none")
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"]
    done = ask(command, cwd=root)
    if done.returncode:
        raise InputError(
            done.stderr.strip()
            or f"git knows no commit {ref!r} in {root}. In a shallow clone, fetch it first: "
            "git fetch --unshallow"
        )
    return done.stdout.strip()


def export(root: Path, commit: str | None, copy: Path, state: Path) -> None:
    """Make `copy` hold the commit, or for None the working tree without what git ignores.

    Only the files that differ are rewritten, so that a build there stays mostly up to date. The
    index and any new objects are kept in `state`. Submodules that are checked out are copied too.
    """
    for folder in (copy, state / "objects"):
        folder.mkdir(parents=True, exist_ok=True)
    for lock in state.glob("*.lock"):
        lock.unlink()
    own_objects = root / git(root, "rev-parse", "--git-path", "objects")
    apart = {
        "GIT_OBJECT_DIRECTORY": str(state / "objects"),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(own_objects), ensure_ascii=False),
    }
    plain = [word for setting in _PLAIN_INDEX for word in ("-c", setting)]
    tree = commit
    if tree is None:
        staged = state / "staged"
        staged.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            # It knows the files that were added although they are ignored.
            shutil.copy2(root / git(root, "rev-parse", "--git-path", "index"), staged)
        git(root, *plain, "add", "--all", GIT_INDEX_FILE=str(staged), **apart)
        tree = git(root, *plain, "write-tree", GIT_INDEX_FILE=str(staged), **apart)
    reading = ("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
    git(root, *plain, f"--work-tree={copy}", *reading, GIT_INDEX_FILE=str(state / "index"), **apart)
    for entry in git(root, "ls-tree", "-r", "-z", tree, **apart).split("\0"):
        about, _, path = entry.partition("\t")
        if about.startswith(_SUBMODULE_MODE) and (root / path / ".git").exists():
            pinned = commit and about.split()[2]
            export(root / path, pinned, copy / path, state / "submodules" / path)
