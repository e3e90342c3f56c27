// Who holds what, and what they send each other. Host code that knows no backend.
#pragma once

#include <vector>

#include "pme/clusters.hpp"
#include "pme/solver.hpp"

namespace flopwise::pme {

/// The rows of an array that one message carries. No row is in it twice.
struct Leg {
  int peer = 0;
  int tag = 0;
  std::vector<int> rows;
};

struct Traffic {
  std::vector<Leg> sends;
  std::vector<Leg> receives;
};

/// One of `count` equal slabs along a. `index` is −1 on a rank that has none.
struct Slab {
  int index = 0;
  int count = 1;

  bool exists() const { return index >= 0; }
};

/// One rank's atoms: those that it owns, then copies of others'.
struct AtomShare {
  Slab direct;
  Slab mesh;
  int own = 0;
  int on_mesh = 0;         ///< It spreads and gathers this many, from the first.
  std::vector<int> atoms;  ///< Their numbers in the system.
  std::vector<int> slabs;  ///< Their owners' slabs, unless they move.
  std::vector<int> partner_start;
  std::vector<Partner> partners;
  Traffic positions;  ///< From owners to copies. Forces go the other way.
  /// Whether atoms come and go. Some places are then empty, and an atom's slab is where it lies.
  bool moves = false;
  int spare_planes = 0;  ///< How far outside its slab an atom on the mesh may be.

  int size() const { return static_cast<int>(atoms.size()); }
};

AtomShare share_atoms(const System& system, const Parameters& parameters, Split split, int rank,
                      int ranks);

/// One rank's part of the grid: planes along a, and after the transposition rows along b.
struct GridShare {
  int first_plane = 0;
  int planes = 0;
  int first_tiled_plane = 0;
  /// Its atoms lie in these. They are the spare ones and its own, and one more if a slab splits
  /// one.
  int tiled_planes = 0;
  int planes_below = 0;  ///< The halo before its first plane.
  int stored_planes = 0;
  int first_row = 0;
  int rows = 0;
  Traffic halo;       ///< Planes, from the halos to their owners.
  Traffic transpose;  ///< Runs of waves along c, from planes to lines.
};

GridShare share_grid(const Parameters& parameters, const Slab& slab, int spare_planes);

}  // namespace flopwise::pme
