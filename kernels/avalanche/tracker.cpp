#include "avalanche/tracker.hpp"

#include "core/error.hpp"

namespace flopwise::avalanche {

std::unique_ptr<Tracker> make_tracker(const Setup& setup, const Engine& engine) {
  if (engine.backend == Backend::cpu) return make_cpu_tracker(setup, engine);
  if constexpr (kWithCuda) return make_gpu_tracker(setup, engine);
  throw Unavailable(kNoCudaBuild);
}

}  // namespace flopwise::avalanche
