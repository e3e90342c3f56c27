"""The one place that reads users' input files.

The molecular readers are imported on first use, so that `flopwise.inputs.text` needs no numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flopwise.inputs.load import load_system
    from flopwise.inputs.system import System, write_system

__all__ = ["System", "load_system", "write_system"]

_MODULES = {"System": "system", "load_system": "load", "write_system": "system"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
