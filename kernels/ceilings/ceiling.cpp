#include "ceilings/ceiling.hpp"

#include "ceilings/loops.hpp"
#include "core/error.hpp"

namespace flopwise::ceilings {

std::unique_ptr<Ceiling> make_triad(Backend backend, Precision precision, std::size_t array_bytes) {
  if (backend == Backend::cpu) return on_cpu::make_triad(precision, array_bytes);
  if constexpr (kWithCuda) return on_gpu::make_triad(precision, array_bytes);
  throw Unavailable(kNoCudaBuild);
}

std::unique_ptr<Ceiling> make_fma(Backend backend, Precision precision) {
  if (backend == Backend::cpu) return on_cpu::make_fma(precision);
  if constexpr (kWithCuda) return on_gpu::make_fma(precision);
  throw Unavailable(kNoCudaBuild);
}

std::unique_ptr<Ceiling> make_launch(Backend backend, Precision precision) {
  if (backend == Backend::cpu) return on_cpu::make_launch(precision);
  if constexpr (kWithCuda) return on_gpu::make_launch(precision);
  throw Unavailable(kNoCudaBuild);
}

std::unique_ptr<Ceiling> make_host_link([[maybe_unused]] Direction direction,
                                        [[maybe_unused]] std::size_t bytes) {
  if constexpr (kWithCuda) return on_gpu::make_host_link(direction, bytes);
  throw Unavailable(kNoCudaBuild);
}

}  // namespace flopwise::ceilings
