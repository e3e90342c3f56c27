"""Print a made-up gas of 200 processes in LXCat's form, to time as many as Garfield++ tracks.

python tools/make_large_gas.py > large.txt
flopwise run --gem --gas Large --cross-sections large.txt
"""

EXCITATIONS, VIBRATIONS = 198, 20
HIGHEST_EV = 4096


def block(kind: str, parameter: float, points: list[tuple[float, float]]) -> str:
    rows = "".join(f"{energy_ev:g} {area_m2:g}\n" for energy_ev, area_m2 in points)
    return f"{kind}\nLarge\n{parameter:g}\n-----\n{rows}-----\n"


def above(kind: str, threshold_ev: float, peak_m2: float) -> str:
    points = [(threshold_ev, 0), (3 * threshold_ev, peak_m2), (HIGHEST_EV, peak_m2 / 10)]
    return block(kind, threshold_ev, points)


def main() -> None:
    print(block("ELASTIC", 1.4e-5, [(0, 2e-20), (12, 1.4e-19), (100, 2e-20), (HIGHEST_EV, 1e-21)]))
    for level in range(EXCITATIONS):
        is_vibration = level < VIBRATIONS
        threshold_ev = 0.08 + 0.01 * level if is_vibration else 11 + 0.02 * level
        print(above("EXCITATION", threshold_ev, 2e-22 if is_vibration else 6e-23))
    print(above("IONIZATION", 15.8, 2.5e-20))


if __name__ == "__main__":
    main()
