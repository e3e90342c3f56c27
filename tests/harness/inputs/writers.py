"""Writes molecular files in each format, sharing no code with the readers."""

import io
from dataclasses import dataclass, field

import numpy as np
from scipy.io import netcdf_file

RIGHT_ANGLES = (90.0, 90.0, 90.0)


@dataclass
class Model:
    positions: np.ndarray
    charges: np.ndarray
    box: tuple  # Three edges and three angles.
    pairs: list = field(default_factory=list)


def water(molecules=4, angles=RIGHT_ANGLES):
    """Three-site molecules on a shaken lattice, with three decimals, which every format holds."""
    side = int(np.ceil(molecules ** (1 / 3)))
    sites = 3.0 * np.indices((side,) * 3).reshape(3, -1).T[:molecules]
    sites += np.random.default_rng(1).uniform(-0.3, 0.3, sites.shape)
    shape = np.array([[0, 0, 0], [0.957, 0, 0], [-0.24, 0.927, 0]])
    positions = (sites[:, None] + shape).reshape(-1, 3).round(3)
    pairs = [
        (o + i, o + j) for o in range(0, 3 * molecules, 3) for i, j in ((0, 1), (0, 2), (1, 2))
    ]
    box = (3.0 * side + 10, 3.0 * side + 11, 3.0 * side + 12, *angles)
    return Model(positions, np.tile([-0.834, 0.417, 0.417], molecules), box, pairs)


def fortran(values, per_line, form):
    fields = [form % value for value in values]
    rows = ["".join(fields[i : i + per_line]) for i in range(0, len(fields), per_line)]
    return "\n".join(rows) + "\n"


def _topology_sections(model, scale, ifbox):
    """Name, kind and values of the sections of a topology with one type and no bonded terms."""
    atoms = len(model.charges)
    partners = [[] for _ in range(atoms)]
    for i, j in model.pairs:
        partners[i].append(j + 1)
    partners = [listed or [0] for listed in partners]
    excluded = [j for listed in partners for j in listed]
    pointers = [0] * 31
    pointers[0], pointers[1], pointers[10], pointers[11] = atoms, 1, len(excluded), 1
    pointers[18], pointers[27] = 1, ifbox
    bonded = ["BOND_FORCE_CONSTANT", "BOND_EQUIL_VALUE", "ANGLE_FORCE_CONSTANT"]
    return [
        ("POINTERS", int, pointers),
        ("ATOM_NAME", str, ["X"] * atoms),
        ("CHARGE", float, (model.charges * scale).tolist()),
        ("MASS", float, [1.0] * atoms),
        ("ATOM_TYPE_INDEX", int, [1] * atoms),
        ("NUMBER_EXCLUDED_ATOMS", int, list(map(len, partners))),
        ("NONBONDED_PARM_INDEX", int, [1]),
        ("RESIDUE_LABEL", str, ["ALL"]),
        ("RESIDUE_POINTER", int, [1]),
        *((name, float, []) for name in bonded),
        ("SOLTY", float, [0.0]),
        ("LENNARD_JONES_ACOEF", float, [0.0]),
        ("LENNARD_JONES_BCOEF", float, [0.0]),
        ("BONDS_INC_HYDROGEN", int, []),
        ("EXCLUDED_ATOMS_LIST", int, excluded),
        ("AMBER_ATOM_TYPE", str, ["X"] * atoms),
        ("TREE_CHAIN_CLASSIFICATION", str, ["BLA"] * atoms),
        ("JOIN_ARRAY", int, [0] * atoms),
        ("IROTAT", int, [0] * atoms),
        ("SOLVENT_POINTERS", int, [1, 1, 2]),
        ("ATOMS_PER_MOLECULE", int, [atoms]),
        # The edges are stale on purpose.
        ("BOX_DIMENSIONS", float, [model.box[4], 99.0, 99.0, 99.0]),
    ]


def prmtop(model, chamber=False, ifbox=1, integer_width=8):
    formats = {
        int: (f"10I{integer_width}", 10, f"%{integer_width}d"),
        str: ("20a4", 20, "%-4s"),
        float: ("3E24.16", 3, "%24.16E") if chamber else ("5E16.8", 5, "%16.8E"),
    }
    text = "%VERSION  VERSION_STAMP = V0001.000  DATE = 01/01/25  00:00:00\n"
    text += f"%FLAG {'CTITLE' if chamber else 'TITLE'}\n%FORMAT(a80)\nmodel\n"
    scale = 332.0716**0.5 if chamber else 18.2223
    for name, kind, values in _topology_sections(model, scale, ifbox):
        declared, per_line, form = formats[kind]
        comment = "%COMMENT  Not %FLAG CHARGE, and not %FORMAT(1I1)\n" if chamber else ""
        text += f"%FLAG {name}\n{comment}%FORMAT({declared})\n{fortran(values, per_line, form)}"
    return text


def old_prmtop(model, ifbox=1):
    formats = {int: (12, "%6d"), str: (20, "%-4s"), float: (5, "%16.8E")}
    sections = _topology_sections(model, 18.2223, ifbox)
    return "model\n" + "".join(fortran(values, *formats[kind]) for _, kind, values in sections)


def rst7(model, velocities=False, box_values=6, title="model"):
    text = f"{title}\n{len(model.charges):5d}{'  0.1000000E+02' if velocities else ''}\n"
    text += fortran(model.positions.ravel().tolist(), 6, "%12.7f")
    if velocities:
        text += fortran(np.linspace(0.3, 0.9, model.positions.size), 6, "%12.7f")
    return text + (fortran(model.box[:box_values], 6, "%12.7f") if box_values else "")


def ncrst(model, frames=0, box=True, **attributes):
    """A NetCDF restart, or a trajectory of so many frames. The attributes go on the coordinates."""
    stream = io.BytesIO()
    with netcdf_file(stream, "w", version=2) as dataset:
        dataset.Conventions = "AMBER" if frames else "AMBERRESTART"
        if frames:
            dataset.createDimension("frame", None)
        dataset.createDimension("atom", len(model.charges))
        for name in ("spatial", "cell_spatial", "cell_angular"):
            dataset.createDimension(name, 3)
        variables = [
            ("coordinates", ("atom", "spatial"), model.positions, "angstrom"),
            ("cell_lengths", ("cell_spatial",), model.box[:3], "angstrom"),
            ("cell_angles", ("cell_angular",), model.box[3:], "degree"),
        ]
        for name, dimensions, values, units in variables if box else variables[:1]:
            variable = dataset.createVariable(name, "d", ("frame",) * bool(frames) + dimensions)
            variable[:] = [values] * frames if frames else values
            variable.units = units
        for name, value in attributes.items():
            setattr(dataset.variables["coordinates"], name, value)
        dataset.flush()
        return stream.getvalue()


def pqr(model, chain="", record="ATOM", tail="", residue_atoms=3):
    """In the PDB's columns, where serial and residue numbers wrap and long numbers touch."""
    rows = ["CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1           1".format(*model.box)]
    atoms = zip(model.positions.tolist(), model.charges.tolist(), strict=True)
    for index, ((x, y, z), charge) in enumerate(atoms):
        residue = (index // residue_atoms + 1) % 10_000
        rows.append(
            f"{record:6}{(index + 1) % 100_000:5}  H{index % residue_atoms % 99:<2} WAT {chain:1}"
            f"{residue:4}    {x:8.3f}{y:8.3f}{z:8.3f}{charge:8.4f}{1.5:7.4f}{tail}"
        )
    return "\n".join([*rows, "END", ""])


def exact_pqr(model, residue_atoms=3):
    """Separated by blanks, with every digit."""
    rows = ["CRYST1 " + " ".join(repr(float(value)) for value in model.box)]
    for index, values in enumerate(np.column_stack((model.positions, model.charges)).tolist()):
        numbers = " ".join(map(repr, values))
        rows.append(f"ATOM {index + 1} X RES {index // residue_atoms + 1} {numbers} 1.5")
    return "\n".join([*rows, "END", ""])


def nist_configuration(path):
    """One of NIST's SPC/E samples: edges, perhaps angles, the count, then numbered atoms."""
    rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
    header = [float(word) for row in rows[:2] if len(row) == 3 for word in row]
    atoms = [row for row in rows if len(row) == 5]
    positions = np.array([row[1:4] for row in atoms], float)
    charges = np.array([{"O": -0.8476, "H": 0.4238}[row[4]] for row in atoms])
    return Model(positions, charges, (*header, *RIGHT_ANGLES)[:6])


def rock_salt(spacing, cells=1):
    sites = np.indices((2 * cells,) * 3).reshape(3, -1).T
    box = (2 * cells * spacing,) * 3 + RIGHT_ANGLES
    return Model(spacing * sites, (-1.0) ** sites.sum(axis=1), box)
