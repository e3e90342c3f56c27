"""The user's molecular system, as `run --pme` and `eval pme` take it."""

import re
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flopwise.commands.options import positive

if TYPE_CHECKING:
    from flopwise.launch.binaries import Binary

_MAX_LABEL_LENGTH = 60


class Exclusion(StrEnum):
    RESIDUE = "residue"


Coords = Annotated[
    Path | None,
    typer.Option("--coords", metavar="FILE", help="Coordinates and box for an Amber topology."),
]
Exclude = Annotated[
    Exclusion | None,
    typer.Option("--exclude", help="Leave out the pairs within each residue of a PQR file."),
]
Tolerance = Annotated[
    float | None,
    typer.Option(
        "--tolerance",
        metavar="T",
        callback=positive,
        help="The relative error wanted. It decides the cutoff, order and grid.",
    ),
]


def workload_label(path: Path) -> str:
    """The file's stem, reduced to what is safe in a case name, a regular expression and a URL."""
    stem = Path(path.name.removesuffix(".gz")).stem
    plain = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[:_MAX_LABEL_LENGTH].strip("-") or "system"


@contextmanager
def pme_binary(
    path: Path, coords: Path | None, exclude: Exclusion | None, *, for_other_nodes: bool
) -> Iterator["Binary"]:
    """The PME binary, set to the user's system for the length of the block."""
    from flopwise import inputs, terminal
    from flopwise.launch import binaries

    binary = binaries.find("pme")
    with terminal.Activity(f"Reading {path}"):
        system = inputs.load_system(path, coords, exclude is Exclusion.RESIDUE)
    # A cluster's nodes share the working folder, but not the temporary one.
    parent = Path.cwd() if for_other_nodes else None
    with tempfile.TemporaryDirectory(prefix=".flopwise-", dir=parent) as folder:
        converted = Path(folder) / "system"
        inputs.write_system(system, converted)
        del system
        yield replace(binary, arguments=["--system", str(converted)], source=str(path))
