// Spreading and gathering. Both are bound by loads and stores: order² rows for each atom.
//
// A thread works in a copy of a tile's window, where the strides are constants and nothing wraps
// around. A load that half overlaps a recent store stalls, and neighbouring atoms would do that all
// the time. So the copy is cut along c into overlapping layers eight points thick: each atom fits
// in one layer, where its rows are whole aligned vectors.
#include <bit>
#include <map>

#include "core/simd.hpp"
#include "pme/cpu/device.hpp"
#include "pme/spline.hpp"

namespace flopwise::pme::cpu {
namespace {

constexpr int kThickness = 8;
/// From one layer to the next.
constexpr int layer_step(int order) { return kThickness - order + 1; }
/// The first layer is for atoms that have left the tile, so that the others fill as few as can be.
constexpr int layer_count(int order) { return ceil_div(kTileZ + 1, layer_step(order)) + 1; }

/// Eight values along c, in as many vectors as that takes.
template <class Real>
struct Row {
  static constexpr int kWidth = std::min(kThickness, kLanes<Real>);
  static constexpr int kParts = kThickness / kWidth;
  using Part = Lanes<Real, kWidth>;

  Part parts[kParts];
};

/// An atom's weights or slopes along one axis, `shift` lanes in, with zeros around them.
template <class Real, int Order, bool Slopes>
FLOPWISE_HD typename Row<Real>::Part spline_part(Real offset, int part, int shift = 0) {
  alignas(64) static constexpr auto kPadded = [] {
    constexpr SplineTable<Real, Order> kTable = spline_table<Real, Order>();
    std::array<std::array<Real, 2 * kThickness>, Order> padded{};
    for (int power = 0; power < Order; ++power) {
      std::ranges::copy((Slopes ? kTable.slope : kTable.weight)[power], &padded[power][kThickness]);
    }
    return padded;
  }();
  constexpr int kWidth = Row<Real>::kWidth;
  return horner<(Slopes ? Order - 1 : Order)>(offset, [&](int power) {
    return load<Real, kWidth>(&kPadded[power][kThickness + part * kWidth - shift]);
  });
}

/// The same in memory, from where a weight is broadcast by a load and takes no shuffle.
template <class Real, int Order, bool Slopes>
FLOPWISE_HD void store_spline(Real offset, Real* to) {
  constexpr int kParts = ceil_div(Order, Row<Real>::kWidth);
  FLOPWISE_UNROLL
  for (int p = 0; p < kParts; ++p) {
    store(to + p * Row<Real>::kWidth, spline_part<Real, Order, Slopes>(offset, p));
  }
}

template <class Real, int Order>
class Window {
 public:
  static constexpr int kX = window_edge(kTileX, Order);
  static constexpr int kY = window_edge(kTileY, Order);
  static constexpr int kStep = layer_step(Order);
  static constexpr int kLayers = layer_count(Order);

  static int layer_of(int z) { return (z + kStep - 1) / kStep; }
  static int shift_of(int z) { return (z + kStep - 1) % kStep; }
  static int index_of(const Vec3<int>& point) {
    return (layer_of(point.z) * kX + point.x) * kY + point.y;
  }

  Row<Real>* rows() { return rows_.data(); }

  /// Calls `visit(value, index in the grid)` for every point of the layers whose bit is set.
  template <class Visit>
  void for_points(const Tiling<Real>& tiling, const Vec3<int>& corner, unsigned layers,
                  Visit visit) {
    std::array<int, kY> y_address;
    std::array<int, kLayers> z_address;
    for (int y = 0; y < kY; ++y) y_address[y] = tiling.address(1, corner.y + y);
    for (int k = 0; k < kLayers; ++k)
      z_address[k] = tiling.address(2, corner.z + (k - 1) * kStep + 1);
    const int period = tiling.stored.z;
    // A plane at a time: its layers share cache lines, and the planes evict each other.
    for (int x = 0; x < kX && layers != 0; ++x) {
      const std::ptrdiff_t x_address = tiling.address(0, corner.x + x);
      for (unsigned left = layers; left != 0; left &= left - 1) {
        const int layer = std::countr_zero(left);
        const auto for_rows = [&](auto along_z) {
          auto* values = reinterpret_cast<Real*>(&rows_[(layer * kX + x) * kY]);
          for (const std::ptrdiff_t y : y_address) {
#pragma omp simd simdlen(kThickness)
            for (int z = 0; z < kThickness; ++z) visit(values[z], x_address + y + along_z(z));
            values += kThickness;
          }
        };
        const int first = z_address[layer];
        if (first + kThickness <= period) {
          for_rows([=](int z) { return std::ptrdiff_t{first} + z; });
        } else {
          for_rows([=](int z) { return first + z < period ? first + z : first + z - period; });
        }
      }
    }
  }

 private:
  alignas(64) std::array<Row<Real>, std::size_t{kLayers} * kX * kY> rows_{};
};

/// A tile's atoms are placed in batches, apart from their long sums. Each pass then has short
/// dependency chains, and the CPU overlaps one atom with the next.
template <class Real, int Order, bool WithSlopes>
struct Batch {
  static constexpr int kAtoms = 32;
  struct Placed {
    Row<Real> z_weights;
    Row<Real> z_slopes;
    std::array<Real, kThickness> x_weights, y_weights, x_slopes, y_slopes;
    Real charge;
    int row;
  };
  std::array<Placed, kAtoms> atoms;

  /// Returns a bit for each layer that the atoms use.
  FLOPWISE_HD unsigned place(const TiledAtoms<Real>& tiled, const Vec3<int>& corner, int first,
                             int count) {
    using Shape = Window<Real, Order>;
    const Tiling<Real> tiling = tiled.tiling;
    std::array<Quad<Real>, kAtoms> quads;
    std::array<std::array<Real, kAtoms>, 3> offsets;
    std::array<std::array<int, kAtoms>, 3> points;
    for (int k = 0; k < kAtoms; ++k)
      quads[k] = tiled.atoms[tiled.order[first + std::min(k, count - 1)]];
    for (int k = 0; k < kAtoms; ++k) {
      const Placement<Real> placement = tiling.place(quads[k].xyz(), corner);
      FLOPWISE_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        offsets[axis][k] = placement.offset[axis];
        points[axis][k] = placement.point[axis];
      }
    }
    unsigned layers = 0;
    for (int k = 0; k < count; ++k) {
      Placed& atom = atoms[k];
      atom.charge = quads[k].w;
      atom.row = Shape::index_of({points[0][k], points[1][k], points[2][k]});
      layers |= 1U << Shape::layer_of(points[2][k]);
      const int shift = Shape::shift_of(points[2][k]);
      store_spline<Real, Order, false>(offsets[0][k], atom.x_weights.data());
      store_spline<Real, Order, false>(offsets[1][k], atom.y_weights.data());
      if constexpr (WithSlopes) {
        store_spline<Real, Order, true>(offsets[0][k], atom.x_slopes.data());
        store_spline<Real, Order, true>(offsets[1][k], atom.y_slopes.data());
      }
      FLOPWISE_UNROLL
      for (int p = 0; p < Row<Real>::kParts; ++p) {
        atom.z_weights.parts[p] = spline_part<Real, Order, false>(offsets[2][k], p, shift);
        if constexpr (WithSlopes) {
          atom.z_slopes.parts[p] = spline_part<Real, Order, true>(offsets[2][k], p, shift);
        }
      }
    }
    return layers;
  }
};

/// Returns a bit for each layer that it has added to.
template <class Real, int Order>
__attribute__((flatten)) unsigned spread_tile(const TiledAtoms<Real>& tiled, int tile,
                                              Window<Real, Order>& window) {
  const Vec3<int> corner = tiled.tiling.corner(tile);
  Batch<Real, Order, false> batch;
  unsigned layers = 0;
  for (int first = tiled.begin(tile), end = tiled.end(tile); first < end; first += batch.kAtoms) {
    const int count = std::min(batch.kAtoms, end - first);
    layers |= batch.place(tiled, corner, first, count);
    for (const auto& atom : std::span(batch.atoms).first(count)) {
      Row<Real>* const rows = window.rows() + atom.row;
      const std::array x_weights = atom.x_weights;
      FLOPWISE_UNROLL
      for (int j = 0; j < Order; ++j) {
        FLOPWISE_UNROLL
        for (int p = 0; p < Row<Real>::kParts; ++p) {
          const auto charges = atom.y_weights[j] * (atom.charge * atom.z_weights.parts[p]);
          FLOPWISE_UNROLL
          for (int i = 0; i < Order; ++i)
            rows[i * window.kY + j].parts[p] += x_weights[i] * charges;
        }
      }
    }
  }
  return layers;
}

template <class Real, int Order>
__attribute__((flatten)) void gather_tile(const TiledAtoms<Real>& tiled, int tile, const Real* grid,
                                          Window<Real, Order>& window, Quad<Real>* forces) {
  using Part = typename Row<Real>::Part;
  const Lattice<Real> lattice = tiled.tiling.lattice;
  const Vec3<int> corner = tiled.tiling.corner(tile);
  Batch<Real, Order, true> batch;
  unsigned loaded = 0;
  for (int first = tiled.begin(tile), end = tiled.end(tile); first < end; first += batch.kAtoms) {
    const int count = std::min(batch.kAtoms, end - first);
    if (const unsigned missing = batch.place(tiled, corner, first, count) & ~loaded; missing != 0) {
      window.for_points(tiled.tiling, corner, missing,
                        [grid](Real& value, std::ptrdiff_t at) { value = grid[at]; });
      loaded |= missing;
    }
    std::array<Vec3<Part>, batch.kAtoms> slopes;
    for (int k = 0; k < count; ++k) {
      const auto& atom = batch.atoms[k];
      const Row<Real>* const rows = window.rows() + atom.row;
      Vec3<Part> total;
      FLOPWISE_UNROLL
      for (int p = 0; p < Row<Real>::kParts; ++p) {
        Vec3<Part> sums;
        FLOPWISE_UNROLL
        for (int i = 0; i < Order; ++i) {
          const Row<Real>* const line = rows + i * window.kY;
          Part plane = atom.y_weights[0] * line[0].parts[p];
          Part plane_slope = atom.y_slopes[0] * line[0].parts[p];
          FLOPWISE_UNROLL
          for (int j = 1; j < Order; ++j) {
            plane += atom.y_weights[j] * line[j].parts[p];
            plane_slope += atom.y_slopes[j] * line[j].parts[p];
          }
          sums += {atom.x_slopes[i] * plane, atom.x_weights[i] * plane_slope,
                   atom.x_weights[i] * plane};
        }
        total += {sums.x * atom.z_weights.parts[p], sums.y * atom.z_weights.parts[p],
                  sums.z * atom.z_slopes.parts[p]};
      }
      slopes[k] = total;
    }
    for (int k = 0; k < count; ++k) {
      const Vec3<Real> slope{sum_of_lanes(slopes[k].x), sum_of_lanes(slopes[k].y),
                             sum_of_lanes(slopes[k].z)};
      forces[tiled.order[first + k]] = quad(-batch.atoms[k].charge * lattice.gradient(slope));
    }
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
          const unsigned layers = spread_tile(tiled, tile, window);
          window.for_points(tiled.tiling, tiled.tiling.corner(tile), layers,
                            [grid](Real& value, std::ptrdiff_t at) {
                              grid[at] += to_sum<Sum>(value);
                              value = 0;
                            });
        }
      }
    }
  });
}

/// A colour for each tile along one axis, different for any two whose windows overlap.
std::vector<int> colour_axis(int tiles, int tile_edge, int window, int period) {
  std::vector<int> colours;
  for (int tile = 0; tile < tiles; ++tile) {
    unsigned taken = 0;
    for (int other = 0; other < tile; ++other) {
      const int apart = (tile - other) * tile_edge;
      if (std::min(apart, period - apart) < window) {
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
  const int order = tiling.order;
  const int depth = (layer_count(order) - 1) * layer_step(order) + kThickness;
  const std::vector<int> along_y =
      colour_axis(n.y, kTileY, window_edge(kTileY, order), tiling.stored.y);
  const std::vector<int> along_z = colour_axis(n.z, kTileZ, depth, tiling.stored.z);
  for (const int x : colour_axis(n.x, kTileX, window_edge(kTileX, order), tiling.stored.x)) {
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
        gather_tile(tiled, tile, grid, window, forces);
      }
    }
  });
}

template class Device::TileKernels<float>;
template class Device::TileKernels<double>;

}  // namespace flopwise::pme::cpu
