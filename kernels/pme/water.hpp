#pragma once

#include <cstdint>

#include "pme/system.hpp"

namespace flopwise::pme {

/// Rigid TIP3P molecules at random places, no two oxygens within 2.4 Å, and turned at random. The
/// three pairs of each molecule are excluded. A seed gives the same water on every machine.
System make_water(int molecules, const Vec& edges_angstrom, std::uint64_t seed);

}  // namespace flopwise::pme
