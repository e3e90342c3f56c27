// Who sends which cells to whom, when every block keeps several layers of ghost cells.
//
// Several steps reach across edges and corners too, and past a neighbour that is thinner than the
// layers. So each ghost cell comes straight from the rank that owns it, and one round is enough.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "halo/decomposition.hpp"

namespace flopwise::halo {

// Cells, counted from a block's own first one. Ghost cells lie below 0 or past the block's size.
struct Box {
  Extent first{};
  Extent cells{};
};

// By peer, the boxes of one message, in an order that both ends agree on. A peer may be this rank.
using Parcels = std::map<int, std::vector<Box>>;

struct GhostPlan {
  Parcels sends;
  Parcels receives;  // No cell beyond a fixed boundary is among them.
};

GhostPlan ghost_plan(const Problem& problem, const Decomposition& decomposition, int rank,
                     int layers);

}  // namespace flopwise::halo
