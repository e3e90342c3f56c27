// The electric potential of the built-in GEM.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "avalanche/field/foil.hpp"

namespace flopwise::avalanche::gem {

// Node values over the quarter cell from one hole's axis to the next one's, whose sides are
// mirrors.
struct Potential {
  Foil foil;
  std::size_t nx = 0;
  std::size_t ny = 0;
  std::vector<double> z_um;
  std::vector<double> volts;

  double dx_um() const { return foil.pitch_um / 2 / static_cast<double>(nx - 1); }
  double dy_um() const { return foil.row_um() / static_cast<double>(ny - 1); }
  std::size_t index(std::size_t i, std::size_t j, std::size_t k) const {
    return (k * ny + j) * nx + i;
  }
  // The layer of cells that holds this height, or the nearest.
  std::size_t layer(double at_z_um) const;
  // The field of the trilinear potential, anywhere above, below or in the foil.
  std::array<double, 3> field_kv_per_cm(const std::array<double, 3>& position_um) const;
};

// Solves ∇·ε∇V = 0 by finite volumes, on a grid whose spacing divides the foil's layers.
Potential solve_potential(const Foil& foil, double spacing_um);

// On the foil's own grid. It is solved on first use and kept.
const Potential& potential(const Foil& foil);

}  // namespace flopwise::avalanche::gem
