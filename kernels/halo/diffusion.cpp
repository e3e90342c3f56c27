#include "halo/diffusion.hpp"

#include "core/error.hpp"
#include "halo/stepper.hpp"

namespace flopwise::halo {

std::unique_ptr<Diffusion> make_diffusion(const Problem& problem, const Block& block,
                                          const SeparableField& inverse_capacity,
                                          const Settings& settings, comm::Transport& transport) {
  const Setup setup{problem, block, inverse_capacity, settings, transport};
  if (settings.backend == Backend::cpu) return make_cpu_diffusion(setup);
  if constexpr (kWithCuda) return make_cuda_diffusion(setup);
  throw Unavailable(kNoCudaBuild);
}

std::size_t footprint_bytes(const Extent& cells, Precision precision) {
  return with_real(precision, [&]<class Real>() {
    const Shape shape = Shape::of<Real>(cells);
    // Two exchanges, each with an inbox and an outbox for two faces an axis.
    const std::int64_t boxes = 8 * (shape.face_size(0) + shape.face_size(1) + shape.face_size(2));
    return static_cast<std::size_t>(3 * shape.size() + boxes) * sizeof(Real);
  });
}

}  // namespace flopwise::halo
