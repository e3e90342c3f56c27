// One backend's kernels, for a caller that owns the memory and orders the work itself.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/backend.hpp"
#include "core/error.hpp"
#include "halo/stencil.hpp"

namespace flopwise::halo {

// Leaves out the padding of the rows.
template <class Real>
void append_cells(const Shape& shape, const Real* cells, std::vector<double>& values) {
  for (int z = 0; z < shape.nz; ++z) {
    for (int y = 0; y < shape.ny; ++y) {
      const Real* row = cells + shape.index(0, y, z);
      values.insert(values.end(), row, row + shape.nx);
    }
  }
}

// Arrays are aligned to 64 bytes. On the CPU, a cell before and after the temperature must be
// readable.
template <class Real>
class BlockKernels {
 public:
  virtual ~BlockKernels() = default;

  virtual void fill(const Shape& shape, const SeparableField& field, Real* cells) = 0;
  virtual double largest_deviation(const Shape& shape, const SeparableField& field,
                                   const Real* cells) = 0;
  virtual void pack(const StepInput<Real>& in, Moment moment, const Outboxes<Real>& outboxes) = 0;
  virtual void update(const StepInput<Real>& in, Real* next) = 0;
};

// `Device` is as in stepper.hpp.
template <class Real, class Device>
class KernelsOf final : public BlockKernels<Real> {
 public:
  template <class Argument>
  explicit KernelsOf(Argument argument) : device_(argument) {}

  void fill(const Shape& shape, const SeparableField& field, Real* cells) override {
    device_.fill(shape, field, cells);
  }
  double largest_deviation(const Shape& shape, const SeparableField& field,
                           const Real* cells) override {
    return device_.largest_deviation(shape, field, cells);
  }
  void pack(const StepInput<Real>& in, Moment moment, const Outboxes<Real>& outboxes) override {
    device_.pack(in, moment, outboxes, device_.main());
  }
  void update(const StepInput<Real>& in, Real* next) override { device_.update(in, next); }

 private:
  Device device_;
};

template <class Real>
std::unique_ptr<BlockKernels<Real>> make_cpu_kernels(std::size_t working_set_bytes);
template <class Real>
std::unique_ptr<BlockKernels<Real>> make_cuda_kernels(StreamHandle stream);

// The GPU's queue their work on `stream`, of the current device. The CPU's need the size of all the
// blocks together, to know whether results can stay in the cache.
template <class Real>
std::unique_ptr<BlockKernels<Real>> make_block_kernels(Backend backend,
                                                       [[maybe_unused]] StreamHandle stream,
                                                       std::size_t working_set_bytes) {
  if (backend == Backend::cpu) return make_cpu_kernels<Real>(working_set_bytes);
  if constexpr (kWithCuda) return make_cuda_kernels<Real>(stream);
  throw Unavailable(kNoCudaBuild);
}

}  // namespace flopwise::halo
