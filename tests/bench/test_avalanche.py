"""The avalanche through the command line."""

import csv
import json

import pytest

GAP = ("eval", "gap", "--gas", "ar:70,co2:30", "--field-kv-cm", 40, "--gap-um", 100)


def result_of(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def reid_file(path, *, levels=1, last_ev=100):
    """Reid's ramp gas as an LXCat file, with its excitation split into equal parts."""
    top = 10e-20 * (last_ev - 0.2) / levels
    path.write_text(
        f"ELASTIC\nRamp\n1.37145e-4\n-----\n0 6e-20\n{last_ev} 6e-20\n-----\n"
        + levels * f"EXCITATION\nRamp -> Ramp*\n0.2\n-----\n0.2 0\n{last_ev} {top}\n-----\n"
    )
    return path


def test_a_users_gas_with_hundreds_of_processes_gives_reids_swarm(flopwise, tmp_path):
    file = reid_file(tmp_path / "my gas.txt", levels=300)
    swarm = result_of(
        flopwise(
            "eval", "swarm", "--gas", "ramp", "--cross-sections", file, "--field-td", 12, "--json"
        )
    )
    for name, published in (("mean_energy_ev", 0.2688), ("flux_drift_m_per_s", 68390)):
        assert swarm[name] == pytest.approx(published, rel=0.01)
        assert 0 < swarm[f"{name}_error"] <= 0.003 * swarm[name]


def test_the_fitted_mixture_follows_magboltz(flopwise, test_data):
    lines = (test_data / "gas/magboltz_ar_co2.csv").read_text().splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    chosen = [r for r in rows if (r["co2_pct"], r["E_kV_cm"]) in {("30", "40"), ("20", "80")}]
    assert len(chosen) == 2
    for row in chosen:
        gas = f"ar:{row['ar_pct']},co2:{row['co2_pct']}"
        flags = ("--field-td", row["E_over_N_Td"], "--precision", "fp32", "--json")
        swarm = result_of(flopwise("eval", "swarm", "--gas", gas, *flags))
        assert swarm["flux_drift_m_per_s"] == pytest.approx(1e4 * float(row["vd_cm_us"]), rel=0.1)
        townsend = float(row["alpha_per_cm"]) - float(row["eta_per_cm"])
        assert swarm["effective_townsend_per_cm"] == pytest.approx(townsend, rel=0.05)


def test_a_seed_gives_the_same_gain_on_any_threads_and_ranks(flopwise):
    one = result_of(flopwise(*GAP, "--events", 301, "--seed", 7, "--threads", 1, "--json"))
    many = result_of(
        flopwise(*GAP, "--events", 301, "--seed", 7, "--ranks", 2, "--threads", 2, "--json")
    )
    assert sum(one["gain_histogram"]) == 301
    assert one["gain"] == pytest.approx(
        sum(i * n for i, n in enumerate(one["gain_histogram"])) / 301
    )
    for name in ("gain", "gain_error", "gain_histogram", "real_collisions"):
        assert many[name] == one[name]


def test_every_electron_of_a_gem_ends_somewhere(flopwise):
    gem = result_of(flopwise("eval", "gem", "--events", 300, "--json"))
    ends = [gem[name] for name in ("arrivals", "attached", "left_above", "on_copper", "on_kapton")]
    assert sum(ends) == pytest.approx(gem["gain"])
    assert gem["on_copper"] > 0
    assert gem["on_kapton"] > 0


def test_run_times_a_users_gas(flopwise, tmp_path):
    output = tmp_path / "result.json"
    gas = ("--gas", "Ramp", "--cross-sections", reid_file(tmp_path / "gas.txt"))
    flags = ("--suite", "smoke", "--filter", "fp32/cpu", "--ranks", 1, "--no-report", "-o", output)
    finished = flopwise("run", *gas, *flags)
    assert finished.returncode == 0, finished.stderr
    row = json.loads(output.read_text())["benchmarks"][0]
    assert row["name"].startswith("avalanche/gas-ramp/fp32/cpu/ranks:1/electrons:100")
    assert 0 < row["check_error"] < row["check_limit"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("swarm", "--gas", "xe", "--field-td", 1), "unknown species 'xe'"),
        (("swarm", "--gas", "ar", "--field-td", 1e9), "the field must be from"),
        (("gem", "--gas", "ar:70,co2:70"), "add up to 140"),
        (
            (
                "gap",
                "--gas",
                "ar",
                "--field-kv-cm",
                99,
                "--gap-um",
                5000,
                "--max-gain",
                999,
                "--ranks",
                2,
            ),
            "limit of 999",
        ),
    ],
)
def test_bad_input_is_refused_with_the_cause(flopwise, arguments, message):
    finished = flopwise("eval", *arguments)
    assert finished.returncode == 2
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr


def test_an_electron_past_the_tables_end_is_an_error(flopwise, tmp_path):
    file = reid_file(tmp_path / "short.txt", last_ev=0.5)
    finished = flopwise(
        "eval", "swarm", "--gas", "ramp", "--cross-sections", file, "--field-td", 24
    )
    assert finished.returncode == 2
    assert "short.txt: an electron passed 0.5 eV" in finished.stderr
