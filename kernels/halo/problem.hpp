// Heat diffusion on a box of cells: T' = T + dt·λ·Ci·∇²T, with seven points.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace flopwise::halo {

// By axis: x, y, z. Cells that follow each other in x are adjacent in memory.
template <class T>
using PerAxis = std::array<T, 3>;
using Extent = PerAxis<std::int64_t>;

inline std::int64_t volume(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }

// Beyond a fixed boundary the temperature is 0.
enum class Boundary { fixed, periodic };

struct Problem {
  Extent cells{};
  PerAxis<Boundary> boundaries{};
  PerAxis<double> spacing{1.0, 1.125, 1.25};  // Unequal, so that swapped axes show.
  double conductivity = 1.0;                  // λ
  double most_inverse_capacity = 0.5;         // max Ci

  // dt·λ/h² for each axis, with dt = min h² / (8.1·λ·max Ci).
  PerAxis<double> weights() const;
};

// A field that is a product of one factor for each axis, so that any size is cheap to describe.
struct SeparableField {
  PerAxis<std::vector<double>> factors;

  static SeparableField uniform(const Extent& cells, double value);
};

}  // namespace flopwise::halo
