"""The user's gas, as `run --gas` and the avalanche kernel's `eval` commands take it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flopwise.errors import InputError

if TYPE_CHECKING:
    from flopwise.launch.binaries import Binary

GAS_HELP = "A gas's name, or a mixture such as ar:70,co2:30."

Gas = Annotated[str, typer.Option("--gas", metavar="SPEC", help=GAS_HELP)]
CrossSections = Annotated[
    Path | None,
    typer.Option(
        "--cross-sections", metavar="FILE", help="An LXCat or BOLSIG+ file with the gas's species."
    ),
]
Penning = Annotated[
    float | None,
    typer.Option("--penning", metavar="R", help="The probability of Penning transfer. Default: 0."),
]


@contextmanager
def avalanche_binary(
    gas: str,
    cross_sections: Path | None = None,
    penning: float | None = None,
    *,
    for_other_nodes: bool = False,
) -> Iterator["Binary"]:
    """The avalanche binary, set to the user's gas for the length of the block."""
    from flopwise.launch import binaries
    from flopwise.launch.placement import optional_flags

    if not gas.strip():
        raise InputError("--gas is empty; give a name, or a mixture such as ar:70,co2:30")
    binary = binaries.find("avalanche")
    arguments = ["--gas", gas, *optional_flags(penning=penning)]
    if cross_sections is None:
        yield replace(binary, arguments=arguments)
        return

    from flopwise import terminal
    from flopwise.inputs.gas import load_gas, write_gas

    with terminal.Activity(f"Reading {cross_sections}"):
        loaded = load_gas(cross_sections, gas)
    for note in loaded.notes:
        terminal.note(f"flopwise: {note}")
    # A cluster's nodes share the working folder, but not the temporary one.
    parent = Path.cwd() if for_other_nodes else None
    with tempfile.TemporaryDirectory(prefix=".flopwise-", dir=parent) as folder:
        converted = Path(folder) / "cross-sections"
        write_gas(loaded, converted)
        arguments += ["--cross-sections", str(converted)]
        yield replace(binary, arguments=arguments, source=str(cross_sections))
