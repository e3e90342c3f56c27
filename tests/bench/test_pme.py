"""The PME binary, run alone."""

import itertools
import json
import math
import re
import resource
import struct
import subprocess

import pytest

MADELUNG = 1.7475645946332
SPACING = 2.82
STAGES = ("sort", "spread", "fft", "solve", "gather", "direct", "list_build", "communication")


def write_salt(path, *, cells=1, rattle=0.0, spacing=SPACING):
    sites = list(itertools.product(range(2 * cells), repeat=3))
    edge = 2 * cells * spacing
    numbers = [edge, 0, 0, 0, edge, 0, 0, 0, edge]
    numbers += [
        spacing * x + rattle * math.sin(k * k) for k, x in enumerate(itertools.chain(*sites))
    ]
    numbers += [(-1) ** sum(site) for site in sites]
    path.write_bytes(struct.pack(f"<8s3Q{len(numbers)}d", b"FLOPWSYS", 1, len(sites), 0, *numbers))
    return path


@pytest.fixture
def pme(bin_dir, flopwise_env):
    def run(*arguments, memory_bytes=None):
        def limit_memory():
            resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))

        return subprocess.run(
            [bin_dir / "flopwise-bench-pme", *map(str, arguments)],
            env=flopwise_env,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            preexec_fn=limit_memory if memory_bytes else None,
        )

    return run


def events(finished, kind):
    assert finished.returncode == 0, finished.stderr
    lines = (line for line in finished.stdout.splitlines() if line.startswith("@flopwise "))
    every = (json.loads(line.removeprefix("@flopwise ")) for line in lines)
    return [event[kind] for event in every if event["event"] == kind]


def timed_rows(pme, *arguments):
    finished = pme("--stream", "--benchmark_min_time=0.001", *arguments)
    return [rows[0] for rows in events(finished, "rows")]


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("fp64", 1e-6)])
def test_eval_meets_its_default_tolerance(pme, tmp_path, backend, precision, tolerance):
    salt = write_salt(tmp_path / "salt.sys")
    flags = ("--system", salt, "--precision", precision, "--backend", backend)
    [result] = events(pme("eval", "pme", *flags), "result")
    energy = result["energy_e2_per_angstrom"]
    assert (result["atoms"], result["tolerance"]) == (8, tolerance)
    assert -energy * SPACING / 4 == pytest.approx(MADELUNG, rel=tolerance)
    assert result["energy_kcal_per_mol"] == pytest.approx(energy * 18.2223**2)
    terms = ("direct", "excluded", "reciprocal", "self", "net_charge")
    assert sum(result[f"{term}_e2_per_angstrom"] for term in terms) == pytest.approx(energy)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--tolerance", 0), "tolerance"),
        (("--tolerance", 1e-7, "--precision", "fp32"), "tolerance"),
        (("--cutoff", 9), "too long for the box"),
        (("--order", 2**32 + 4), "--order"),
    ],
)
def test_eval_refuses_what_it_cannot_do(pme, tmp_path, flags, cause):
    finished = pme("eval", "pme", "--system", write_salt(tmp_path / "salt.sys"), *flags)
    assert finished.returncode == 2
    assert cause in finished.stderr


def test_every_variant_is_checked_and_has_its_stage_times(pme):
    rows = timed_rows(pme, "--water", 1500, "--benchmark_filter=/cpu/")
    assert len(rows) == 8
    for row in rows:
        single, moves = "/fp32/" in row["name"], "/step:md" in row["name"]
        assert ("ns_per_day" in row) == moves
        assert 0 < row["check_error"] <= row["check_limit"]
        # The limit of dynamics is that of its nearest item, which need not be the force.
        assert moves or row["check_limit"] < (1e-3 if single else 1e-9)
        assert (1e-8 if single else 0) < row["force_error"] < (1e-5 if single else 1e-10)
        assert sum(row[f"stage_{stage}_seconds"] for stage in STAGES) > 0
        forces_only = "/order:5" in row["name"]
        assert ("reciprocal_seconds" in row) == forces_only
        assert (row["stage_list_build_seconds"] == 0) == forces_only


@pytest.mark.parametrize(
    ("cells", "rattle", "flags"), [(1, 0, ()), (3, 0, ()), (3, 0.2, ("--tolerance", 1e-5))]
)
def test_a_users_system_passes_its_check(pme, tmp_path, cells, rattle, flags):
    salt = write_salt(tmp_path / "salt.sys", cells=cells, rattle=rattle)
    chosen = ("--suite", "smoke", "--benchmark_filter=/cpu/")
    rows = timed_rows(pme, "--system", salt, "--label", "salt", *chosen, *flags)
    assert [row["name"].split("/")[1:3] for row in rows] == [["salt", "fp32"], ["salt", "fp64"]]
    assert all(row["check_error"] <= row["check_limit"] for row in rows)


def test_fp32_is_skipped_at_a_tolerance_that_it_cannot_reach(pme, tmp_path):
    chosen = ("--tolerance", 1e-7, "--case", "pme/system/fp32/cpu/ranks:1")
    [row] = timed_rows(pme, "--system", write_salt(tmp_path / "salt.sys"), *chosen)
    assert row["skipped"]
    assert "1e-05" in row["skip_message"]


def test_the_definition_follows_the_file_and_the_tolerance(pme, tmp_path):
    def definition(*flags, **salt):
        listed = pme("--list", "--system", write_salt(tmp_path / "salt.sys", **salt), *flags)
        return json.loads(listed.stdout)["cases"][0]["definition_hash"]

    assert definition() == definition()
    assert len({definition(), definition(rattle=1e-9), definition("--tolerance", 1e-4)}) == 3


def write_vapour(path, edge):
    """Too many atoms for a long cutoff, so that the grid must follow the box."""
    return write_salt(path, cells=11, spacing=edge / 22)


def test_eval_refuses_a_grid_with_no_room_before_any_work(pme, tmp_path):
    vapour = write_vapour(tmp_path / "vapour.sys", 800)
    finished = pme("eval", "pme", "--system", vapour, "--threads", 1, memory_bytes=6 * 10**9)
    assert finished.returncode == 2
    assert re.search(r"grid of \d+×\d+×\d+, the system needs .* GB of host", finished.stderr)
    assert "progress" not in finished.stdout


def test_a_timed_grid_with_no_room_is_named(pme, tmp_path):
    chosen = ("--system", write_vapour(tmp_path / "vapour.sys", 799), "--benchmark_filter=/cpu/")
    finished = pme("--stream", "--threads", 1, *chosen, memory_bytes=6 * 10**9)
    messages = [rows[0]["skip_message"] for rows in events(finished, "rows")]
    assert len(messages) == 6
    assert all("grid of 800×800×800" in message for message in messages)


def test_a_long_cutoff_is_refused_for_many_atoms(pme, tmp_path):
    vapour = write_vapour(tmp_path / "vapour.sys", 100)
    finished = pme("eval", "pme", "--system", vapour, "--cutoff", 31)
    assert finished.returncode == 2
    assert "at most 30 Å" in finished.stderr
