// Spreading and gathering. Both are bound by loads and stores: order² unaligned rows for each atom.
// A thread works in a copy of a tile's window, where the strides are constants and nothing wraps
// around, and a row of an atom's points is one vector, or two.
#include <bit>
#include <map>

#include "core/simd.hpp"
#include "pme/cpu/device.hpp"
#include "pme/spline.hpp"

namespace flopwise::pme::cpu {
namespace {

/// An atom's weights or slopes along one axis, in lanes, padded with zeros.
template <class Real, int Order>
struct Row {
  static constexpr int kWidth = std::min(Order > 4 ? 8 : 4, kLanes<Real>);
  static constexpr int kParts = ceil_div(Order, kWidth);
  static constexpr SplineTable<Real, Order> kTable = spline_table<Real, Order>();
  using Part = Lanes<Real, kWidth>;

  std::array<Part, kParts> parts;

  template <int Terms, class Table>
  static FLOPWISE_HD Row evaluate(const Table& table, Real offset) {
    Row row;
    FLOPWISE_UNROLL
    for (int p = 0; p < kParts; ++p) {
      row.parts[p] = horner<Terms>(
          offset, [&](int power) { return load<Real, kWidth>(&table[power][p * kWidth]); });
    }
    return row;
  }
  static FLOPWISE_HD Row weights(Real offset) { return evaluate<Order>(kTable.weight, offset); }
  static FLOPWISE_HD Row slopes(Real offset) { return evaluate<Order - 1>(kTable.slope, offset); }

  FLOPWISE_HD Real operator[](int point) const { return parts[point / kWidth][point % kWidth]; }
};

template <class Real, int Order>
class Window {
 public:
  static constexpr int kX = window_edge(kTileX, Order);
  static constexpr int kY = window_edge(kTileY, Order);
  static constexpr int kZ = window_edge(kTileZ, Order);
  /// The padding of the last atom's row must fit too.
  static constexpr int kRowStride = round_up(kTileZ + 1 + (Order > 4 ? 8 : 4), 4);
  static constexpr int kPlaneStride = kY * kRowStride;

  Real* at(const Vec3<int>& point) {
    return &values_[point.x * kPlaneStride + point.y * kRowStride + point.z];
  }
  void clear() { values_.fill(0); }

  /// Calls `visit(value in the window, index in the grid)` for every point.
  template <class Visit>
  void for_points(const Tiling<Real>& tiling, const Vec3<int>& corner, Visit visit) {
    std::array<int, kY> y_address{};
    for (int y = 0; y < kY; ++y) y_address[y] = tiling.address(1, corner.y + y);
    for (int z = 0; z < kZ;) {
      const int z_address = tiling.address(2, corner.z + z);
      const int length = std::min(kZ - z, tiling.stored.z - z_address);
      for (int x = 0; x < kX; ++x) {
        const int xz_address = tiling.address(0, corner.x + x) + z_address;
        for (int y = 0; y < kY; ++y) {
          Real* const row = at({x, y, z});
          const std::ptrdiff_t address = xz_address + y_address[y];
#pragma omp simd
          for (int k = 0; k < length; ++k) visit(row[k], address + k);
        }
      }
      z += length;
    }
  }

 private:
  alignas(64) std::array<Real, std::size_t{kX} * kPlaneStride> values_{};
};

template <class Real, int Order>
void spread_tile(const TiledAtoms<Real>& tiled, int tile, Window<Real, Order>& window) {
  using Weights = Row<Real, Order>;
  const Tiling<Real> tiling = tiled.tiling;
  const Vec3<int> corner = tiling.corner(tile);
  for (int slot = tiled.begin(tile), end = tiled.end(tile); slot < end; ++slot) {
    const Quad<Real> atom = tiled.atoms[tiled.order[slot]];
    const Placement<Real> place = tiling.place(atom.xyz(), corner);
    const Weights x = Weights::weights(place.offset.x);
    const Weights y = Weights::weights(place.offset.y);
    const Weights z = Weights::weights(place.offset.z);
    FLOPWISE_UNROLL
    for (int p = 0; p < Weights::kParts; ++p) {
      Real* const first = window.at(place.point) + p * Weights::kWidth;
      FLOPWISE_UNROLL
      for (int j = 0; j < Order; ++j) {
        const typename Weights::Part charges = y[j] * (atom.w * z.parts[p]);
        FLOPWISE_UNROLL
        for (int i = 0; i < Order; ++i) {
          Real* const row = first + i * window.kPlaneStride + j * window.kRowStride;
          store(row, load<Real, Weights::kWidth>(row) + x[i] * charges);
        }
      }
    }
  }
}

template <class Real, int Order>
void gather_tile(const TiledAtoms<Real>& tiled, int tile, Window<Real, Order>& window,
                 Quad<Real>* forces) {
  using Weights = Row<Real, Order>;
  using Part = typename Weights::Part;
  const Tiling<Real> tiling = tiled.tiling;
  const Vec3<int> corner = tiling.corner(tile);
  for (int slot = tiled.begin(tile), end = tiled.end(tile); slot < end; ++slot) {
    const int index = tiled.order[slot];
    const Quad<Real> atom = tiled.atoms[index];
    const Placement<Real> place = tiling.place(atom.xyz(), corner);
    const Vec3<Real>& t = place.offset;
    const Vec3<Weights> weight{Weights::weights(t.x), Weights::weights(t.y), Weights::weights(t.z)};
    const Vec3<Weights> slope{Weights::slopes(t.x), Weights::slopes(t.y), Weights::slopes(t.z)};
    Vec3<Part> total;
    FLOPWISE_UNROLL
    for (int p = 0; p < Weights::kParts; ++p) {
      const Real* const first = window.at(place.point) + p * Weights::kWidth;
      Vec3<Part> rows;
      FLOPWISE_UNROLL
      for (int i = 0; i < Order; ++i) {
        Part plane{};
        Part plane_slope{};
        FLOPWISE_UNROLL
        for (int j = 0; j < Order; ++j) {
          const Part row =
              load<Real, Weights::kWidth>(first + i * window.kPlaneStride + j * window.kRowStride);
          plane += weight.y[j] * row;
          plane_slope += slope.y[j] * row;
        }
        rows += {slope.x[i] * plane, weight.x[i] * plane_slope, weight.x[i] * plane};
      }
      total += {rows.x * weight.z.parts[p], rows.y * weight.z.parts[p], rows.z * slope.z.parts[p]};
    }
    const Vec3<Real> sums{sum_of_lanes(total.x), sum_of_lanes(total.y), sum_of_lanes(total.z)};
    forces[index] = quad(-atom.w * tiling.lattice.gradient(sums));
  }
}

template <class Real, class Sum>
void spread_colours(const std::vector<std::vector<int>>& colours, const TiledAtoms<Real>& tiled,
                    Sum* grid) {
  with_order(tiled.tiling.order, [&]<int Order>() {
#pragma omp parallel
    {
      Window<Real, Order> window;
      for (const std::vector<int>& tiles : colours) {
#pragma omp for schedule(static)
        for (const int tile : tiles) {
          if (tiled.begin(tile) == tiled.end(tile)) continue;
          spread_tile(tiled, tile, window);
          window.for_points(
              tiled.tiling, tiled.tiling.corner(tile),
              [grid](Real value, std::ptrdiff_t at) { grid[at] += to_sum<Sum>(value); });
          window.clear();
        }
      }
    }
  });
}

/// A colour for each tile along one axis, different for any two whose windows overlap.
std::vector<int> colour_axis(int tiles, int tile_edge, int order, int period) {
  std::vector<int> colours;
  for (int tile = 0; tile < tiles; ++tile) {
    unsigned taken = 0;
    for (int other = 0; other < tile; ++other) {
      const int apart = (tile - other) * tile_edge;
      if (std::min(apart, period - apart) < window_edge(tile_edge, order)) {
        taken |= 1U << colours[other];
      }
    }
    colours.push_back(std::countr_one(taken));
  }
  return colours;
}

}  // namespace

template <class Real>
Device::TileKernels<Real>::TileKernels(const Tiling<Real>& tiling) {
  const Vec3<int> n = tiling.tiles();
  std::map<std::array<int, 3>, std::vector<int>> by_colour;
  int tile = 0;
  const std::vector<int> along_y = colour_axis(n.y, kTileY, tiling.order, tiling.stored.y);
  const std::vector<int> along_z = colour_axis(n.z, kTileZ, tiling.order, tiling.stored.z);
  for (const int x : colour_axis(n.x, kTileX, tiling.order, tiling.stored.x)) {
    for (const int y : along_y) {
      for (const int z : along_z) by_colour[{x, y, z}].push_back(tile++);
    }
  }
  for (auto& [colour, tiles] : by_colour) colours_.push_back(std::move(tiles));
}

template <class Real>
void Device::TileKernels<Real>::spread(Device& /*device*/, const TiledAtoms<Real>& tiled,
                                       Real* grid) {
  spread_colours(colours_, tiled, grid);
}

template <class Real>
void Device::TileKernels<Real>::spread(Device& /*device*/, const TiledAtoms<Real>& tiled,
                                       Fixed* grid) {
  spread_colours(colours_, tiled, grid);
}

template <class Real>
void Device::TileKernels<Real>::gather(Device& /*device*/, const TiledAtoms<Real>& tiled,
                                       const Real* grid, Quad<Real>* forces) {
  with_order(tiled.tiling.order, [&]<int Order>() {
#pragma omp parallel
    {
      Window<Real, Order> window;
#pragma omp for schedule(static)
      for (int tile = 0; tile < tiled.tiling.count(); ++tile) {
        if (tiled.begin(tile) == tiled.end(tile)) continue;
        window.for_points(tiled.tiling, tiled.tiling.corner(tile),
                          [grid](Real& value, std::ptrdiff_t at) { value = grid[at]; });
        gather_tile(tiled, tile, window, forces);
      }
    }
  });
}

template class Device::TileKernels<float>;
template class Device::TileKernels<double>;

}  // namespace flopwise::pme::cpu
