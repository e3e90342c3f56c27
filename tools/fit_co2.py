"""Fit the built-in CO2 model to Magboltz's drift velocities and gains in Ar/CO2.

    python tools/fit_co2.py TABLE.csv build/default/bin/flopwise-bench-avalanche

writes kernels/avalanche/gas/co2_fit.hpp. TABLE has the columns ar_pct, co2_pct, E_kV_cm, vd_cm_us,
alpha_per_cm and eta_per_cm. A two-term Boltzmann solver does the fitting. The tracker then runs the
fitted gas, and a second fit allows for what the solver got wrong. Argon's two inelastic
cross-sections are scaled too.
"""

import argparse
import csv
import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lu_factor, lu_solve
from scipy.optimize import least_squares

Array = NDArray[np.float64]

HEADER = Path(__file__).resolve().parents[1] / "kernels/avalanche/gas/co2_fit.hpp"
DENSITY_PER_M3 = 101325 / (1.380649e-23 * 293.15)
SPEED_AT_1_EV_M_PER_S = 593096.9584
ELECTRON_MASS_U = 5.48579909e-4
MASS_U = {"ar": 39.948, "co2": 44.009}
SHARING_EV = {"ar": 9.5, "co2": 13.8}
CELLS = 200


@dataclass(frozen=True)
class Process:
    kind: str
    threshold_ev: float
    square_angstrom: Callable[[Array], Array]

    def m2(self, energy_ev: Array) -> Array:
        values = self.square_angstrom(np.maximum(energy_ev, self.threshold_ev))
        return np.where(energy_ev > self.threshold_ev, 1e-20 * values, 0)


@dataclass(frozen=True)
class Curve:
    """Power laws between knots {eV: Å²}, and a straight rise from the threshold to the first."""

    name: str
    kind: str
    threshold_ev: float
    knots: dict[float, float]

    def __call__(self, energy_ev: Array) -> Array:
        energies, values = np.array(list(self.knots.items())).T
        rise = np.minimum((energy_ev - self.threshold_ev) / (energies[0] - self.threshold_ev), 1)
        logarithm = np.interp(np.log(energy_ev + 1e-30), np.log(energies), np.log(values))
        return np.asarray(rise * np.exp(logarithm))


# The starting point, to which the fit is loosely tied: the rough shape of each of CO2's processes.
# fmt: off
START = (
    Curve("Elastic", "elastic", 0, {1e-4: 1600, 0.1: 52, 0.3: 18, 0.6: 7.5, 1.2: 4, 2.2: 4,
                                    3.8: 9, 6: 8, 10: 10, 20: 9, 100: 4, 4096: 0.05}),
    Curve("Bend", "excitation", 0.083, {0.11: 1.6, 0.4: 1, 2: 0.4, 3.8: 1.4, 6: 0.2, 4096: 1e-3}),
    Curve("SymmetricStretch", "excitation", 0.167,
          {0.25: 0.5, 2: 0.2, 3.8: 1.3, 6: 0.1, 4096: 1e-4}),
    Curve("AsymmetricStretch", "excitation", 0.291, {0.4: 1, 1: 0.85, 4: 0.35, 4096: 1e-3}),
    Curve("Resonance", "excitation", 0.6, {2.5: 0.02, 3.8: 1.3, 4.5: 0.8, 6: 0.02, 4096: 1e-6}),
    Curve("LowerLevel", "excitation", 7, {8.2: 0.6, 11: 0.1, 4096: 1e-4}),
    Curve("UpperLevel", "excitation", 10.5, {12.5: 0.75, 25: 1.8, 100: 3, 4096: 0.2}),
    Curve("Ionisation", "ionisation", 13.8,
          {16: 0.14, 20: 0.55, 30: 1.6, 50: 2.7, 110: 3.6, 4096: 0.45}),
    Curve("Attachment", "attachment", 3.3,
          {4.3: 1.5e-3, 5.8: 5e-5, 8.2: 4.3e-3, 10.5: 1e-4, 4096: 1e-8}),
)
# fmt: on


def argon_elastic(e: Array) -> Array:
    low = 6 / (1 + e / 0.1 + (e / 0.6) ** 2) ** 3.3
    high = 1.1 * e**1.4 / (1 + (e / 15) ** 1.2) / np.sqrt(1 + (e / 5.5) ** 2.5 + (e / 60) ** 4.1)
    rest = 0.05 / (1 + e / 10) ** 2 + 0.01 * e**3 / (1 + (e / 12) ** 6)
    return np.asarray(np.abs(low - high) + rest)


def argon_excitation(e: Array) -> Array:
    near = 0.034 * (e - 11.5) ** 1.1 * (1 + (e / 15) ** 2.8) / (1 + (e / 23) ** 5.5)
    return np.asarray(near + 0.023 * (e - 11.5) / (1 + e / 80) ** 1.9)


def argon_ionisation(e: Array) -> Array:
    return np.asarray(970 * (e - 15.8) / (70 + e) ** 2 + 0.06 * (e - 15.8) ** 2 * np.exp(-e / 9))


@dataclass(frozen=True)
class Model:
    argon_excitation_scale: float
    argon_ionisation_scale: float
    curves: list[Curve]

    @classmethod
    def at(cls, parameters: Array) -> "Model":
        """From logarithms of factors: two for argon, and one for each knot but a curve's last."""
        factors = iter(np.exp(parameters).tolist())
        excitation, ionisation = next(factors), next(factors)
        curves = []
        for curve in START:
            moved = {energy: curve.knots[energy] * next(factors) for energy in [*curve.knots][:-1]}
            curves.append(replace(curve, knots=curve.knots | moved))
        return cls(excitation, ionisation, curves)

    def species(self) -> dict[str, list[Process]]:
        excitation, ionisation = self.argon_excitation_scale, self.argon_ionisation_scale
        return {
            "ar": [
                Process("elastic", 0, argon_elastic),
                Process("excitation", 11.5, lambda e: excitation * argon_excitation(e)),
                Process("ionisation", 15.8, lambda e: ionisation * argon_ionisation(e)),
            ],
            "co2": [Process(curve.kind, curve.threshold_ev, curve) for curve in self.curves],
        }


@dataclass(frozen=True)
class Point:
    percent: dict[str, float]
    field_kv_per_cm: float
    drift_cm_per_us: float
    townsend_per_cm: float


def read_table(path: Path) -> list[Point]:
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if not line.startswith("#")]
    return [
        Point(
            {"ar": float(row["ar_pct"]), "co2": float(row["co2_pct"])},
            float(row["E_kV_cm"]),
            float(row["vd_cm_us"]),
            float(row["alpha_per_cm"]) - float(row["eta_per_cm"]),
        )
        for row in csv.DictReader(lines)
        # Pure argon counts only where it multiplies, since only its inelastic terms move.
        if float(row["co2_pct"]) > 0 or float(row["alpha_per_cm"]) > 200
    ]


def landings(process: Process, sharing_ev: float, energy: Array) -> list[tuple[Array, float]]:
    """The energies that electrons have after this process, each with its weight."""
    left = np.maximum(energy - process.threshold_ev, 0)
    if process.kind == "excitation":
        return [(left, 1)]
    if process.kind == "attachment":
        return []
    shares = [sharing_ev * np.tan(u * np.arctan(left / (2 * sharing_ev))) for u in (0.21, 0.79)]
    return [(part, 0.5) for share in shares for part in (share, left - share)]


def solve(species: dict[str, list[Process]], point: Point) -> tuple[float, float]:
    """The drift velocity in cm/µs and the net ionisations per cm, by two-term theory."""
    edges = np.linspace(0, np.sqrt(4 + 1.5 * point.field_kv_per_cm), CELLS + 1) ** 2
    energy, inner = (edges[1:] + edges[:-1]) / 2, edges[1:-1]
    cells = np.arange(CELLS)
    matrix = np.zeros((CELLS, CELLS))  # d(electrons in each cell)/dt, from f in each cell.
    momentum, cooling = np.zeros(CELLS - 1), np.zeros(CELLS - 1)
    for name, processes in species.items():
        density = DENSITY_PER_M3 * point.percent[name] / 100
        for process in processes:
            per_m = density * process.m2(inner)
            momentum += per_m
            if process.kind == "elastic":
                cooling += 2 * ELECTRON_MASS_U / MASS_U[name] * inner**2 * per_m
                continue
            rate = density * process.m2(energy) * energy * np.diff(edges)
            matrix[cells, cells] -= rate
            for landing, weight in landings(process, SHARING_EV[name], energy):
                place = np.interp(landing, energy, cells)
                below = np.minimum(place.astype(int), CELLS - 2)
                matrix[below, cells] += weight * rate * (below + 1 - place)
                matrix[below + 1, cells] += weight * rate * (place - below)

    field_v_per_m = 1e5 * point.field_kv_per_cm
    heating = field_v_per_m**2 * inner / (3 * momentum) / np.diff(energy)
    for source, flux in ((cells[:-1], heating - cooling / 2), (cells[1:], -heating - cooling / 2)):
        matrix[cells[:-1], source] -= flux
        matrix[cells[1:], source] += flux

    # Inverse iteration, from a shift above any growth rate, finds the mode that outlives the rest.
    volume = np.diff(edges**1.5) / 1.5
    factors = lu_factor(np.diag(volume) * field_v_per_m**2 * 1e-9 - matrix, check_finite=False)
    f = np.exp(-energy)
    for _ in range(25):
        f = lu_solve(factors, volume * f, check_finite=False)
        f /= volume @ f
    drift = -field_v_per_m / 3 * float(np.sum(inner / momentum * np.diff(f)))
    return 1e-4 * SPEED_AT_1_EV_M_PER_S * drift, 1e-2 * float(np.sum(matrix @ f)) / drift


def predict(parameters: Array, points: Sequence[Point]) -> Array:
    species = Model.at(parameters).species()
    return np.array([solve(species, point) for point in points])


def fit(parameters: Array, points: Sequence[Point], correction: Array) -> Array:
    wanted = np.array([(point.drift_cm_per_us, point.townsend_per_cm) for point in points])
    tolerance = np.abs(wanted) * [0.02, 0.01] + [0, 1]
    tolerance[[point.percent["co2"] == 0 for point in points]] *= 4

    def residuals(trial: Array) -> Array:
        misfit = (predict(trial, points) * correction - wanted) / tolerance
        # The worst point decides how far the model can be trusted, so large misfits weigh more.
        return np.concatenate([(misfit * np.hypot(1, misfit)).ravel(), trial / 0.25])

    return np.asarray(least_squares(residuals, parameters, max_nfev=6).x)


def track(parameters: Array, points: Sequence[Point], binary: Path) -> Array:
    """What the tracker itself gives, in the units of `solve`."""
    lines = ["flopwise cross-sections 1", "the fit"]
    for name, processes in Model.at(parameters).species().items():
        lines.append(f"species {ELECTRON_MASS_U / MASS_U[name]} {name}")
        for process in processes:
            energy = process.threshold_ev + np.geomspace(1e-5, 4096, 2000)
            lines.append(f"{process.kind} {process.threshold_ev} {len(energy)}")
            lines += [f"{e} {m2}" for e, m2 in zip(energy, process.m2(energy), strict=True)]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gas.txt")
        path.write_text("\n".join(lines), "utf-8")
        for point in points:
            gas = ",".join(f"{name}:{percent:g}" for name, percent in point.percent.items())
            field_td = 1e26 * point.field_kv_per_cm / DENSITY_PER_M3
            command = [str(binary.resolve()), "eval", "swarm", "--precision", "fp32", "--gas", gas]
            command += ["--field-td", str(field_td), "--cross-sections", str(path)]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            result = json.loads(output.splitlines()[-1].removeprefix("@flopwise "))["result"]
            rows.append((1e-4 * result["flux_drift_m_per_s"], result["effective_townsend_per_cm"]))
    return np.array(rows)


_OPENING = """\
// A compact model of CO2, fitted to Magboltz 11.7's drift velocities and gains in Ar/CO2 70:30
// and 80:20. It is not a set of measured cross-sections. Written by tools/fit_co2.py.
#pragma once

#include <span>

#include "avalanche/gas/gas.hpp"

namespace flopwise::avalanche::co2_fit {

struct Knot {
  double energy_ev;
  double square_angstrom;
};

struct Curve {
  ProcessKind kind;
  double threshold_ev;
  std::span<const Knot> knots;
};

// The fit also scales argon's published inelastic cross-sections."""


def header(model: Model) -> str:
    lines = [
        _OPENING,
        f"inline constexpr double kArgonExcitationScale = {model.argon_excitation_scale:.4g};",
        f"inline constexpr double kArgonIonisationScale = {model.argon_ionisation_scale:.4g};\n",
        "// clang-format off",
    ]
    for curve in model.curves:
        knots = [f"{{{energy:g}, {value:.4g}}}," for energy, value in curve.knots.items()]
        lines.append(f"inline constexpr Knot k{curve.name}[] = {{")
        lines += ["    " + " ".join(knots[i : i + 6]) for i in range(0, len(knots), 6)] + ["};"]
    lines.append("\ninline constexpr Curve kCurves[] = {")
    lines += [
        f"    {{ProcessKind::{c.kind}, {c.threshold_ev:g}, k{c.name}}}," for c in model.curves
    ]
    lines.append("};\n// clang-format on\n\n}  // namespace flopwise::avalanche::co2_fit\n")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", type=Path, help="Magboltz's results")
    parser.add_argument(
        "binary", type=Path, nargs="?", help="without it, the solver goes uncorrected"
    )
    parser.add_argument("-o", "--output", type=Path, default=HEADER)
    arguments = parser.parse_args()

    points = read_table(arguments.table)
    correction = np.ones((len(points), 2))
    parameters = fit(np.zeros(2 + sum(len(curve.knots) - 1 for curve in START)), points, correction)
    if arguments.binary:
        solved = predict(parameters, points)
        # A gain near zero is a small difference with a large error, and its ratio means nothing.
        clear = np.abs(solved) > [0, 20]
        correction[clear] = track(parameters, points, arguments.binary)[clear] / solved[clear]
        parameters = fit(parameters, points, correction)
    arguments.output.write_text(header(Model.at(parameters)), "utf-8")

    print("CO2 %  kV/cm   drift cm/µs (table)    net ionisations/cm (table)")
    for point, (drift, townsend) in zip(
        points, predict(parameters, points) * correction, strict=True
    ):
        print(
            f"{point.percent['co2']:5g} {point.field_kv_per_cm:6.0f} {drift:10.2f} "
            f"({point.drift_cm_per_us:5.2f}) {townsend:14.1f} ({point.townsend_per_cm:6.1f})"
        )


if __name__ == "__main__":
    main()
