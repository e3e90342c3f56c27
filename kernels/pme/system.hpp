#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "pme/geometry.hpp"

namespace flopwise::pme {

/// A pair-list entry has 27 bits for an atom.
inline constexpr std::size_t kMaxAtoms = 100'000'000;
/// Both directions of every pair are indexed by an int.
inline constexpr std::size_t kMaxExclusions = 1'000'000'000;

/// Amber's conversion. Every energy in this library is in e²/Å, and every force in e²/Å².
inline constexpr double kKcalPerMol = 18.2223 * 18.2223;

struct LennardJones {
  double sigma_angstrom = 0;
  double epsilon = 0;  ///< In e²/Å.
};

/// Point charges in a periodic box.
struct System {
  Box box;
  std::vector<Vec> positions_angstrom;  ///< Not necessarily inside the box.
  std::vector<double> charges_e;
  /// Pairs i < j, sorted, each once. A pair loses the 1/r of its nearest image.
  std::vector<std::array<std::uint32_t, 2>> exclusions;
  /// For each atom, or empty. Excluded pairs have none, and it ends at the cutoff.
  std::vector<LennardJones> lennard_jones = {};

  [[nodiscard]] int atoms() const { return static_cast<int>(charges_e.size()); }
  [[nodiscard]] double net_charge_e() const;
  [[nodiscard]] double sum_of_squared_charges() const;
};

/// Throws InputError, naming the first fault.
void validate(const System& system);

/// Reads and validates the system file of docs/bench-binaries.md.
System read_system_file(const std::filesystem::path& path);

/// Each atom's excluded partners, in ascending order.
class ExcludedPartners {
 public:
  explicit ExcludedPartners(const System& system);
  [[nodiscard]] std::span<const int> of(int atom) const {
    return {partners_.data() + start_[atom], partners_.data() + start_[atom + 1]};
  }

 private:
  std::vector<int> start_;
  std::vector<int> partners_;
};

/// The terms of the Ewald sum in e²/Å.
struct Energy {
  /// erfc(αr)/r and Lennard-Jones of the pairs inside the cutoff that are not excluded.
  double direct = 0;
  double excluded = 0;  ///< −erf(αr)/r of the excluded pairs.
  double reciprocal = 0;
  double self = 0;
  double net_charge = 0;

  [[nodiscard]] double total() const { return direct + excluded + reciprocal + self + net_charge; }
};

}  // namespace flopwise::pme
