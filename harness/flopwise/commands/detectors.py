"""The user's detector, as `run`, `eval gem` and `eval field` take it: a map, or a GEM's sizes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from flopwise.base import terminal
from flopwise.base.errors import InputError
from flopwise.base.files import scratch_file
from flopwise.launch.binaries import Binary


class Unit(StrEnum):
    UM = "um"
    MM = "mm"
    CM = "cm"
    M = "m"


class Repeat(StrEnum):
    MIRRORED = "mirrored"
    PERIODIC = "periodic"
    PLAIN = "plain"


def _of_map(meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel="A field map")


def _of_gem(meaning: str, metavar: str = "D") -> Any:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel="The built-in GEM")


def _of_region(meaning: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel="Where electrons go, in µm")


MAP_HELP = "A folder with a map from ANSYS, Elmer or COMSOL."
FieldMap = Annotated[Path | None, _of_map(MAP_HELP, "DIR")]
MapUnit = Annotated[Unit | None, _of_map("Of its lengths, unless its files state one.")]
Solution = Annotated[Path | None, _of_map("Its potential, if there are several.", "FILE")]
Repeats = Annotated[Repeat | None, _of_map("How it goes on past its sides. Default: mirrored.")]

Start = Annotated[str | None, _of_region("The middle of the start. Default: 0,0,200.", "X,Y,Z")]
StartWidth = Annotated[float | None, _of_region("Of that level square. Default: 140.", "D")]
ZRange = Annotated[str | None, _of_region("Where tracks end. Default: -100,250.", "LOW,HIGH")]

Volts = Annotated[float | None, _of_gem("Across the foil. Default: 300.", "V")]
Pitch = Annotated[float | None, _of_gem("Between holes. Default: 140.")]
Thickness = Annotated[float | None, _of_gem("Of the kapton. Default: 50.")]
OuterHole = Annotated[float | None, _of_gem("The diameter at the kapton's faces. Default: 70.")]
InnerHole = Annotated[float | None, _of_gem("The diameter in the middle. Default: 50.")]
Rim = Annotated[float | None, _of_gem("Of bare kapton around a hole. Default: 5.")]
DriftField = Annotated[float | None, _of_gem("Above the foil. Default: 0.515.", "X")]
InductionField = Annotated[float | None, _of_gem("Below the foil. Default: 2.06.", "X")]

_OF_MAP = ("unit", "solution", "repeat_x", "repeat_y")
_OF_REGION = ("start", "start_width_um", "z_range")
_OF_GEM = (
    *("volts", "pitch_um", "thickness_um", "outer_hole_um", "inner_hole_um", "rim_um"),
    *("drift_kv_cm", "induction_kv_cm"),
)


def is_described(given: Mapping[str, Any]) -> bool:
    """`given` holds a command's parameters, by name."""
    names = ("field_map", *_OF_MAP, *_OF_REGION, *_OF_GEM)
    return any(given.get(name) is not None for name in names)


def _flags(given: Mapping[str, Any], names: tuple[str, ...]) -> list[str]:
    """Joined by =, since a value may begin with a minus."""
    return [f"--{n.replace('_', '-')}={given[n]}" for n in names if given.get(n) is not None]


@contextmanager
def with_detector(binary: Binary, given: Mapping[str, Any]) -> Iterator[Binary]:
    """The avalanche binary, set to the user's detector for the length of the block."""
    folder = given.get("field_map")
    if misplaced := _flags(given, _OF_GEM if folder else _OF_MAP):
        where = "the built-in GEM, and not with" if folder else "a map: give"
        raise InputError(f"{misplaced[0].partition('=')[0]} goes with {where} --field-map DIR")
    flags = [*binary.arguments, *_flags(given, ("repeat_x", "repeat_y", *_OF_REGION, *_OF_GEM))]
    if not folder:
        yield replace(binary, arguments=flags)
        return

    from flopwise.inputs.field_map import load_field_map

    with terminal.Activity(f"Reading {folder}"):
        mesh = load_field_map(folder, given["unit"], given["solution"])
    with scratch_file("field-map", for_other_nodes=bool(given.get("launcher"))) as converted:
        mesh.write(converted)
        del mesh
        yield replace(binary, arguments=[*flags, "--field-map", str(converted)])
