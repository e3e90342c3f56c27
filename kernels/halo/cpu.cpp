// The CPU backend. Memory bandwidth bounds it, so each array must cross the bus once a step, and a
// core must keep as many misses in flight as the triad does. A thread takes a slab of planes and
// walks it two planes at a time, in strips of rows narrow enough to stay in its share of the cache.
// It prefetches the rows that come from memory, and a little later those that come from L2. Results
// bypass the cache, as the triad's do, unless the block is small enough to stay there.
#include <omp.h>

#include <algorithm>
#include <limits>
#include <type_traits>

#include "core/check.hpp"
#include "core/cpu.hpp"
#include "core/host_buffer.hpp"
#include "core/simd.hpp"

// After core/simd.hpp, whose mul_add its templates call.
#include "halo/block_kernels.hpp"
#include "halo/stepper.hpp"

namespace flopwise::halo {
namespace {

constexpr int kPlanes = 2;
constexpr int kPrefetchBytes = 1024;

// Row y of the planes from z on.
struct RowGroup {
  int y;
  int z;
  int planes;
  std::ptrdiff_t gap;  // What the sweep skips after a row's end: 0, except at the end of a strip.
};

// Calls `visit(group)` for each. A row always goes to the same thread, which therefore works on the
// memory that it first touched.
template <class Real, class Visit>
void for_own_row_groups(const Shape& shape, Visit&& visit) {
  const std::int64_t groups = std::int64_t{shape.ny} * ceil_div(shape.nz, kPlanes);
  const std::int64_t first = groups * omp_get_thread_num() / omp_get_num_threads();
  const std::int64_t end = groups * (omp_get_thread_num() + 1) / omp_get_num_threads();
  // A pass touches a strip of four planes of T and two of Ci. That may take half the cache,
  // but no more than pays: a virtual machine sees a cache that it shares with others.
  const CpuInfo& host = cpu::describe();
  const std::size_t strip_bytes =
      std::clamp<std::size_t>(host.cache_bytes / host.cores / 12, 32 << 10, 128 << 10);
  const std::int64_t strip = std::max<std::int64_t>(8, strip_bytes / (shape.pitch * sizeof(Real)));
  for (std::int64_t low = 0; low < shape.ny; low += strip) {
    const std::int64_t high = std::min<std::int64_t>(low + strip, shape.ny);
    for (std::int64_t layer = first / shape.ny; layer * shape.ny < end; ++layer) {
      const int z = static_cast<int>(layer) * kPlanes;
      const std::int64_t last = std::min(high, end - layer * shape.ny);
      for (std::int64_t y = std::max(low, first - layer * shape.ny); y < last; ++y) {
        const std::ptrdiff_t gap =
            y + 1 < high ? 0 : kPlanes * shape.plane - (high - low) * shape.pitch;
        visit(RowGroup{static_cast<int>(y), z, std::min(kPlanes, shape.nz - z), gap});
      }
    }
  }
}

template <class Real, class Visit>
void for_own_rows(const Shape& shape, Visit&& visit) {
  for_own_row_groups<Real>(shape, [&](const RowGroup& group) {
    for (int plane = 0; plane < group.planes; ++plane) visit(group.y, group.z + plane);
  });
}

// Updates row y of `Planes` planes from z on, a cache line at a time. The planes share their loads
// along z. At a row's ends the loads stray by one cell, into the next row or the buffer's margin.
template <int Planes, bool Streaming, class Real>
void update_rows(const StepInput<Real>& in, int y, int z, std::ptrdiff_t gap, Real* next) {
  using Vector = Lanes<Real>;
  constexpr std::ptrdiff_t kPerLine = kLineBytes / sizeof(Real);
  constexpr std::ptrdiff_t kAhead = kPrefetchBytes / sizeof(Real);
  static constexpr Real kLane[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const int nx = in.shape.nx;
  const Stencil<Vector> stencil{{broadcast(in.stencil.weights[0]), broadcast(in.stencil.weights[1]),
                                 broadcast(in.stencil.weights[2])}};
  const Real* column[Planes + 2];
  const Real* front[Planes];
  const Real* back[Planes];
  const Real* inverse_capacity[Planes];
  Real* result[Planes];
  column[0] = in.row_beside_z(y, z, 0);
  column[Planes + 1] = in.row_beside_z(y, z + Planes - 1, 1);
  for (int k = 0; k < Planes; ++k) {
    const std::int64_t start = in.shape.index(0, y, z + k);
    column[k + 1] = in.temperature + start;
    front[k] = in.row_beside_y(y, z + k, 0);
    back[k] = in.row_beside_y(y, z + k, 1);
    inverse_capacity[k] = in.inverse_capacity + start;
    result[k] = next + start;
  }

  const auto update_line = [&](std::ptrdiff_t first_x, auto at_end) __attribute__((always_inline)) {
    if constexpr (Streaming) {
      const std::ptrdiff_t ahead = first_x + kAhead + (first_x + kAhead < nx ? 0 : gap);
      // The two lowest planes are in L2 already. Those above them are first read through `back`.
      __builtin_prefetch(back[0] + first_x + kAhead / 2);
      __builtin_prefetch(column[0] + first_x + kAhead / 2);
      for (int k = 0; k < Planes; ++k) {
        __builtin_prefetch((k + 1 < Planes ? back[k + 1] : column[k + 2]) + ahead);
        __builtin_prefetch(inverse_capacity[k] + ahead);
      }
    }
    for (int k = 0; k < Planes; ++k) {
      Vector values[kPerLine / kLanes<Real>];
      for (int part = 0; part < kPerLine / kLanes<Real>; ++part) {
        const std::ptrdiff_t x = first_x + part * kLanes<Real>;
        Vector left = load(column[k + 1] + x - 1);
        Vector right = load(column[k + 1] + x + 1);
        if constexpr (at_end) {
          const Vector before = broadcast(*in.cell_beside_x(0, y, z + k, 0));
          const Vector after = broadcast(*in.cell_beside_x(nx - 1, y, z + k, 1));
          left = load(kLane) == static_cast<Real>(-x) ? before : left;
          right = load(kLane) == static_cast<Real>(nx - 1 - x) ? after : right;
        }
        values[part] = stencil(load(column[k + 1] + x), load(inverse_capacity[k] + x), left + right,
                               load(front[k] + x) + load(back[k] + x),
                               load(column[k] + x) + load(column[k + 2] + x));
      }
      for (int part = 0; part < kPerLine / kLanes<Real>; ++part) {
        Real* const to = result[k] + first_x + part * kLanes<Real>;
        Streaming ? stream(to, values[part]) : store(to, values[part]);
      }
    }
  };
  const std::ptrdiff_t last = (nx - 1) / kPerLine * kPerLine;
  if (last > 0) update_line(0, std::true_type{});
  for (std::ptrdiff_t x = kPerLine; x < last; x += kPerLine) update_line(x, std::false_type{});
  update_line(last, std::true_type{});
}

template <bool Streaming, class Real>
void update_block(const StepInput<Real>& in, Real* next) {
#pragma omp parallel
  {
    for_own_row_groups<Real>(in.shape, [&](const RowGroup& group) {
      const auto [y, z, planes, gap] = group;
      if (planes == kPlanes) return update_rows<kPlanes, Streaming>(in, y, z, gap, next);
      for (int k = 0; k < planes; ++k) update_rows<1, Streaming>(in, y, z + k, gap, next);
    });
    stream_fence();
  }
}

template <class Real>
class CpuDevice {
 public:
  static constexpr bool kHasGraphs = false;

  // Of all the blocks that share the cache, where it computes one of several.
  explicit CpuDevice(std::size_t working_set_bytes = 0) : working_set_bytes_(working_set_bytes) {}

  // With a margin at either end, for stray loads and prefetches.
  class Buffer {
   public:
    Buffer(std::size_t size, std::size_t shift)
        : memory_(size + shift + 2 * kMargin),
          data_(memory_.data() + kMargin + shift),
          size_(size) {
      data_[-1] = data_[size] = 0;
    }
    Real* data() const { return data_; }
    std::size_t size() const { return size_; }

   private:
    static constexpr std::size_t kMargin = kPrefetchBytes / sizeof(Real);
    HostBuffer<Real> memory_;
    Real* data_;
    std::size_t size_;
  };

  // Arrays start 11 cache lines apart. A load whose address matches a recent store's in the
  // low 12 bits waits for it, which would stall every cell.
  Buffer allocate(std::size_t size) {
    return Buffer(size, allocations_++ % 3 * 11 * kLineBytes / sizeof(Real));
  }

  // Work is done when it is called for, so there is nothing to order.
  StreamHandle main() const { return nullptr; }
  StreamHandle side() const { return nullptr; }
  void fork() const {}
  void join() const {}
  void synchronize() const {}
  template <class Steps>
  void replay(Steps&& steps) const {
    steps();
  }

  void clear(const Buffer& buffer) const { std::fill_n(buffer.data(), buffer.size(), Real{0}); }

  void poison(const Shape& shape, const Buffer& buffer) const {
#pragma omp parallel
    for_own_rows<Real>(shape, [&](int y, int z) {
      std::fill_n(buffer.data() + shape.index(0, y, z), shape.pitch,
                  std::numeric_limits<Real>::quiet_NaN());
    });
  }

  void fill(const Shape& shape, const SeparableField& field, Real* cells) const {
    const FieldView value = view_of(field);
#pragma omp parallel
    for_own_rows<Real>(shape, [&](int y, int z) {
      Real* row = cells + shape.index(0, y, z);
#pragma omp simd
      for (int x = 0; x < shape.nx; ++x) row[x] = static_cast<Real>(value(x, y, z));
      std::fill(row + shape.nx, row + shape.pitch, Real{0});
    });
  }

  double largest_deviation(const Shape& shape, const SeparableField& field,
                           const Real* cells) const {
    const FieldView expected = view_of(field);
    double largest = 0;
    std::size_t seen = 0;
#pragma omp parallel reduction(max : largest) reduction(+ : seen)
    for_own_rows<Real>(shape, [&](int y, int z) {
      const Real* row = cells + shape.index(0, y, z);
      double in_row = 0;
#pragma omp simd reduction(max : in_row)
      for (int x = 0; x < shape.nx; ++x) {
        const double error = deviation(row[x], expected(x, y, z));
        in_row = error > in_row ? error : in_row;
      }
      largest = std::max(largest, in_row);
      seen += shape.nx;
    });
    return Inspection{largest, seen}.error_over(shape.cell_count());
  }

  std::vector<Real> download(const Buffer& buffer) const {
    return {buffer.data(), buffer.data() + buffer.size()};
  }

  void pack(const StepInput<Real>& in, Moment moment, const Outboxes<Real>& outboxes,
            StreamHandle /*stream*/) const {
#pragma omp parallel
    for (int face = 0; face < kFaces; ++face) {
      if (outboxes.of_face[face] == nullptr) continue;
#pragma omp for nowait
      for (int row = 0; row < in.shape.face_rows(face / 2); ++row) {
        for (int column = 0; column < in.shape.face_columns(face / 2); ++column) {
          pack_cell(in, moment, face, column, row, outboxes.of_face[face]);
        }
      }
    }
  }

  void update(const StepInput<Real>& in, Real* next) const {
    const std::size_t block_bytes = 3 * in.shape.size() * sizeof(Real);
    const bool streaming = std::max(block_bytes, working_set_bytes_) > cpu::describe().cache_bytes;
    streaming ? update_block<true>(in, next) : update_block<false>(in, next);
  }

 private:
  static FieldView view_of(const SeparableField& field) {
    return {{field.factors[0].data(), field.factors[1].data(), field.factors[2].data()}};
  }

  std::size_t working_set_bytes_;
  std::size_t allocations_ = 0;
};

}  // namespace

std::unique_ptr<Diffusion> make_cpu_diffusion(const Setup& setup) {
  return make_stepper<CpuDevice>(setup);
}

template <class Real>
std::unique_ptr<BlockKernels<Real>> make_cpu_kernels(std::size_t working_set_bytes) {
  return std::make_unique<KernelsOf<Real, CpuDevice<Real>>>(working_set_bytes);
}
template std::unique_ptr<BlockKernels<float>> make_cpu_kernels(std::size_t);
template std::unique_ptr<BlockKernels<double>> make_cpu_kernels(std::size_t);

}  // namespace flopwise::halo
