"""The user's molecular system, as `run --pme` and `eval pme` take it."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flopwise.base import terminal
from flopwise.base.files import scratch_file
from flopwise.commands import options
from flopwise.launch import binaries
from flopwise.launch.binaries import Binary

_MAX_LABEL_LENGTH = 60


class Exclusion(StrEnum):
    RESIDUE = "residue"


Coords = Annotated[
    Path | None, options.text("FILE", "Coordinates and box for an Amber topology.", "--coords")
]
Exclude = Annotated[
    Exclusion | None,
    typer.Option("--exclude", help="Leave out the pairs within each residue of a PQR file."),
]
Tolerance = Annotated[
    float | None,
    options.amount(
        "T", "The relative error wanted. It decides the cutoff, order and grid.", "--tolerance"
    ),
]


def workload_label(path: Path) -> str:
    return label_of(Path(path.name.removesuffix(".gz")).stem)


def label_of(name: str) -> str:
    """Reduced to what is safe in a case name, a regular expression and a URL."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", "-", plain)[:_MAX_LABEL_LENGTH].strip("-") or "system"


@contextmanager
def pme_binary(
    path: Path, coords: Path | None, exclude: Exclusion | None, *, for_other_nodes: bool
) -> Iterator[Binary]:
    """The PME binary, set to the user's system for the length of the block."""
    from flopwise.inputs.load import load_system
    from flopwise.inputs.system import write_system

    binary = binaries.find("pme")
    with terminal.Activity(f"Reading {path}"):
        system = load_system(path, coords, exclude is Exclusion.RESIDUE)
    with scratch_file("system", for_other_nodes=for_other_nodes) as converted:
        write_system(system, converted)
        del system
        yield replace(binary, arguments=["--system", str(converted)], source=str(path))
