"""A folder with a field map. Its files tell the format, and mostly by what they hold."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from flopwise.base.errors import InputError
from flopwise.base.words import listed
from flopwise.inputs import ansys, comsol, elmer
from flopwise.inputs.mesh import MOST_WEIGHTING_VOLTS, Listing, Mesh, Rows, mesh_of, span_of
from flopwise.inputs.text import read_head

_MOST_FILES = 1000


class _Folder:
    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise InputError(
                f"--field-map takes the folder with the map's files, and {path} is none"
            )
        self._path = path
        # ElmerGrid puts the mesh in a folder of its own.
        files = [
            file
            for pattern in ("[!.]*", "*/mesh.*", "*/*.result*", "*/dielectrics.dat*")
            for file in sorted(path.glob(pattern))
            if file.is_file()
        ]
        if len(files) > _MOST_FILES:
            raise InputError(f"{path} has more than {_MOST_FILES} files: is it the map's folder?")
        self._heads = {file: read_head(file) for file in files}

    def holding(self, pattern: str) -> list[Path]:
        return [
            file for file, head in self._heads.items() if re.search(pattern, head, re.MULTILINE)
        ]

    def named(self, name: str) -> list[Path]:
        pattern = rf"(?i){re.escape(name)}(\.(gz|bz2|xz))?"
        return [file for file in self._heads if re.fullmatch(pattern, file.name)]

    def one(self, files: Sequence[Path], what: str) -> Path:
        if not files:
            raise InputError(f"{self._path} has no {what}")
        if files[1:]:
            raise InputError(f"{self._path} has more than one {what}: {self.names(files)}")
        return files[0]

    def names(self, files: Sequence[Path]) -> str:
        return listed(str(file.relative_to(self._path)) for file in files)

    def solution(self, pattern: str, read: Callable[[Path], Rows], chosen: Path | None) -> Rows:
        if chosen:
            return read(self._path / chosen if (self._path / chosen).exists() else chosen)
        found = list(map(read, self.holding(pattern)))
        fields = [rows for rows in found if span_of(rows.values[:, -1]) > MOST_WEIGHTING_VOLTS]
        if len(fields) == 1:
            return fields[0]
        if not found:
            raise InputError(f"{self._path} has no file with the potential at the nodes")
        names = self.names([rows.path for rows in fields or found])
        cause = "several solutions" if fields else "only what look like weighting fields"
        raise InputError(f"{self._path} has {cause}, {names}: choose with --solution FILE")


def _read_listing(path: Path, solution: Path | None) -> Listing:
    folder = _Folder(path)
    meshes = {
        "ANSYS": folder.holding(ansys.ELEMENTS) or folder.holding(ansys.NODES),
        "Elmer": folder.named("mesh.elements") or folder.named("mesh.header"),
        "COMSOL": folder.holding(comsol.MESH),
    }
    formats = [name for name, files in meshes.items() if files]
    if not formats:
        raise InputError(
            f"{path} has no mesh: no element listing of ANSYS, mesh.elements of Elmer or .mphtxt "
            "of COMSOL"
        )
    if formats[1:]:
        raise InputError(f"{path} has meshes of {listed(formats)}: give each a folder")
    if formats == ["ANSYS"]:
        return ansys.read_listing(
            folder.one(folder.holding(ansys.ELEMENTS), "listing of elements (ELIST)"),
            folder.one(folder.holding(ansys.NODES), "listing of nodes (NLIST)"),
            folder.one(folder.holding(ansys.MATERIALS), "listing of materials (MPLIST)"),
            folder.solution(ansys.SOLUTION, ansys.read_solution, solution),
        )
    materials = folder.one(folder.named("dielectrics.dat"), "dielectrics.dat")
    if formats == ["Elmer"]:
        names = ("mesh.header", "mesh.nodes", "mesh.elements")
        header, nodes, elements = (folder.one(folder.named(name), name) for name in names)
        volts = folder.solution(elmer.SOLUTION, elmer.read_solution, solution)
        return elmer.read_listing(header, nodes, elements, materials, volts)
    volts = folder.solution(comsol.SOLUTION, comsol.read_solution, solution)
    return comsol.read_listing(folder.one(meshes["COMSOL"], "mesh"), materials, volts)


def load_field_map(path: Path, unit: str | None, solution: Path | None = None) -> Mesh:
    listing = _read_listing(path, solution)
    if unit and listing.unit and unit != listing.unit:
        raise InputError(f"{listing.volts.path} is in {listing.unit}, and --unit says {unit}")
    if not (unit := unit or listing.unit):
        x, y, z = np.ptp(listing.nodes.values[:, 1:], axis=0)
        raise InputError(
            f"the files in {path} do not state their unit of length: give --unit um, mm, cm or m. "
            f"The map measures {x:.4g} × {y:.4g} × {z:.4g} of them"
        )
    return mesh_of(listing, unit)
