// The grid cut into tiles. A tile's atoms touch only its window, which is small enough for shared
// memory or the first cache, so spreading and gathering go to the grid once for each window point
// and not order³ times for each atom.
#pragma once

#include "pme/geometry.hpp"

namespace flopwise::pme {

inline constexpr int kTileX = 8;
inline constexpr int kTileY = 16;
inline constexpr int kTileZ = 16;
/// Atoms are sorted by tile, and within it as the backend likes: see TileKernels::bin_in_tile.
inline constexpr int kBinsPerTile = 128;

/// A window is its tile, the reach of the splines, and one point each way for atoms that have
/// moved.
FLOPWISE_HD constexpr int window_edge(int tile_edge, int order) { return tile_edge + order + 1; }

/// The image of `point` among the `period` points from `first`, if it is at most a period away.
FLOPWISE_HD int wrapped(int point, int first, int period) {
  return point + (point < first ? period : 0) - (point >= first + period ? period : 0);
}

/// Where an atom's splines begin in its window, and how far past that point the atom is.
template <class Real>
struct Placement {
  Vec3<int> point;
  Vec3<Real> offset;
};

/// The tiles of one rank's slab, and the part of the grid that it stores.
template <class Real>
struct Tiling {
  Lattice<Real> lattice;
  Vec3<int> extent;  ///< The points that the tiles cover.
  Vec3<int> stored;  ///< The points in memory. Indices wrap around at these.
  int all_planes;    ///< Of the whole grid.
  int first_plane;   ///< Of the first tile, in the whole grid.
  int planes_below;  ///< Stored before that one.
  int order;

  FLOPWISE_HD Vec3<int> tiles() const {
    return {ceil_div(extent.x, kTileX), ceil_div(extent.y, kTileY), ceil_div(extent.z, kTileZ)};
  }
  FLOPWISE_HD int count() const { return tiles().x * tiles().y * tiles().z; }

  template <class Kernels>
  FLOPWISE_HD int bin_of(const Vec3<Real>& position) const {
    const Vec3<Real> u = lattice.coordinates(position);
    const int beside = std::max(all_planes - extent.x, 0) / 2;
    const int x =
        clamped(wrapped(floor_to_int(u.x) - first_plane, -beside, all_planes), 0, extent.x - 1);
    const int y = clamped(wrapped(floor_to_int(u.y), 0, extent.y), 0, extent.y - 1);
    const int z = clamped(wrapped(floor_to_int(u.z), 0, extent.z), 0, extent.z - 1);
    const int tile = (x / kTileX * tiles().y + y / kTileY) * tiles().z + z / kTileZ;
    return tile * kBinsPerTile + Kernels::bin_in_tile({x % kTileX, y % kTileY, z % kTileZ}, order);
  }

  /// The first point of a tile's window, in the whole grid.
  FLOPWISE_HD Vec3<int> corner(int tile) const {
    const Vec3<int> n = tiles();
    return {first_plane + tile / n.z / n.y * kTileX - 1, tile / n.z % n.y * kTileY - 1,
            tile % n.z * kTileZ - 1};
  }

  /// What a point of the whole grid along `axis` adds to an index into the stored grid.
  FLOPWISE_HD int address(int axis, int point) const {
    if (axis == 0)
      return modulo(point - first_plane + planes_below, stored.x) * stored.y * stored.z;
    return axis == 1 ? modulo(point, stored.y) * stored.z : modulo(point, stored.z);
  }

  /// Clamping keeps an atom that has strayed too far inside the memory, though its result is wrong.
  FLOPWISE_HD Placement<Real> place(const Vec3<Real>& position, const Vec3<int>& from) const {
    const Vec3<Real> u = lattice.coordinates(position);
    const Vec3<Real> below{std::floor(u.x), std::floor(u.y), std::floor(u.z)};
    const Vec3<int> point = below.template as<int>() - from;
    const auto in_window = [](int i, int last, int period) {
      return clamped(i + (i < 0 ? period : 0) - (i > last ? period : 0), 0, last);
    };
    return {{in_window(point.x, kTileX + 1, all_planes), in_window(point.y, kTileY + 1, extent.y),
             in_window(point.z, kTileZ + 1, extent.z)},
            u - below};
  }
};

/// The input of spreading and gathering.
template <class Real>
struct TiledAtoms {
  Tiling<Real> tiling;
  const Quad<Real>* atoms;
  const int* order;  ///< The atoms, by bin.
  const int* bin_start;
  Real largest_charge;

  FLOPWISE_HD int begin(int tile) const { return bin_start[tile * kBinsPerTile]; }
  FLOPWISE_HD int end(int tile) const { return begin(tile + 1); }
};

template <class Real>
struct alignas(2 * sizeof(Real)) Wave {
  Real re;
  Real im;
};

/// One rank's share of the 3-D FFT: 2-D transforms of its planes, and transforms along x of lines
/// that lie side by side. On one rank the planes' output is the lines' input.
template <class Real>
struct FftLayout {
  Vec3<int> grid;
  int planes;
  int lines;
  Real* real_planes;
  Wave<Real>* wave_planes;
  Wave<Real>* wave_lines;
  bool may_time_plans;  ///< If not, every run gets the same algorithm, and so the same rounding.
};

enum class Direction { forward, backward };

}  // namespace flopwise::pme
