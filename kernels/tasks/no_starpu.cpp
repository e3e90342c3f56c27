// Takes the place of starpu.cpp in a build without StarPU.
#include "core/error.hpp"
#include "tasks/runtime.hpp"

namespace flopwise::tasks {

std::string why_no_runtime(bool /*use_gpus*/) {
  return "built without StarPU (install libstarpu-dev, or see docs/starpu.md)";
}

std::unique_ptr<Runtime> start_runtime(const RuntimeOptions& options) {
  throw Unavailable(why_no_runtime(options.use_gpus));
}

}  // namespace flopwise::tasks
