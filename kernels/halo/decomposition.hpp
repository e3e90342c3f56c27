// Cutting the box into one block for each rank.
#pragma once

#include <array>

#include "halo/problem.hpp"

namespace flopwise::halo {

// Face 2·axis is the low one, and 2·axis + 1 the high one.
inline constexpr int kFaces = 6;
inline constexpr int kNoNeighbour = -1;

using ProcessGrid = PerAxis<int>;

// The most even grid that splits at most `dimensions` axes. z is split most and x least, since
// an x face is scattered over memory.
ProcessGrid balanced_grid(int ranks, int dimensions = 3);

struct Decomposition {
  ProcessGrid grid{1, 1, 1};
  // Where false, no block talks to another along that axis, and each has fixed boundaries of its
  // own: the same arithmetic without the communication.
  PerAxis<bool> exchanges{true, true, true};
};

struct Block {
  Extent first{};
  Extent cells{};
  std::array<int, kFaces> neighbours{};
  Decomposition decomposition{};  // That it is a block of.

  // The part of a field over the whole box that lies in this block.
  SeparableField part_of(const SeparableField& field) const;
};

// Where the part at `place` starts, when `cells` are cut into `parts`.
inline std::int64_t first_cell(std::int64_t cells, int place, int parts) {
  return cells * place / parts;
}

// Sizes along an axis differ by at most one. Throws Unavailable if a block would be empty.
Block block_of(const Problem& problem, const Decomposition& decomposition, int rank);

}  // namespace flopwise::halo
