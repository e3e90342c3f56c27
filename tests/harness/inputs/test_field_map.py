"""Field maps: the readers, and the commands that take them."""

import gzip
import json
import re

import meshes
import numpy as np
import pytest
from typer.testing import CliRunner

from flopwise.base.errors import InputError
from flopwise.cli import app
from flopwise.inputs.field_map import load_field_map
from flopwise.inputs.mesh import DIELECTRIC
from flopwise.launch.agreement import Agreement

FORMATS = {"ansys": meshes.ansys(), "elmer": meshes.elmer(), "comsol": meshes.comsol()}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def answer(*arguments):
    return json.loads(command(*arguments, "--json").stdout)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("saved", ["plainly", "on Windows", "packed"])
def test_each_format_gives_the_same_mesh(tmp_path, name, saved):
    files = FORMATS[name]
    if saved == "on Windows":
        meshes.write(tmp_path, {n: t.replace("\n", "\r\n") for n, t in files.items()}, "utf-16")
    for file, text in files.items() if saved == "packed" else ():
        (tmp_path / f"{file}.gz").write_bytes(gzip.compress(text.encode()))
    mesh = load_field_map(meshes.write(tmp_path, files if saved == "plainly" else {}), "mm")
    positions, elements = meshes.mesh()
    assert mesh.nodes[:, :3] == pytest.approx(1000 * positions)
    assert mesh.nodes[:, 3] == pytest.approx(meshes.volts(*positions.T), abs=0.01)
    assert (mesh.elements[:, :10] + 1).tolist() == [nodes for _, nodes in elements]
    assert np.count_nonzero(mesh.elements[:, 10] == DIELECTRIC) == 6


@pytest.mark.parametrize(
    ("name", "file"),
    [(name, file) for name, files in FORMATS.items() for file in files if "weight" not in file],
)
def test_a_file_that_is_cut_off_is_refused_or_loses_nothing(tmp_path, name, file):
    whole, text = load_field_map(meshes.write(tmp_path, FORMATS[name]), "mm"), FORMATS[name][file]
    line_ends = [match.end() for match in re.finditer("\n", text)]
    for end in {*line_ends[:: len(line_ends) // 12 + 1], *line_ends[-8:], *range(len(text))[-12:]}:
        try:
            cut = load_field_map(meshes.write(tmp_path, {file: text[:end]}), "mm")
        except InputError:
            continue
        assert np.array_equal(cut.nodes, whole.nodes), end
        assert np.array_equal(cut.elements, whole.elements), end


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "cause"),
    [
        ("ansys", "ELIST.lis", "     1     2", "  9999     2", "ELIST.lis, line 5: node 9999 is"),
        ("ansys", "ELIST.lis", "     1     2", "     2     2", "line 5: this element is flat"),
        ("ansys", "ELIST.lis", "     5     6", "     6     5", "line 5: node 6 is far from"),
        ("ansys", "NLIST.lis", "       2 ", "       1 ", "NLIST.lis, line 6: node 1 is there"),
        ("ansys", "NLIST.lis", "5.00000E-02", "***********", "NLIST.lis, line 6: nodes take 4"),
        ("ansys", "MPLIST.lis", "1.000000", "3.000000", "MPLIST.lis: the map has no gas"),
        ("ansys", "ELIST.lis", "       2   1", "       3   1", "line 7: element 3 is out of turn"),
        ("ansys", "field.lis", " MAXIMUM", "9999 1.0\n", "node 9999 is not in NLIST.lis"),
        ("comsol", "mesh.mphtxt", "4 tet2", "6 prism2 # type name\n4 tet2", "of type prism"),
        ("elmer", "mesh.elements", "510", "504", "line 1: this element is of type 504"),
        ("elmer", "dielectrics.dat", "2 4", "3 4", r"line \d+: material 2 has no permittivity"),
        ("comsol", "mesh.mphtxt", "4 tet2", "3 tet", "no ten-node tetrahedra"),
        ("comsol", "dielectrics.dat", "2 1", "2 2", "line 5: there is no material 2"),
        ("comsol", "field.txt", "unit: mm", "unit: cm", "is in cm, and --unit says mm"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, file, old, new, cause):
    files = FORMATS[name] | {file: FORMATS[name][file].replace(old, new, 1)}
    with pytest.raises(InputError, match=cause):
        load_field_map(meshes.write(tmp_path, files), "mm")


def test_an_element_that_is_lost_from_the_inside_is_missed(tmp_path):
    with pytest.raises(InputError, match=r"an element is missing at node \d+: is ELIST\.lis cut"):
        load_field_map(meshes.write(tmp_path, meshes.ansys(without=20)), "mm")


@pytest.mark.parametrize(
    ("name", "file", "change"),
    [
        ("ansys", "NLIST.lis", lambda text: text.replace("\n\n", "\n1\n\n")),
        (
            "ansys",
            "MPLIST.lis",
            lambda _: "".join(
                f" PROPERTY TABLE PERX  MAT= {n} NUM. POINTS= 1\n TEMPERATURE DATA\n 0.0 {value}\n"
                for n, value in ((1, 1), (2, 4))
            ),
        ),
        ("ansys", "NLIST.lis", str.rstrip),
        ("ansys", "ELIST.lis", str.rstrip),
        ("comsol", "Ex.txt", lambda _: "% Version: COMSOL 6.1\n% x y z es.Ex (V/m)\n0 0 0 9\n"),
        (
            "comsol",
            "field.txt",
            lambda text: (
                re.sub(r"(?m)^([-\d].*) (\S+)$", r"\1 0.5 \2", text)
                .replace("V (V)", "V2 (V) V (V)")
                .replace("Expressions: 1", "Expressions: 2")
            ),
        ),
    ],
)
def test_other_ways_to_write_the_same_map(tmp_path, name, file, change):
    usual = load_field_map(meshes.write(tmp_path, FORMATS[name]), "mm")
    other = load_field_map(meshes.write(tmp_path, {file: change(FORMATS[name].get(file))}), "mm")
    assert np.array_equal(other.nodes, usual.nodes)
    assert np.array_equal(other.elements, usual.elements)


def test_what_is_ambiguous_is_refused(tmp_path):
    files = FORMATS["ansys"]
    with pytest.raises(InputError, match=r"give --unit .* 0\.1 × 0\.1 × 0\.4"):
        load_field_map(meshes.write(tmp_path, files), None)
    meshes.write(tmp_path, {"other.lis": files["field.lis"]})
    with pytest.raises(InputError, match=r"several solutions, field\.lis and other\.lis"):
        load_field_map(tmp_path, "mm")
    assert load_field_map(tmp_path, "mm", tmp_path / "weight1.lis").nodes[:, 3].max() == 1


@pytest.mark.parametrize(
    ("folder", "options", "volts", "field"),
    [
        ("ansys-gem", ["--unit=mm"], -123.617, [2.969, 2.609, 10.789]),
        ("comsol-gem", [], -126.543, [3.188, 4.592, 9.303]),
        ("elmer-gem", ["--unit=cm", "--repeat-x=periodic"], -949.384, [9.899, 5.885, 29.625]),
    ],
)
def test_real_maps(bin_dir, test_data, folder, options, volts, field):
    path = test_data / "field-maps" / folder
    found = answer("eval", "field", "--field-map", path, *options, "--at", "11,7,45")
    assert found["potential_v"] == pytest.approx(volts, abs=5e-4)
    assert found["field_kv_per_cm"] == pytest.approx(field, abs=5e-4)


def test_garfield_s_gain_in_both_precisions(bin_dir, test_data):
    path = test_data / "field-maps/ansys-gem"
    found = answer(
        "eval", "gem", "--field-map", path, "--unit=mm", "--events=2000", "--both-precisions"
    )
    assert found["agree"]
    assert [found[p]["gain"] for p in ("fp32", "fp64")] == pytest.approx([4.3, 4.3], abs=0.5)


def test_a_map_is_read_drawn_and_timed(bin_dir, tmp_path):
    own = ["--field-map", meshes.write(tmp_path / "my gem", FORMATS["comsol"])]
    found = answer("eval", "field", *own, "--at=-30,10,100", "-o", tmp_path / "cut.svg")
    assert found["potential_v"] == pytest.approx(meshes.volts(0.03, 0.01, 0.1))
    assert found["field_kv_per_cm"] == pytest.approx([1.2, 0.4, 15])
    assert "dielectric" in (tmp_path / "cut.svg").read_text()
    few = ["--suite=smoke", "--ranks=1", "--filter=fp32/cpu", "--no-report"]
    rows = answer(
        "run", *own, *few, "--start=0,0,50", "--start-width-um=20", "-o", tmp_path / "r.json"
    )
    timed = {row["run_name"] for row in rows["benchmarks"] if "gain" in row}
    assert timed == {"avalanche/map-my-gem/fp32/cpu/ranks:1/electrons:100/manual_time"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--unit=mm"], "--unit goes with a map"),
        (["--field-map=.", "--volts=400"], "--volts goes with the built-in GEM"),
        (["--inner-hole-um=90"], "inner diameter in µm must be from 14 to 70"),
        (["--z-range=-100"], "--z-range takes LOW,HIGH"),
        (["--both-precisions", "--precision=fp32"], "not both"),
        (["--both-precisions", "--events=3"], "at least 100 --events"),
        (["--pressure-torr=0.1"], "the pressure in Torr"),
    ],
)
def test_a_detector_that_cannot_be(bin_dir, options, cause):
    with pytest.raises(InputError, match=cause):
        command("eval", "gem", *options)


def test_precisions_that_differ_in_where_electrons_end():
    double = {
        "events": 10**4,
        "gain": 4,
        "gain_error": 0.03,
        "on_kapton": 1,
        "on_kapton_error": 0.01,
    }
    assert Agreement(double | {"on_kapton": 1.04}, double).holds
    assert "differ in on_kapton" in Agreement(double | {"on_kapton": 1.06}, double).summary


@pytest.mark.parametrize(("gain", "error", "why"), [(1, 0, "no electron"), (4, 0.4, "few events")])
def test_runs_that_could_show_no_difference_do_not_agree(gain, error, why):
    result = {"events": 100, "gain": gain, "gain_error": error}
    assert Agreement(result, result).holds is None
    assert why in Agreement(result, result).summary
