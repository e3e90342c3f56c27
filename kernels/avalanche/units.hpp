// The tracker's units. Lengths are in µm and energies in eV. A velocity u is in √eV, so that u² is
// the energy, and time is in ticks: the time in which a 1 eV electron flies 1 µm. Everything is
// then near 1, where SI products would underflow in FP32, and the equations of motion have no
// constants.
#pragma once

namespace flopwise::avalanche {

inline constexpr double kSpeedAtOneEvMPerS = 593096.9584;
inline constexpr double kSecondsPerTick = 1e-6 / kSpeedAtOneEvMPerS;
inline constexpr double kNsPerTick = 1e9 * kSecondsPerTick;

inline constexpr double kUsualTorr = 760;
inline constexpr double kUsualKelvin = 293.15;
// Of an ideal gas there.
inline constexpr double kGasDensityPerM3 = 101325.0 / (1.380649e-23 * kUsualKelvin);
inline constexpr double kTdPerKvPerCm = 1e5 / kGasDensityPerM3 / 1e-21;
inline constexpr double kVPerUmPerKvPerCm = 0.1;

// du/dt in √eV per tick, in a field of this strength.
constexpr double acceleration(double field_kv_per_cm) {
  return 0.5 * kVPerUmPerKvPerCm * field_kv_per_cm;
}

}  // namespace flopwise::avalanche
