#include "pme/solver.hpp"

#include <numbers>

#include "core/error.hpp"
#include "pme/backends.hpp"

namespace flopwise::pme {

std::unique_ptr<Solver> make_solver(const System& system, const Parameters& parameters,
                                    const Method& method, comm::Transport& transport) {
  validate(parameters, system.box, transport.ranks().size());
  if (method.deterministic && !system.lennard_jones.empty()) {
    throw InputError("the deterministic method has no Lennard-Jones forces");
  }
  const Problem problem{system, parameters, method, transport};
  if (method.backend == Backend::cpu) return make_cpu_solver(problem);
  if constexpr (kWithCuda) return make_cuda_solver(problem);
  throw Unavailable(kNoCudaBuild);
}

double estimated_bytes(int atoms, const Box& box, const Parameters& parameters,
                       const Method& method, int ranks) {
  const auto real_bytes = static_cast<double>(size_of(method.precision));
  const double density = atoms / box.volume();
  // Eight atoms share a list of half the atoms around them, at 5 bytes each. The longest list sets
  // the room for all, and is up to twice the mean.
  const double radius = parameters.range_angstrom() + 1.5 / std::cbrt(density);
  const double listed = 2 * density * 2 / 3 * std::numbers::pi * std::pow(radius, 3);
  const double atom_bytes = 5 * listed / 8 + 16 * real_bytes + 120;
  const double point_bytes = (ranks > 1 ? 9 : 4) * real_bytes + (method.deterministic ? 8 : 0);
  const double all = atoms * atom_bytes + parameters.grid_points() * point_bytes;
  return method.split == Split::slab ? std::min(all, 1.5 * all / ranks) : all;
}

}  // namespace flopwise::pme
