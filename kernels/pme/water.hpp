#pragma once

#include <cstdint>
#include <numbers>
#include <random>

#include "pme/system.hpp"

namespace flopwise::pme {

inline constexpr double kBondAngstrom = 0.9572;
inline constexpr double kHalfAngleRad = 104.52 / 2 * std::numbers::pi / 180;
inline constexpr double kHydrogenChargeE = 0.417;

/// The standard fixes the engine's output, but not what its distributions make of it.
inline double uniform(std::mt19937_64& engine) {
  return static_cast<double>(engine() >> 11) * 0x1p-53;
}

/// Appends a molecule's charges and exclusions. The oxygen is first.
void add_water(System& system, const std::array<Vec, 3>& sites);

/// Rigid TIP3P molecules at random places, no two oxygens within 2.4 Å, and turned at random. The
/// three pairs of each molecule are excluded. A seed gives the same water on every machine.
System make_water(int molecules, const Vec& edges_angstrom, std::uint64_t seed);

}  // namespace flopwise::pme
