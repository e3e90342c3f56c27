#include "halo/diffusion.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "halo/deep_stepper.hpp"
#include "halo/stepper.hpp"

namespace flopwise::halo {

std::unique_ptr<Diffusion> make_diffusion(const Problem& problem, const Block& block,
                                          const SeparableField& inverse_capacity,
                                          const Settings& settings, comm::Transport& transport) {
  const Setup setup{problem, block, inverse_capacity, settings, transport};
  if (settings.depth < 1 || settings.depth > kMostDepth) {
    throw Unavailable(fmt::format("the depth must be from 1 to {}", kMostDepth));
  }
  const bool deep = settings.depth > 1;
  if (settings.backend == Backend::cpu) {
    return deep ? make_cpu_deep_diffusion(setup) : make_cpu_diffusion(setup);
  }
  if constexpr (kWithCuda) {
    return deep ? make_cuda_deep_diffusion(setup) : make_cuda_diffusion(setup);
  }
  throw Unavailable(kNoCudaBuild);
}

std::size_t footprint_bytes(const Extent& cells, Precision precision, int depth) {
  return with_real(precision, [&]<class Real>() {
    if (depth > 1) {
      const std::int64_t size = GhostedLayout::of<Real>(cells, depth).size;
      // An inbox and an outbox hold at most all the ghost cells.
      return static_cast<std::size_t>(3 * size + 2 * (size - volume(cells))) * sizeof(Real);
    }
    const Shape shape = Shape::of<Real>(cells);
    // Two exchanges, each with an inbox and an outbox for two faces an axis.
    const std::int64_t boxes = 8 * (shape.face_size(0) + shape.face_size(1) + shape.face_size(2));
    return static_cast<std::size_t>(3 * shape.size() + boxes) * sizeof(Real);
  });
}

}  // namespace flopwise::halo
