"""The user's gas, as `run --gas` and the avalanche kernel's `eval` commands take it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.base.files import scratch_file
from flopwise.commands import options
from flopwise.launch import binaries
from flopwise.launch.binaries import Binary
from flopwise.launch.placement import optional_flags

GAS_HELP = "A gas's name, or a mixture such as ar:70,co2:30."

GasOption = Annotated[str, options.text("SPEC", GAS_HELP, "--gas")]
CrossSections = Annotated[
    Path | None,
    options.text("FILE", "An LXCat or BOLSIG+ file with the gas's species.", "--cross-sections"),
]
Penning = Annotated[
    float | None, options.text("R", "The probability of Penning transfer. Default: 0.", "--penning")
]


Pressure = Annotated[float | None, options.amount("P", "The gas's, in Torr. Default: 760.")]
Temperature = Annotated[float | None, options.amount("T", "The gas's, in K. Default: 293.15.")]

GEM_GAS = "ar:80,co2:20"
_PASSED_ON = ("penning", "pressure_torr", "temperature_k")


def is_described(given: Mapping[str, Any]) -> bool:
    """`given` holds a command's parameters, by name."""
    return any(given.get(name) is not None for name in ("gas", "cross_sections", *_PASSED_ON))


@contextmanager
def avalanche_binary(given: Mapping[str, Any]) -> Iterator[Binary]:
    """The avalanche binary, set to the user's gas for the length of the block."""
    gas, cross_sections = GEM_GAS if given["gas"] is None else given["gas"], given["cross_sections"]
    if not gas.strip():
        raise InputError("--gas is empty; give a name, or a mixture such as ar:70,co2:30")
    binary = binaries.find("avalanche")
    arguments = ["--gas", gas, *optional_flags(**{name: given.get(name) for name in _PASSED_ON})]
    if cross_sections is None:
        yield replace(binary, arguments=arguments)
        return

    from flopwise.inputs.gas import load_gas, write_gas

    with terminal.Activity(f"Reading {cross_sections}"):
        loaded = load_gas(cross_sections, gas)
    for note in loaded.notes:
        terminal.note(f"flopwise: {note}")
    with scratch_file("cross-sections", for_other_nodes=bool(given["launcher"])) as converted:
        write_gas(loaded, converted)
        arguments += ["--cross-sections", str(converted)]
        yield replace(binary, arguments=arguments, source=str(cross_sections))
