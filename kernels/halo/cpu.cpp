// The CPU backend. Memory bandwidth bounds it, so each array must cross the bus once a step.
// A thread takes a slab of planes and walks it in strips of rows that are narrow enough for three
// planes of a strip to stay in its L2 cache. Results bypass the cache, as the triad's do, unless
// the block is small enough to stay there.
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

constexpr std::int64_t kStripBytes = 64 << 10;

// Calls `visit(y, z)` for each row. A row always goes to the same thread, which therefore works
// on the memory that it first touched.
template <class Real, class Visit>
void for_own_rows(const Shape& shape, Visit&& visit) {
  const std::int64_t rows = std::int64_t{shape.ny} * shape.nz;
  const std::int64_t first = rows * omp_get_thread_num() / omp_get_num_threads();
  const std::int64_t end = rows * (omp_get_thread_num() + 1) / omp_get_num_threads();
  const std::int64_t strip = std::max<std::int64_t>(8, kStripBytes / (shape.pitch * sizeof(Real)));
  for (std::int64_t low = 0; low < shape.ny; low += strip) {
    const std::int64_t high = std::min<std::int64_t>(low + strip, shape.ny);
    for (std::int64_t z = first / shape.ny; z * shape.ny < end; ++z) {
      const std::int64_t last = std::min(high, end - z * shape.ny);
      for (std::int64_t y = std::max(low, first - z * shape.ny); y < last; ++y) {
        visit(static_cast<int>(y), static_cast<int>(z));
      }
    }
  }
}

template <bool Streaming, class Real>
void update_row(const StepInput<Real>& in, int y, int z, Real* next) {
  using Vector = Lanes<Real>;
  constexpr int kWidth = kLanes<Real>;
  const int nx = in.shape.nx;
  const std::int64_t start = in.shape.index(0, y, z);
  const Real* row = in.temperature + start;
  const Real* inverse_capacity = in.inverse_capacity + start;
  const Real* beside[] = {in.row_beside_y(y, z, 0), in.row_beside_y(y, z, 1),
                          in.row_beside_z(y, z, 0), in.row_beside_z(y, z, 1)};
  const Stencil<Vector> stencil{{broadcast(in.stencil.weights[0]), broadcast(in.stencil.weights[1]),
                                 broadcast(in.stencil.weights[2])}};
  const auto update = [&](int x, Vector sum_x) {
    const Vector value = stencil(load(row + x), load(inverse_capacity + x), sum_x,
                                 load(beside[0] + x) + load(beside[1] + x),
                                 load(beside[2] + x) + load(beside[3] + x));
    if constexpr (Streaming) {
      stream(next + start + x, value);
    } else {
      store(next + start + x, value);
    }
  };

  // The loads at a row's ends stray by one cell, into a neighbouring row or the buffer's margin.
  Vector lane{};
  for (int i = 0; i < kWidth; ++i) lane[i] = static_cast<Real>(i);
  const Vector before = broadcast(*in.cell_beside_x(0, y, z, 0));
  const Vector after = broadcast(*in.cell_beside_x(nx - 1, y, z, 1));
  const auto update_end = [&](int x) {
    update(x, (lane == static_cast<Real>(-x) ? before : load(row + x - 1)) +
                  (lane == static_cast<Real>(nx - 1 - x) ? after : load(row + x + 1)));
  };
  const int last = (nx - 1) / kWidth * kWidth;
  if (last > 0) update_end(0);
  for (int x = kWidth; x < last; x += kWidth) update(x, load(row + x - 1) + load(row + x + 1));
  update_end(last);
}

template <class Real>
class CpuDevice {
 public:
  static constexpr bool kHasGraphs = false;

  // With a margin at either end for update_row's stray loads.
  class Buffer {
   public:
    explicit Buffer(std::size_t size) : memory_(size + 2 * kMargin) {
      std::fill_n(memory_.data(), kMargin, Real{0});
      std::fill_n(data() + size, kMargin, Real{0});
    }
    Real* data() const { return memory_.data() + kMargin; }
    std::size_t size() const { return memory_.size() - 2 * kMargin; }

   private:
    static constexpr std::size_t kMargin = 128 / sizeof(Real);
    HostBuffer<Real> memory_;
  };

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
#pragma omp parallel
    {
      for_own_rows<Real>(in.shape, [&](int y, int z) {
        streaming ? update_row<true>(in, y, z, next) : update_row<false>(in, y, z, next);
      });
      stream_fence();
    }
  }

 private:
  static FieldView view_of(const SeparableField& field) {
    return {{field.factors[0].data(), field.factors[1].data(), field.factors[2].data()}};
  }
};

}  // namespace

std::unique_ptr<Diffusion> make_cpu_diffusion(const Setup& setup) {
  return make_stepper<CpuDevice>(setup);
}

}  // namespace flopwise::halo
