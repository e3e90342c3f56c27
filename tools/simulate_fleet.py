"""`fleet` on simulated fleets: how often it cries wolf, and how often it finds the slow GPU.

    PYTHONPATH=harness:plots python tools/simulate_fleet.py

prints the table in docs/validation.md. The tests assert on the same seeded simulations.
"""

from dataclasses import dataclass

import numpy as np

from flopwise.fleet.outliers import slowdowns

# The kernel of each case, as `fleet --run` and the quick suite have them.
SHORT = ["triad", "fma", "fma", "link", "link", "avalanche", "halo", "halo", "pme", "pme"]
QUICK = ["triad", "fma", "launch"] * 2 + ["avalanche"] * 18 + ["halo"] * 10 + ["pme"] * 12


@dataclass(frozen=True)
class Fleet:
    gpus: int
    kernels: list[str]
    noise: float = 0.007
    """Between GPUs, in each case."""
    shared_noise: float = 0.0
    """The same for all of a GPU's cases, as when chips differ."""
    rough_share: float = 0.0
    """Of the cases, which have five times the noise."""


FLEETS = {
    "32 GPUs, `--run`, 0.7%": Fleet(32, SHORT),
    "32 GPUs, quick suite, 0.7%": Fleet(32, QUICK),
    "32 GPUs, quick suite, 0.7% common to a GPU's cases": Fleet(32, QUICK, 0.002, 0.007),
    "32 GPUs, quick suite, a fifth of the cases at 3.5%": Fleet(32, QUICK, rough_share=0.2),
    "8 GPUs, `--run`, 0.7%": Fleet(8, SHORT),
    "4 GPUs, `--run`, 0.7%": Fleet(4, SHORT),
    "1000 GPUs, `--run`, 0.7%": Fleet(1000, SHORT),
}


def outcomes(fleet: Fleet, slowdown: float, tries: int) -> float:
    """The share of fleets with any alarm, or with a slowdown, those that name only that fault."""
    generator, hits = np.random.default_rng(1), 0
    cases = len(fleet.kernels)
    for _ in range(tries):
        noise = fleet.noise * np.where(generator.random(cases) < fleet.rough_share, 5, 1)
        times = generator.normal(0, noise, (fleet.gpus, cases))
        times += generator.normal(0, fleet.shared_noise, (fleet.gpus, 1))
        kernel = generator.choice(["avalanche", "halo", "pme"])
        times[0] += np.log1p(slowdown) * (np.array(fleet.kernels) == kernel)
        found = {(s.gpu, fleet.kernels[s.cases[0]]) for s in slowdowns(times, times, fleet.kernels)}
        hits += found == {(0, kernel)} if slowdown else bool(found)
    return hits / tries


def main() -> None:
    print("| Fleet and its noise | False alarms | 5% found | 20% found |\n|---|--:|--:|--:|")
    for name, fleet in FLEETS.items():
        tries = 1000 if fleet.gpus < 100 else 200
        rates = (f"{outcomes(fleet, slowdown, tries):.1%}" for slowdown in (0, 0.05, 0.2))
        print(f"| {name} | {' | '.join(rates)} |")


if __name__ == "__main__":
    main()
