#include "halo/problem.hpp"

#include <algorithm>

namespace flopwise::halo {

PerAxis<double> Problem::weights() const {
  const double finest = std::ranges::min(spacing);
  const double dt = finest * finest / (8.1 * conductivity * most_inverse_capacity);
  PerAxis<double> result{};
  for (int axis = 0; axis < 3; ++axis) {
    result[axis] = dt * conductivity / (spacing[axis] * spacing[axis]);
  }
  return result;
}

SeparableField SeparableField::uniform(const Extent& cells, double value) {
  return {{std::vector<double>(cells[0], value), std::vector<double>(cells[1], 1.0),
           std::vector<double>(cells[2], 1.0)}};
}

}  // namespace flopwise::halo
