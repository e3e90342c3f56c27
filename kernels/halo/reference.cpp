#include "halo/reference.hpp"

namespace flopwise::halo {
namespace {

template <class Function>
std::vector<double> for_all_cells(const Extent& cells, Function value_at) {
  std::vector<double> values;
  for (std::int64_t z = 0; z < cells[2]; ++z) {
    for (std::int64_t y = 0; y < cells[1]; ++y) {
      for (std::int64_t x = 0; x < cells[0]; ++x) values.push_back(value_at(Extent{x, y, z}));
    }
  }
  return values;
}

double value_of(const SeparableField& field, const Extent& cell) {
  return field.factors[0][cell[0]] * field.factors[1][cell[1]] * field.factors[2][cell[2]];
}

}  // namespace

std::vector<double> reference_diffusion(const Problem& problem, const SeparableField& temperature,
                                        const SeparableField& inverse_capacity, int steps) {
  const Extent& cells = problem.cells;
  const PerAxis<double> weights = problem.weights();
  std::vector<double> now =
      for_all_cells(cells, [&](const Extent& cell) { return value_of(temperature, cell); });

  const auto at = [&](Extent cell, int axis, int shift) {
    cell[axis] += shift;
    if (cell[axis] < 0 || cell[axis] == cells[axis]) {
      if (problem.boundaries[axis] == Boundary::fixed) return 0.0;
      cell[axis] = (cell[axis] + cells[axis]) % cells[axis];
    }
    return now[(cell[2] * cells[1] + cell[1]) * cells[0] + cell[0]];
  };
  for (int step = 0; step < steps; ++step) {
    now = for_all_cells(cells, [&](const Extent& cell) {
      const double centre = at(cell, 0, 0);
      double flow = 0;
      for (int axis = 0; axis < 3; ++axis) {
        flow += weights[axis] * (at(cell, axis, -1) - 2 * centre + at(cell, axis, +1));
      }
      return centre + value_of(inverse_capacity, cell) * flow;
    });
  }
  return now;
}

}  // namespace flopwise::halo
