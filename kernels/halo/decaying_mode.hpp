// The check. With a uniform Ci, a discrete Fourier mode keeps its shape and shrinks by a known
// factor each step, so the answer is known exactly for any size.
#pragma once

#include <cstdint>

#include "core/backend.hpp"
#include "core/check.hpp"
#include "halo/diffusion.hpp"

namespace flopwise::halo {

// For Ci equal to the problem's most_inverse_capacity everywhere. Its amplitude starts at 1.
class DecayingMode {
 public:
  // Rounding adds up while the mode fades. Up to here, a single lost step still shows in FP32.
  static constexpr std::int64_t kMostSteps = 256;

  DecayingMode(const Problem& problem, const Decomposition& decomposition, const Block& block);

  // The block's part of the field.
  SeparableField after(std::int64_t steps) const;

  Check check(Diffusion& diffusion, std::int64_t steps, Precision precision) const;

 private:
  SeparableField start_;
  long double factor_per_step_ = 1;
};

}  // namespace flopwise::halo
