// Several steps in one pass on the CPU. Memory is crossed once for all of them, so the caches and
// the arithmetic bound it.
//
// A thread takes a tile of the xy plane, and sweeps it along z. Level n is the temperature after n
// steps, and runs one plane behind level n - 1. A vector goes through all levels in registers: each
// result is the upper neighbour that the next level was waiting for. It then takes the place of the
// lower neighbour, so a level keeps only two planes of the tile. Tiles share nothing: each computes
// the margin that its later levels need.
#include <omp.h>

#include <algorithm>
#include <utility>

#include "core/cpu.hpp"
#include "core/host_buffer.hpp"
#include "core/simd.hpp"

// After core/simd.hpp, whose mul_add its templates call.
#include "halo/deep_stepper.hpp"

namespace flopwise::halo {
namespace {

// A level works on three planes of a tile: two of its own, and one of Ci. Together they spill from
// L2 into L3, which costs less than a smaller tile's margins would.
constexpr int kTileBytes = 1536 << 10;
// Memory delivers long rows best. They are cut only to leave a tile this many for each step.
constexpr int kLeastRowsPerStep = 4;
constexpr int kPrefetchBytes = 2048;
constexpr int kLeastSlabPlanes = 64;
// Vectors, so that none waits for its own last level. More would bunch the misses together.
constexpr int kSideBySide = 4;

template <class Real>
constexpr std::ptrdiff_t kPerLine = kLineBytes / sizeof(Real);

// How a thread lays out the planes that it keeps of the levels between the two arrays.
struct KeptPlanes {
  std::ptrdiff_t pitch;
  std::ptrdiff_t plane;
  std::ptrdiff_t origin;  // Of the tile's first cell, in a plane.

  template <class Real>
  static KeptPlanes of(const Extent& tile, std::ptrdiff_t depth) {
    const std::ptrdiff_t lead = round_up(depth, kPerLine<Real>);
    const std::ptrdiff_t pitch = tile[0] + 2 * lead;
    // An odd number of lines spreads the planes over the cache's sets.
    const std::ptrdiff_t lines = (pitch * (tile[1] + 2 * depth) / kPerLine<Real>) | 1;
    return {pitch, lines * kPerLine<Real>, depth * pitch + lead};
  }

  std::ptrdiff_t level() const { return 2 * plane; }
};

// One row of a tile. The pointers are to its first own cell.
template <class Real>
struct Row {
  const Real* temperature;       // At level 1's plane.
  const Real* inverse_capacity;  // The same.
  const Real* middle;            // Level 1, a plane lower.
  Real* bottom;                  // Level 1, two planes lower.
  Real* next;                    // At the last level's plane. Null if the row stops short of it.
  std::ptrdiff_t cells;
  std::ptrdiff_t gap;  // From its end to the start of the row that follows.
};

// What stays the same while a tile is swept.
template <class Real>
struct Sweep {
  Stencil<Lanes<Real>> stencil;
  Shape shape;
  KeptPlanes kept;
  std::ptrdiff_t margin;  // Whole vectors, at either end of a row.
  bool streaming;
};

// store() is a memcpy, which GCC cuts in halves for some CPUs.
template <class Real>
FLOPWISE_HD void store_aligned(Real* to, Lanes<Real> lanes) {
  *reinterpret_cast<Lanes<Real>*>(to) = lanes;
}

// A vector that fills a cache line would cross into the next with every shifted load. So its
// neighbours come from shuffles.
template <class Real, int... Lane>
FLOPWISE_HD Lanes<Real> sum_along_x(const Real* at, std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int kStep = kLanes<Real>;
  if constexpr (kVectorBytes < kLineBytes) return load(at - 1) + load(at + 1);
  return __builtin_shufflevector(load(at - kStep), load(at), (Lane + kStep - 1)...) +
         __builtin_shufflevector(load(at), load(at + kStep), (Lane + 1)...);
}

// Takes `Width` vectors from x on through `levels` levels. If those are the `last`, the result
// goes to the next array.
template <int Width, class Real>
FLOPWISE_HD void climb(const Sweep<Real>& sweep, const Row<Real>& row, std::ptrdiff_t x, int levels,
                       bool last) {
  constexpr std::ptrdiff_t kStep = kLanes<Real>;
  const std::ptrdiff_t plane = sweep.shape.plane;
  const Real* centre = row.temperature + x;
  const Real* inverse_capacity = row.inverse_capacity + x;
  const auto step = [&](int i, std::ptrdiff_t pitch, Lanes<Real> sum_z)
      __attribute__((always_inline)) {
    const Real* const at = centre + i * kStep;
    return sweep.stencil(load(at), load(inverse_capacity + i * kStep),
                         sum_along_x(at, std::make_integer_sequence<int, kLanes<Real>>{}),
                         load(at - pitch) + load(at + pitch), sum_z);
  };

  const std::ptrdiff_t distance =
      std::min<std::ptrdiff_t>(kPrefetchBytes / sizeof(Real), row.cells);
  const std::ptrdiff_t ahead = x + distance < row.cells ? distance : distance + row.gap;
  FLOPWISE_UNROLL
  for (std::ptrdiff_t line = 0; line < Width * kStep; line += kPerLine<Real>) {
    __builtin_prefetch(centre + plane + ahead + line);
    __builtin_prefetch(inverse_capacity + ahead + line);
  }
  Lanes<Real> values[Width];
  FLOPWISE_UNROLL
  for (int i = 0; i < Width; ++i) {
    const Real* const at = centre + i * kStep;
    values[i] = step(i, sweep.shape.pitch, load(at - plane) + load(at + plane));
  }
  centre = row.middle + x;
  Real* bottom = row.bottom + x;
  for (int level = 1; level < levels; ++level) {
    inverse_capacity -= plane;
    // The stores come first, so that the steps can share their loads.
    FLOPWISE_UNROLL
    for (int i = 0; i < Width; ++i) {
      const Lanes<Real> below = load(bottom + i * kStep);
      store_aligned(bottom + i * kStep, values[i]);
      values[i] = below + values[i];
    }
    FLOPWISE_UNROLL
    for (int i = 0; i < Width; ++i) values[i] = step(i, sweep.kept.pitch, values[i]);
    centre += sweep.kept.level();
    bottom += sweep.kept.level();
  }
  Real* const to = last ? row.next + x : bottom;
  if (last && sweep.streaming) {
    FLOPWISE_UNROLL
    for (int i = 0; i < Width; ++i) stream(to + i * kStep, values[i]);
  } else {
    FLOPWISE_UNROLL
    for (int i = 0; i < Width; ++i) store_aligned(to + i * kStep, values[i]);
  }
}

template <class Real>
FLOPWISE_HD void update_row(const Sweep<Real>& sweep, const Row<Real>& row, int levels) {
  constexpr std::ptrdiff_t kStep = kLanes<Real>;
  const bool last = row.next != nullptr;
  const int in_margin = last ? levels - 1 : levels;
  std::ptrdiff_t x = -sweep.margin;
  for (; x < 0; x += kStep) climb<1>(sweep, row, x, in_margin, false);
  for (; x + kSideBySide * kStep <= row.cells; x += kSideBySide * kStep) {
    climb<kSideBySide>(sweep, row, x, levels, last);
  }
  for (; x < row.cells; x += kStep) climb<1>(sweep, row, x, levels, last);
  for (; x < row.cells + sweep.margin; x += kStep) climb<1>(sweep, row, x, in_margin, false);
}

// `sweep` is a copy, so that no store can be taken to change it.
template <class Real>
void update_tile(const Pass<Real>& pass, const Sweep<Real> sweep, const Box& tile, Real* planes) {
  const Shape& shape = sweep.shape;
  const std::int64_t reach = pass.steps - 1;  // Of level 1, beyond the tile.
  const std::int64_t rows = tile.cells[1];
  for (std::int64_t done = 0; done < tile.cells[2] + 2 * reach; ++done) {
    const std::int64_t z = tile.first[2] - reach + done;
    for (std::int64_t y = -reach; y < rows + reach; ++y) {
      // Each level has a row less at either side, and starts when the one before has three planes.
      const std::int64_t outside = y < 0 ? -y : std::max<std::int64_t>(y - rows + 1, 0);
      const auto levels = static_cast<int>(std::min(pass.steps - outside, done / 2 + 1));
      const std::int64_t cell = z * shape.plane + (tile.first[1] + y) * shape.pitch + tile.first[0];
      Real* const kept = planes + sweep.kept.origin + y * sweep.kept.pitch;
      const std::int64_t to_next_row =
          y + 1 < rows + reach ? shape.pitch : shape.plane - (y + reach) * shape.pitch;
      const Row<Real> row{
          .temperature = pass.temperature + cell,
          .inverse_capacity = pass.inverse_capacity + cell,
          .middle = kept + (1 - done % 2) * sweep.kept.plane,
          .bottom = kept + done % 2 * sweep.kept.plane,
          .next = levels == pass.steps ? pass.next + cell - reach * shape.plane : nullptr,
          .cells = tile.cells[0],
          .gap = to_next_row - tile.cells[0]};
      update_row(sweep, row, levels);
    }
  }
}

// Tiles of even sizes, a whole number of cache lines wide, in `slabs` layers along z.
template <class Real>
std::vector<Box> tiles_of(const Shape& shape, int depth, int slabs) {
  const int lines = ceil_div<int>(shape.nx, kPerLine<Real>);
  const int plane_lines = kTileBytes / kLineBytes / (3 * depth);
  const int across = ceil_div(lines, plane_lines / (kLeastRowsPerStep * depth));
  const int rows = plane_lines / ceil_div(lines, across);
  const ProcessGrid parts{across, ceil_div(shape.ny, rows), slabs};
  std::vector<Box> tiles;
  for (int index = 0; index < parts[0] * parts[1] * parts[2]; ++index) {
    const Block part = block_of({.cells = {lines, shape.ny, shape.nz}}, {.grid = parts}, index);
    Box& tile = tiles.emplace_back(Box{part.first, part.cells});
    tile.first[0] *= kPerLine<Real>;
    tile.cells[0] *= kPerLine<Real>;
  }
  return tiles;
}

// Gives each thread the same number of tiles' planes. Threads follow each other along z, as they
// do when they first touch the memory.
std::vector<std::vector<Box>> deal(const std::vector<Box>& tiles, int threads) {
  std::int64_t planes = 0;
  for (const Box& tile : tiles) planes += tile.cells[2];
  std::vector<std::vector<Box>> hands(threads);
  std::int64_t start = 0;
  for (const Box& tile : tiles) {
    for (int thread = 0; thread < threads; ++thread) {
      const std::int64_t first = std::max(first_cell(planes, thread, threads), start);
      const std::int64_t end =
          std::min(first_cell(planes, thread + 1, threads), start + tile.cells[2]);
      if (first >= end) continue;
      Box& part = hands[thread].emplace_back(tile);
      part.first[2] += first - start;
      part.cells[2] = end - first;
    }
    start += tile.cells[2];
  }
  return hands;
}

template <class Real>
class CpuDeepDevice {
 public:
  using Buffer = HostBuffer<Real>;

  CpuDeepDevice(const Shape& shape, int depth)
      : depth_(depth),
        pitch_(shape.pitch),
        streaming_(3 * shape.size() * sizeof(Real) > cpu::describe().cache_bytes) {
    const int threads = omp_get_max_threads();
    const int slabs = std::clamp(shape.nz / kLeastSlabPlanes, 1, threads);
    const std::vector<Box> tiles = tiles_of<Real>(shape, depth, slabs);
    tiles_by_thread_ = deal(tiles, threads);
    // The last is the largest along every axis.
    kept_ = KeptPlanes::of<Real>(tiles.back().cells, depth);
    for (int thread = 0; thread < threads; ++thread) planes_.emplace_back(depth * kept_.level());
    spans_rows_ = tiles.back().first[0] == 0;
  }

  Buffer zeros(std::size_t size) const {
    Buffer buffer(size);
#pragma omp parallel for simd schedule(static)
    for (std::size_t i = 0; i < size; ++i) buffer[i] = 0;
    return buffer;
  }

  std::vector<Real> download(const Buffer& buffer) const {
    return {buffer.data(), buffer.data() + buffer.size()};
  }

  // Work is done when it is called for, so there is nothing to order.
  StreamHandle main() const { return nullptr; }
  void synchronize() const {}

  void pack(const Shape& shape, const Real* cells, const std::vector<PackedBox<Real>>& to) const {
    for_rows(shape, to, [&](std::int64_t cell, Real* packed, std::int64_t count) {
      std::copy_n(cells + cell, count, packed);
    });
  }

  void unpack(const Shape& shape, const std::vector<PackedBox<const Real>>& from,
              Real* cells) const {
    for_rows(shape, from, [&](std::int64_t cell, const Real* packed, std::int64_t count) {
      std::copy_n(packed, count, cells + cell);
    });
  }

  void update(const Pass<Real>& pass) const {
    const Real* const weights = pass.stencil.weights;
    // Between fixed boundaries, the margins of a whole row would only compute the 0 that they hold.
    const int reach = spans_rows_ && pass.fixed_along_x ? 0 : pass.steps - 1;
    const Sweep<Real> sweep{{{broadcast(weights[0]), broadcast(weights[1]), broadcast(weights[2])}},
                            pass.shape,
                            kept_,
                            round_up(reach, kLanes<Real>),
                            streaming_};
#pragma omp parallel for schedule(static, 1)
    for (std::size_t thread = 0; thread < planes_.size(); ++thread) {
      // Cells at a row's ends read what was left here, and 0 times a NaN would not be 0.
      std::fill_n(planes_[thread].data(), (pass.steps - 1) * kept_.level(), Real{0});
      for (const Box& tile : tiles_by_thread_[thread]) {
        update_tile(pass, sweep, tile, planes_[thread].data());
      }
      stream_fence();
    }
  }

  // Each tile reads T and Ci with their margins, in whole cache lines, and writes its own cells.
  std::int64_t values_moved_per_pass() const {
    const auto with_margin = [&](const Extent& cells, std::int64_t margin) {
      const std::int64_t row = cells[0] + 2 * round_up<std::int64_t>(margin, kPerLine<Real>);
      return std::min(row, pitch_) * (cells[1] + 2 * margin) * (cells[2] + 2 * margin);
    };
    std::int64_t values = 0;
    for (const std::vector<Box>& tiles : tiles_by_thread_) {
      for (const Box& tile : tiles) {
        values += with_margin(tile.cells, depth_) + with_margin(tile.cells, depth_ - 1) +
                  volume(tile.cells);
      }
    }
    return values;
  }

 private:
  // Calls `copy(cell, packed, count)` for each row of each box.
  template <class Cell, class Copy>
  static void for_rows(const Shape& shape, const std::vector<PackedBox<Cell>>& boxes, Copy&& copy) {
#pragma omp parallel
    for (const PackedBox<Cell>& each : boxes) {
      const Box& box = each.box;
#pragma omp for collapse(2) nowait
      for (std::int64_t z = 0; z < box.cells[2]; ++z) {
        for (std::int64_t y = 0; y < box.cells[1]; ++y) {
          copy((box.first[2] + z) * shape.plane + (box.first[1] + y) * shape.pitch + box.first[0],
               each.packed + (z * box.cells[1] + y) * box.cells[0], box.cells[0]);
        }
      }
    }
  }

  int depth_;
  std::int64_t pitch_;
  bool streaming_;
  bool spans_rows_ = false;
  std::vector<std::vector<Box>> tiles_by_thread_;
  KeptPlanes kept_{};
  std::vector<Buffer> planes_;  // By thread.
};

}  // namespace

std::unique_ptr<Diffusion> make_cpu_deep_diffusion(const Setup& setup) {
  return with_real(setup.settings.precision, [&]<class Real>() -> std::unique_ptr<Diffusion> {
    return std::make_unique<DeepStepper<Real, CpuDeepDevice<Real>>>(setup);
  });
}

}  // namespace flopwise::halo
