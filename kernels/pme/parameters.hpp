#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "pme/system.hpp"

namespace flopwise::pme {

inline constexpr int kMinOrder = 4;
inline constexpr int kMaxOrder = 6;
inline constexpr double kMaxGridPoints = 1 << 30;

struct Parameters {
  double cutoff_angstrom = 0;
  double alpha_per_angstrom = 0;
  int order = 0;  ///< Of the B-splines: the grid points that an atom touches along each axis.
  Vec3<int> grid;
  /// Lists and sorting hold while no atom has moved more than half of this.
  double skin_angstrom = 0;

  [[nodiscard]] double grid_points() const { return 1.0 * grid.x * grid.y * grid.z; }
  /// Of the pair list.
  [[nodiscard]] double range_angstrom() const { return cutoff_angstrom + skin_angstrom; }
};

/// Throws InputError if the parameters are senseless, or do not suit the box or the ranks.
void validate(const Parameters& parameters, const Box& box, int ranks);

/// Amber's defaults: order 4, 8 Å and erfc(αr)/r = 1e-6/Å at the cutoff. The grid has a point at
/// least every Å, unless one is given. A box too small for 8 Å gets the same settings to scale.
Parameters amber_parameters(const Box& box, std::optional<Vec3<int>> grid = {});

/// The same at the settings of OpenMM's benchmark: order 5, 9 Å and 1e-5/Å.
Parameters openmm_parameters(const Box& box, std::optional<Vec3<int>> grid = {});

/// The choices that the user has made.
struct Preferences {
  std::optional<double> cutoff_angstrom;
  std::optional<int> order;
};

/// The size of the energy of water with the system's charges and mean spacing, in e²/Å.
double typical_energy(const System& system);

/// Throws InputError unless `tolerance` is from `least` to 0.1.
void validate_tolerance(double tolerance, double least);

/// Parameters for an energy that is wrong by less than about `error` (e²/Å). Not validated.
/// Throws InputError for a preferred cutoff that would list too many pairs.
Parameters parameters_for_error(const System& system, double error, const Preferences& preferences,
                                int ranks);

/// What the cutoff and the grid cost the energy, in e²/Å, by the estimates that choose them.
double estimated_error(const System& system, const Parameters& parameters);

/// The subject of a sentence about the memory that the grid takes.
std::string grid_in_words(const Parameters& parameters);

}  // namespace flopwise::pme
