"""Writes one small field map as ANSYS, Elmer and COMSOL would.

It is a box of 0.1 × 0.1 × 0.4 mm, from z = -0.1 mm, with a block of kapton in one corner.
"""

import itertools

import numpy as np

EDGES = ((0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3))


def volts(x, y, z):
    return 2000 * (x * x - y * y) - 1500 * z


def mesh():
    """Positions in mm, and each element's material and nodes, from 1."""
    numbers, elements = {}, []
    for cube in itertools.product(range(2), range(2), range(-2, 6)):
        for order in itertools.permutations(np.eye(3, dtype=int)):
            corners = 2 * np.cumsum([cube, *order], axis=0)
            points = [*corners, *((corners[a] + corners[b]) // 2 for a, b in EDGES)]
            nodes = [numbers.setdefault(tuple(p), len(numbers) + 1) for p in points]
            elements.append((2 if cube == (1, 1, 0) else 1, nodes))
    return 0.025 * np.array(list(numbers)), elements


def paged(title, heading, rows):
    pages = (rows[n : n + 20] for n in range(0, len(rows), 20))
    return f"\n {title}\n" + "".join(f"\n{heading}\n" + "".join(page) for page in pages)


def ansys_solution(potentials):
    rows = [f"{n:8} {v:12.5E}\n" for n, v in enumerate(potentials, 1)]
    heading = "  LOAD STEP=     1  SUBSTEP=     1\n\n    NODE      VOLT"
    return paged("PRINT DOF", heading, rows) + "\n MAXIMUM ABSOLUTE VALUES\n NODE         30\n"


def ansys(without=None):
    positions, elements = mesh()
    elements = [element for n, element in enumerate(elements) if n != without]
    rows = [
        f"{n:8}{material:4}   1   1   0   1 {''.join(f'{k:6}' for k in nodes[:8])}\n"
        f"{'':29}{nodes[8]:6}{nodes[9]:6}\n"
        for n, (material, nodes) in enumerate(elements, 1)
    ]
    nodes = [f"{n:8} {x:11.5E} {y:11.5E}{z:12.5E}\n" for n, (x, y, z) in enumerate(positions, 1)]
    material = " MATERIAL NUMBER       {}\n\n      TEMP        PERX\n                {}\n\n".format
    return {
        "ELIST.lis": paged("LIST ELEMENTS", "    ELEM MAT TYP REL ESY SEC        NODES", rows),
        "NLIST.lis": paged("LIST NODES", "   NODE        X          Y          Z", nodes),
        "MPLIST.lis": material(1, "1.000000") + material(2, "4.000000"),
        "field.lis": ansys_solution(volts(*positions.T)),
        "weight1.lis": ansys_solution((positions[:, 2] + 0.1) / 0.4),
    }


def elmer():
    positions, elements = mesh()
    count, order = len(positions), np.random.default_rng(1).permutation(len(positions))
    table = "".join(f"{node + 1} {count - row}\n" for row, node in enumerate(order))
    values = "".join(f"{v}\n" for v in volts(*positions[order].T))
    return {
        "mesh.header": f"{count} {len(elements)} 0\n1\n510 {len(elements)}\n",
        "mesh.nodes": "".join(f"{n} -1 {x} {y} {z}\n" for n, (x, y, z) in enumerate(positions, 1)),
        "mesh.elements": "".join(
            f"{n} {material} 510 {' '.join(map(str, nodes))}\n"
            for n, (material, nodes) in enumerate(elements, 1)
        ),
        "dielectrics.dat": "2\n1 1\n2 4\n",
        "case.result": " ASCII 3\n Degrees of freedom: \nTime: 1 1 1.0\nflux\n"
        + f"Perm: {count} {count}\n"
        + table
        + "7.0\n" * count
        + f"potential\nPerm: use previous\n{values}",
    }


def comsol():
    positions, elements = mesh()
    points = "".join(f"{x} {y} {z} \n" for x, y, z in positions)
    order = (0, 1, 2, 3, 4, 6, 5, 7, 8, 9)
    cells = "".join(" ".join(str(nodes[k] - 1) for k in order) + "\n" for _, nodes in elements)
    domains = "".join(f"{material}\n" for material, _ in elements)
    field = "".join(
        f"{x:.5g} {y:.5g} {z:.5g} {volts(x, y, z):.5g}\n" for x, y, z in positions[::-1]
    )
    return {
        "mesh.mphtxt": f"4 Mesh # class\n{len(positions)} # number of mesh vertices\n"
        f"0 # lowest mesh vertex index\n\n# Mesh vertex coordinates\n{points}\n4 tet2 # type name\n"
        f"{len(elements)} # number of elements\n# Elements\n{cells}\n"
        f"{len(elements)} # number of geometric entity indices\n# Indices\n{domains}",
        "field.txt": f"% Version: COMSOL 6.1\n% Nodes: {len(positions)}\n% Expressions: 1\n"
        f"% Length unit: mm\n% x y z V (V)\n{field}",
        "dielectrics.dat": "2\n1 4\n2\n1 0\n2 1\n",
    }


def write(folder, files, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode(encoding))
    return folder
