#include "halo/decomposition.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace flopwise::halo {

ProcessGrid balanced_grid(int ranks, int dimensions) {
  ProcessGrid best{1, 1, ranks};
  for (int x = 1; x * x * x <= ranks && (x == 1 || dimensions == 3); ++x) {
    for (int y = x; x * y * y <= ranks && dimensions > 1; ++y) {
      const int z = ranks / (x * y);
      if (x * y * z == ranks && x + y + z < best[0] + best[1] + best[2]) best = {x, y, z};
    }
  }
  return best;
}

SeparableField Block::part_of(const SeparableField& field) const {
  SeparableField part;
  for (int axis = 0; axis < 3; ++axis) {
    const auto begin = field.factors[axis].begin() + first[axis];
    part.factors[axis].assign(begin, begin + cells[axis]);
  }
  return part;
}

Block block_of(const Problem& problem, const Decomposition& decomposition, int rank) {
  Block block{.decomposition = decomposition};
  int stride = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const int parts = decomposition.grid[axis];
    const std::int64_t cells = problem.cells[axis];
    if (cells < parts) {
      throw Unavailable(
          fmt::format("{} cells along {} cannot be shared by {} ranks", cells, "xyz"[axis], parts));
    }
    const int place = rank / stride % parts;
    block.first[axis] = first_cell(cells, place, parts);
    block.cells[axis] = first_cell(cells, place + 1, parts) - block.first[axis];
    for (const int side : {0, 1}) {
      const int next = place + 2 * side - 1;
      const bool connected =
          decomposition.exchanges[axis] &&
          ((next >= 0 && next < parts) || problem.boundaries[axis] == Boundary::periodic);
      block.neighbours[2 * axis + side] =
          connected ? rank + ((next + parts) % parts - place) * stride : kNoNeighbour;
    }
    stride *= parts;
  }
  return block;
}

}  // namespace flopwise::halo
