"""Stored files against what today's binaries state."""

import itertools
import json
import struct
import subprocess

import pytest

from flopwise.base import locations
from flopwise.models import kernels
from flopwise.models.kernels import avalanche, halo, pme
from flopwise.results import fields
from flopwise.results.file import read_result
from flopwise.results.migration import migrate
from flopwise.results.tabulation import tabulate

STATED = ("size", "parameters", "limits")


@pytest.fixture(scope="module")
def listed(bin_dir):
    def cases(kernel, *flags):
        command = [bin_dir / f"flopwise-bench-{kernel}", "--list", *map(str, flags)]
        answer = subprocess.run(command, capture_output=True, check=True).stdout
        return {case["name"]: case for case in json.loads(answer)["cases"]}

    return cases


def migrated(cases):
    """As a file without the stated fields is loaded."""
    workloads = {n: {k: v for k, v in c.items() if k not in STATED} for n, c in cases.items()}
    migrate({"workloads": workloads, "gpus": []}, [])
    return workloads


@pytest.mark.parametrize("path", locations.bundled_results(), ids=lambda path: path.name)
def test_the_bundled_results_are_of_todays_definitions_and_revisions(path, listed, bin_dir):
    names = [path.name.removeprefix("flopwise-bench-") for path in bin_dir.glob("flopwise-bench-*")]
    today = {}
    for kernel, ranks in itertools.product(names, (1, 2)):
        today |= listed(kernel, "--ranks", ranks)
    stored = read_result(path).about["workloads"]
    # A ceiling is sized for its machine.
    cases = [case for case in stored if not case.startswith("ceiling/")]
    assert cases
    for case, key in itertools.product(cases, ("definition", "definition_hash", "revision")):
        assert stored[case][key] == today[case][key], f"measure {path.name} again: {case}"


@pytest.mark.parametrize(
    "command",
    [
        *((kernel, "--ranks", n) for kernel in ("avalanche", "halo", "pme") for n in (1, 2)),
        *((kernel, "--ranks", 2, "--sweep", 3) for kernel in ("avalanche", "halo", "pme")),
        ("avalanche", "--gas", "ar:90,co2:10"),
        ("starpu",),
    ],
    ids=str,
)
def test_the_migration_gives_what_the_binaries_state(listed, command):
    # Every file with dynamics states them, and so does every one with today's larger electrons.
    earlier = {"tally_bytes": 96, "electron_words": 16}
    cases = {name: case for name, case in listed(*command).items() if "step:md" not in name}
    assert cases
    for name, entry in migrated(cases).items():
        stated = cases[name]
        assert (entry["size"], entry["limits"]) == (stated["size"], stated["limits"])
        assert entry["parameters"].keys() == stated["parameters"].keys()
        for key, value in stated["parameters"].items():
            # A definition rounds its lengths.
            wanted = pytest.approx(earlier.get(key, value), rel=1e-4)
            assert entry["parameters"][key] == wanted, (name, key)


def test_a_users_system_gets_its_grid_and_a_family_of_its_own(listed, tmp_path):
    box = [40, 0, 0, 0, 30, 0, 0, 0, 20]
    (tmp_path / "system").write_bytes(
        b"FLOPWSYS" + struct.pack("<3Q17d", 1, 2, 0, *box, 1, 1, 1, 5, 5, 5, 1, -1)
    )
    cases = listed("pme", "--system", tmp_path / "system", "--label", "jac")
    name = "pme/jac/fp64/cpu/ranks:1"
    stated, entry = cases[name], migrated(cases)[name]
    assert (stated["size"]["value"], stated["size"]["family"]) == (2, "jac")
    assert stated["parameters"]["length_angstrom"] == 40
    assert entry["size"] == stated["size"]
    assert entry["parameters"]["grid"] == stated["parameters"]["grid"]


def test_a_definition_in_other_words_gives_no_parameters():
    name = "pme/jac/fp32/gpu/ranks:1"
    assert migrated({name: {"definition": "PME of 7853 molecules"}})[name].keys() == {"definition"}


def test_what_a_file_states_is_kept():
    workloads = {"halo/512/fp32/gpu/ranks:1": {"parameters": {"row_bytes": 256}}}
    migrate({"workloads": workloads, "gpus": []}, [])
    assert list(workloads.values()) == [{"parameters": {"row_bytes": 256}}]


def test_each_field_is_declared_once_and_real_rows_have_it(h100_rows):
    declared = {
        value
        for module in (fields, avalanche, halo, pme)
        for value in vars(module).values()
        if isinstance(value, fields.Field)
    }
    assert len({field.name for field in declared}) == len(declared) > 40
    mapped = read_result(locations.checkout() / "results/studies/h100-sxm-ansys-gem.json")
    rows = [*h100_rows, *tabulate(mapped).measurements]
    assert [field.name for field in declared if not any(field in row for row in rows)] == []
    assert all(kernels.model_of(row).knows_traffic for row in h100_rows if row.kernel != "ceiling")
