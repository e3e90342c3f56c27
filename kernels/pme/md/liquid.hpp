// A box of moving water on the host: where a run starts, and what it is read back as.
#pragma once

#include <cstdint>
#include <vector>

#include "pme/md/rigid_water.hpp"
#include "pme/parameters.hpp"

namespace flopwise::pme::md {

inline constexpr double kKelvin = 300;
/// Of the smallest cell that relaxed_water repeats.
inline constexpr int kLeastCellAtoms = 500;

struct Liquid {
  Box box;  ///< Rectangular.
  std::vector<Molecule<double>> molecules;

  [[nodiscard]] Vec edges() const { return {box.a.x, box.b.y, box.c.z}; }
  [[nodiscard]] int atoms() const { return kSites * static_cast<int>(molecules.size()); }

  /// In e²/Å.
  [[nodiscard]] double kinetic_energy() const;
  [[nodiscard]] double kelvin() const;

  /// Draws every velocity afresh, with no net momentum and at exactly that temperature.
  void thermalise(double kelvin, std::uint64_t seed);

  /// Its atoms, with their charges, Lennard-Jones parameters and exclusions.
  [[nodiscard]] System system() const;
};

/// Water at about kKelvin. A cell of some 300 molecules is packed at random, relaxed for a few
/// picoseconds on one CPU thread, and repeated to fill the box, which takes a second or two for any
/// box. The copies get velocities of their own.
Liquid relaxed_water(int molecules, const Vec& edges_angstrom, std::uint64_t seed);

}  // namespace flopwise::pme::md
