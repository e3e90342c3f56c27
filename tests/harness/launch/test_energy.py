"""Power and energy, from the readings of a simulated card."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from flopwise.launch.telemetry import EnergyWindow, Reading, Trace
from flopwise.results.fields import ENERGY_FIELDS
from flopwise.results.file import ResultFile, read_result
from flopwise.results.tabulation import tabulate

WINDOW = EnergyWindow(end=3.0, seconds=2.0, iterations=1000, is_sample=False)


def watts_at(seconds):
    """Repetitions with checks between them, an overshoot, the power limit, and the last check."""
    if seconds < 1:
        return 650 if seconds % 0.2 < 0.1 else 120
    return 780 if seconds < 1.4 else 700 if seconds < 3 else 120


def readings(seed=0):
    """About every 25 ms, of a counter that moves every 100 ms."""
    chance = random.Random(seed)
    phase, seconds, found = chance.random() / 10, 0.0, []
    while (seconds := seconds + chance.uniform(0.025, 0.04)) < 3.5:
        counted_until = (seconds - phase) // 0.1 * 0.1 + phase
        energy = sum(watts_at(ms / 1000) for ms in range(round(1000 * counted_until)))
        capped = seconds > 1.4
        found.append(
            Reading(
                seconds,
                sm_mhz=1500 if capped else 1980,
                throttle_bits=0x4 if capped else 0x1,
                energy_millijoules=10**6 + energy,
                milliwatts=1000 * watts_at(seconds),
            )
        )
    return found


def row_of(cards, window=WINDOW):
    row = {"real_time": 1.9, "time_unit": "ms"}
    Trace("H100 SXM", cards, window).add_to([row])
    return row


@pytest.mark.parametrize("seed", range(20))
def test_power_is_that_of_the_settled_work_alone(seed):
    row = row_of([readings(seed)])
    assert row["gpu_power_watts"] == pytest.approx(700, rel=0.02)
    assert row["energy_joules"] == pytest.approx(row["gpu_power_watts"] * 2e-3)


def test_cards_add_up_and_one_without_a_counter_uses_its_sensor():
    pascal = [replace(reading, energy_millijoules=None) for reading in readings()]
    assert row_of([pascal, pascal])["gpu_power_watts"] == pytest.approx(1400)


def test_clocks_are_those_of_the_timed_repetitions():
    assert row_of([readings()])["gpu_throttled"] == 0
    timed = row_of([readings()], replace(WINDOW, is_sample=True))
    assert (timed["gpu_min_clock_mhz"], timed["gpu_throttle_reasons"]) == (1500, "power cap")


@pytest.mark.parametrize(
    ("cards", "window"),
    [([readings()], None), ([readings(), []], WINDOW)],
    ids=["no window", "a card on another node"],
)
def test_energy_is_left_out_without_a_whole_reading(cards, window):
    row = row_of(cards, window)
    assert row.keys().isdisjoint(ENERGY_FIELDS)
    assert "gpu_clock_mhz" in row


def test_energy_that_was_read_over_the_checks_is_kept_but_never_shown():
    new = read_result(Path(__file__).parents[3] / "results/studies/h100-sxm-mps.json")
    assert any("energy_joules" in row.values for row in tabulate(new).measurements)

    rows = [{k: v for k, v in row.items() if k != "energy_window_seconds"} for row in new.rows]
    old = ResultFile(new.path, new.context, rows)
    assert any("energy_joules" in row for row in old.rows)
    assert all(row.values.keys().isdisjoint(ENERGY_FIELDS) for row in tabulate(old).measurements)
