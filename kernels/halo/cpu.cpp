// The CPU backend. Memory bandwidth bounds it, so each array must cross the bus once a step, and a
// core must keep as many misses in flight as the triad does. A thread takes a slab of planes and
// walks it two planes at a time, in strips of rows narrow enough to stay in its share of the cache.
// It prefetches the two arrays that come from memory. Results bypass the cache, as the triad's do,
// unless the block is small enough to stay there.
#include <omp.h>

#include <algorithm>
#include <limits>

#include "core/check.hpp"
#include "core/cpu.hpp"
#include "core/host_buffer.hpp"
#include "core/simd.hpp"

// After core/simd.hpp, whose mul_add its templates call.
#include "halo/stepper.hpp"

namespace flopwise::halo {
namespace {

constexpr int kPlanes = 2;
constexpr int kLineBytes = 64;
constexpr int kPrefetchBytes = 1024;

// Calls `visit(y, z, planes)` for row y of the planes from z on. A row always goes to the same
// thread, which therefore works on the memory that it first touched.
template <class Real, class Visit>
void for_own_row_groups(const Shape& shape, Visit&& visit) {
  const std::int64_t groups = std::int64_t{shape.ny} * ceil_div(shape.nz, kPlanes);
  const std::int64_t first = groups * omp_get_thread_num() / omp_get_num_threads();
  const std::int64_t end = groups * (omp_get_thread_num() + 1) / omp_get_num_threads();
  // A pass touches a strip of four planes of T and two of Ci. That may take half the cache.
  const CpuInfo& host = cpu::describe();
  const std::size_t strip_bytes =
      std::max<std::size_t>(host.cache_bytes / host.cores / 12, 32 << 10);
  const std::int64_t strip = std::max<std::int64_t>(8, strip_bytes / (shape.pitch * sizeof(Real)));
  for (std::int64_t low = 0; low < shape.ny; low += strip) {
    const std::int64_t high = std::min<std::int64_t>(low + strip, shape.ny);
    for (std::int64_t layer = first / shape.ny; layer * shape.ny < end; ++layer) {
      const int z = static_cast<int>(layer) * kPlanes;
      const std::int64_t last = std::min(high, end - layer * shape.ny);
      for (std::int64_t y = std::max(low, first - layer * shape.ny); y < last; ++y) {
        visit(static_cast<int>(y), z, std::min(kPlanes, shape.nz - z));
      }
    }
  }
}

template <class Real, class Visit>
void for_own_rows(const Shape& shape, Visit&& visit) {
  for_own_row_groups<Real>(shape, [&](int y, int z, int planes) {
    for (int plane = 0; plane < planes; ++plane) visit(y, z + plane);
  });
}

template <class Real>
struct Row {
  using Vector = Lanes<Real>;
  static constexpr int kPerLine = kLineBytes / sizeof(Real);

  Row(const StepInput<Real>& in, int y, int z, Real* next)
      : nx(in.shape.nx),
        centre(in.temperature + in.shape.index(0, y, z)),
        inverse_capacity(in.inverse_capacity + in.shape.index(0, y, z)),
        beside{in.row_beside_y(y, z, 0), in.row_beside_y(y, z, 1), in.row_beside_z(y, z, 0),
               in.row_beside_z(y, z, 1)},
        before(*in.cell_beside_x(0, y, z, 0)),
        after(*in.cell_beside_x(nx - 1, y, z, 1)),
        result(next + in.shape.index(0, y, z)) {}

  // At a row's ends the loads stray by one cell, into a neighbouring row or the buffer's margin.
  template <bool Streaming, bool AtEnd>
  FLOPWISE_HD void update_line(const Stencil<Vector>& stencil, int first_x) const {
    if constexpr (Streaming) {
      __builtin_prefetch(beside[3] + first_x + kPrefetchBytes / sizeof(Real));
      __builtin_prefetch(inverse_capacity + first_x + kPrefetchBytes / sizeof(Real));
    }
#pragma GCC unroll 4
    for (int offset = 0; offset < kPerLine; offset += kLanes<Real>) {
      const std::ptrdiff_t x = first_x + offset;
      Vector left = load(centre + x - 1);
      Vector right = load(centre + x + 1);
      if constexpr (AtEnd) {
        static constexpr Real kCount[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        left = load(kCount) == static_cast<Real>(-x) ? broadcast(before) : left;
        right = load(kCount) == static_cast<Real>(nx - 1 - x) ? broadcast(after) : right;
      }
      const Vector value = stencil(load(centre + x), load(inverse_capacity + x), left + right,
                                   load(beside[0] + x) + load(beside[1] + x),
                                   load(beside[2] + x) + load(beside[3] + x));
      Streaming ? stream(result + x, value) : store(result + x, value);
    }
  }

  int nx;
  const Real* centre;
  const Real* inverse_capacity;
  const Real* beside[4];
  Real before;
  Real after;
  Real* result;
};

template <bool Streaming, class Real, class... Rows>
FLOPWISE_HD void update_rows(const StepInput<Real>& in, const Rows&... rows) {
  constexpr int kPerLine = Row<Real>::kPerLine;
  const Real* weights = in.stencil.weights;
  const Stencil<Lanes<Real>> stencil{
      {broadcast(weights[0]), broadcast(weights[1]), broadcast(weights[2])}};
  const int last = (in.shape.nx - 1) / kPerLine * kPerLine;
  if (last > 0) (rows.template update_line<Streaming, true>(stencil, 0), ...);
  for (int x = kPerLine; x < last; x += kPerLine) {
    (rows.template update_line<Streaming, false>(stencil, x), ...);
  }
  (rows.template update_line<Streaming, true>(stencil, last), ...);
}

template <bool Streaming, class Real>
void update_block(const StepInput<Real>& in, Real* next) {
#pragma omp parallel
  {
    for_own_row_groups<Real>(in.shape, [&](int y, int z, int planes) {
      const Row<Real> lower(in, y, z, next);
      if (planes == kPlanes) {
        update_rows<Streaming>(in, lower, Row<Real>(in, y, z + 1, next));
      } else {
        update_rows<Streaming>(in, lower);
      }
    });
    stream_fence();
  }
}

template <class Real>
class CpuDevice {
 public:
  static constexpr bool kHasGraphs = false;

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

  // Arrays start a third of a page apart. A load whose address matches a recent store's in the
  // low 12 bits waits for it, which would stall every cell.
  Buffer allocate(std::size_t size) {
    return Buffer(size, allocations_++ % 3 * 21 * Row<Real>::kPerLine);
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

  void fill(const Shape& shape, const SeparableField& field, const Buffer& buffer) const {
    const FieldView value = view_of(field);
#pragma omp parallel
    for_own_rows<Real>(shape, [&](int y, int z) {
      Real* row = buffer.data() + shape.index(0, y, z);
#pragma omp simd
      for (int x = 0; x < shape.nx; ++x) row[x] = static_cast<Real>(value(x, y, z));
      std::fill(row + shape.nx, row + shape.pitch, Real{0});
    });
  }

  double largest_deviation(const Shape& shape, const SeparableField& field,
                           const Buffer& buffer) const {
    const FieldView expected = view_of(field);
    double largest = 0;
#pragma omp parallel reduction(max : largest)
    for_own_rows<Real>(shape, [&](int y, int z) {
      const Real* row = buffer.data() + shape.index(0, y, z);
      double in_row = 0;
#pragma omp simd reduction(max : in_row)
      for (int x = 0; x < shape.nx; ++x) {
        const double error = deviation(row[x], expected(x, y, z));
        in_row = error > in_row ? error : in_row;
      }
      largest = std::max(largest, in_row);
    });
    return largest;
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
    const bool streaming = 3 * in.shape.size() * sizeof(Real) > cpu::describe().cache_bytes;
    streaming ? update_block<true>(in, next) : update_block<false>(in, next);
  }

 private:
  static FieldView view_of(const SeparableField& field) {
    return {{field.factors[0].data(), field.factors[1].data(), field.factors[2].data()}};
  }

  std::size_t allocations_ = 0;
};

}  // namespace

std::unique_ptr<Diffusion> make_cpu_diffusion(const Setup& setup) {
  return make_stepper<CpuDevice>(setup);
}

}  // namespace flopwise::halo
