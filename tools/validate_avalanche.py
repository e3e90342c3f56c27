"""Hold the avalanche against published swarms, Magboltz and Garfield++, at full statistics.

    python tools/validate_avalanche.py build/default/bin/flopwise-bench-avalanche --backend gpu

prints each deviation beside its limit, and exits with 1 if one is over. The tests run a small part.
"""

import argparse
import csv
import json
import math
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Result = dict[str, float]

PRECISIONS = ("fp32", "fp64")
TD_PER_KV_CM = 1e26 * 1.380649e-23 * 293.15 / 101325
SWARM_LIMITS = {
    "mean_energy_ev": 0.01,
    "flux_drift_m_per_s": 0.01,
    "bulk_drift_m_per_s": 0.01,
    "nd_transverse_per_m_s": 0.05,
    "nd_longitudinal_per_m_s": 0.05,
    "net_rate_m3_per_s": 0.02,
}
MODEL_GASES = {  # The values of SWARM_LIMITS' quantities, or 0 where there is none.
    ("reid", 1): (0.1015, 12720, 12720, 0.975e24, 0.759e24, 0),
    ("reid", 12): (0.2688, 68390, 68390, 1.134e24, 0.569e24, 0),
    ("lucas-saelee-f0", 10): (5.57, 73200, 73200, 2.72e25, 2.66e25, 0),
    ("lucas-saelee-f1", 10): (4.969, 73200, 94700, 2.72e25, 2.93e25, 2.42e-17),
    ("ness-robson", 10): (5.44, 73300, 70200, 0, 0, -1.62e-17),
    ("maxwell", 1): (0.72916, 5931, 5931, 2.8831e24, 2.8831e24, 0),
}


@dataclass(frozen=True)
class Trial:
    """One `eval` command, and for some of its results the wanted value and the limit."""

    command: str
    wanted: dict[str, tuple[float, float]]


def model_trials() -> Iterator[Trial]:
    for (gas, field_td), values in MODEL_GASES.items():
        pairs = zip(SWARM_LIMITS.items(), values, strict=True)
        wanted = {name: (value, limit) for (name, limit), value in pairs if value}
        for precision in PRECISIONS:
            yield Trial(f"swarm --gas {gas} --field-td {field_td} --precision {precision}", wanted)


def magboltz_trials(table: Path) -> Iterator[Trial]:
    lines = [line for line in table.read_text("utf-8-sig").splitlines() if not line.startswith("#")]
    for row in csv.DictReader(lines):
        if float(row["co2_pct"]) == 0:
            continue
        field = float(row["E_kV_cm"])
        wanted = {"flux_drift_m_per_s": (1e4 * float(row["vd_cm_us"]), 0.1)}
        if field >= 30:
            townsend = float(row["alpha_per_cm"]) - float(row["eta_per_cm"])
            wanted["effective_townsend_per_cm"] = (townsend, 0.05 if field >= 40 else 0.1)
        gas = f"ar:{row['ar_pct']},co2:{row['co2_pct']}"
        yield Trial(
            f"swarm --gas {gas} --field-td {field * TD_PER_KV_CM:.5g} --precision fp32", wanted
        )


def gain_trials(events: int) -> Iterator[Trial]:
    gap = "gap --gas ar:70,co2:30 --field-kv-cm 40 --gap-um 100"
    for command, wanted in (
        (gap, {"gain": (15.87, 0.15), "arrival_time_ns": (0.702, 0.1), "sigma_x_um": (16.6, 0.1)}),
        ("gem", {"gain": (4.3, 0.3), "central_field_kv_per_cm": (37.0, 0.03)}),
    ):
        # Different seeds, so that the two precisions are independent samples.
        for seed, precision in enumerate(PRECISIONS, start=1):
            yield Trial(
                f"{command} --events {events} --seed {seed} --precision {precision}", wanted
            )


def judge(name: str, found: float, error: float, wanted: float, limit: float) -> bool:
    deviation = found / wanted - 1
    passed = abs(deviation) <= limit
    print(
        f"  {name:26} {found:<11.5g} {deviation:+7.2%} ± {abs(error / wanted):.2%}"
        f"  (limit {limit:.1%}){'' if passed else '  FAILED'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("--backend", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--magboltz", type=Path, help="the table that tools/fit_co2.py reads")
    parser.add_argument("--events", type=int, default=1_000_000, help="for each gain; 0 for none")
    parser.add_argument("--jobs", type=int, default=1, help="commands to run at once")
    arguments = parser.parse_args()

    def evaluate(trial: Trial) -> Result:
        command = [
            arguments.binary.resolve(),
            "eval",
            *trial.command.split(),
            "--backend",
            arguments.backend,
        ]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        return dict(json.loads(output.splitlines()[-1].removeprefix("@flopwise "))["result"])

    trials = [*model_trials()]
    trials += magboltz_trials(arguments.magboltz) if arguments.magboltz else []
    trials += gain_trials(arguments.events) if arguments.events else []
    verdicts = []
    earlier: Result = {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for trial, result in zip(trials, pool.map(evaluate, trials), strict=True):
            print(trial.command)
            for name, wanted in trial.wanted.items():
                verdicts.append(judge(name, result[name], result.get(f"{name}_error", 0), *wanted))
            if "gain" in result and trial.command.endswith("fp64"):
                error = math.hypot(earlier["gain_error"], result["gain_error"])
                verdicts.append(judge("FP32's gain", earlier["gain"], error, result["gain"], 0.005))
            earlier = result
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
