"""The user's gas, as `run --gas` and the avalanche kernel's `eval` commands take it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flopwise.launch.binaries import Binary

GAS_HELP = "A gas's name, or a mixture such as ar:70,co2:30."


@contextmanager
def avalanche_binary(gas: str) -> Iterator["Binary"]:
    """The avalanche binary, set to the user's gas for the length of the block."""
    from flopwise.launch import binaries

    yield replace(binaries.find("avalanche"), arguments=["--gas", gas])
