// The foil of Garfield++'s GemGPU example, and its electric potential.
#pragma once

#include <array>
#include <cstddef>
#include <numbers>
#include <vector>

namespace flopwise::avalanche::gem {

// A hole lies on the z axis and the foil is centred on z = 0. Electrons drift towards −z.
inline constexpr double kPitchUm = 140;
inline constexpr double kRowUm = kPitchUm * std::numbers::sqrt3 / 2;  // Between rows of holes.
inline constexpr double kKaptonTopUm = 25;
inline constexpr double kCopperTopUm = 30;
inline constexpr double kWaistRadiusUm = 25;
inline constexpr double kMouthRadiusUm = 35;
inline constexpr double kCopperRadiusUm = 40;
inline constexpr double kConeSlope = (kMouthRadiusUm - kWaistRadiusUm) / kKaptonTopUm;
inline constexpr double kKaptonPermittivity = 4;

inline constexpr double kPlanesUm = 1000;  // The cathode lies this far above, and the anode below.
inline constexpr double kCathodeV = -200;
inline constexpr double kUpperCopperV = -150;
inline constexpr double kLowerCopperV = 150;
inline constexpr double kAnodeV = 350;

inline constexpr double kStartUm = 200;
inline constexpr double kTrackedTopUm = 250;
inline constexpr double kTrackedBottomUm = -100;

// Node values over the quarter cell from one hole's axis to the next one's, whose sides are
// mirrors.
struct Potential {
  std::size_t nx = 0;
  std::size_t ny = 0;
  std::vector<double> z_um;
  std::vector<double> volts;

  double dx_um() const { return kPitchUm / 2 / static_cast<double>(nx - 1); }
  double dy_um() const { return kRowUm / static_cast<double>(ny - 1); }
  std::size_t index(std::size_t i, std::size_t j, std::size_t k) const {
    return (k * ny + j) * nx + i;
  }
  // The layer of cells that holds this height, or the nearest.
  std::size_t layer(double at_z_um) const;
  // The field of the trilinear potential, anywhere above, below or in the foil.
  std::array<double, 3> field_kv_per_cm(const std::array<double, 3>& position_um) const;
};

// Solves ∇·ε∇V = 0 by finite volumes, with this many cells across the copper's thickness.
Potential solve_potential(int cells_per_copper);

// The workload's potential. It is solved on first use and kept.
const Potential& potential();

}  // namespace flopwise::avalanche::gem
