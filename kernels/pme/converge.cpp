#include "pme/converge.hpp"

#include <fmt/format.h>

#include "core/cpu.hpp"
#include "core/error.hpp"
#include "core/gpu.hpp"

namespace flopwise::pme {
namespace {

constexpr int kMostRounds = 5;
/// Each round aims this much lower, so the difference of two is nearly all the coarser one's error.
constexpr double kRefinement = 6;

double available_bytes(Backend backend) {
  if constexpr (kWithCuda) {
    if (backend == Backend::gpu) return static_cast<double>(gpu::free_bytes());
  }
  return static_cast<double>(cpu::available_bytes());
}

Energy evaluate(const System& system, const Parameters& parameters, const Method& method,
                comm::Transport& transport) {
  const comm::Communicator& ranks = transport.ranks();
  validate(parameters, system.box, ranks.size());
  const double needed =
      estimated_bytes(system.atoms(), system.box, parameters, method, ranks.size());
  const int sharing = method.backend == Backend::cpu ? ranks.node().size() : 1;
  if (!ranks.all(needed * sharing <= available_bytes(method.backend))) {
    const Vec3<int>& grid = parameters.grid;
    throw InputError(fmt::format(
        "a grid of {}×{}×{} needs {:.1f} GB on each rank, which is not free; ask for less accuracy",
        grid.x, grid.y, grid.z, needed / 1e9));
  }
  const std::unique_ptr<Solver> solver = make_solver(system, parameters, method, transport);
  solver->evaluate(Output::energy_and_forces);
  const Energy energy = solver->energy();
  if (!std::isfinite(energy.total())) {
    throw InputError("the energy is not finite: two atoms that are not an excluded pair overlap");
  }
  return energy;
}

}  // namespace

ConvergedEnergy converge_energy(const System& system, double tolerance,
                                const Preferences& preferences, const Method& method,
                                comm::Transport& transport,
                                const std::function<void(double)>& progress) {
  const double least = least_tolerance(method.precision);
  validate_tolerance(tolerance, least);

  // The estimates are cautious, so the first round, which only sets the scale, aims well above.
  double aim = 10 * tolerance * typical_energy(system);
  ConvergedEnergy result;
  for (int round = 0; round < kMostRounds; ++round) {
    const double previous = result.energy.total();
    result.parameters = parameters_for_error(system, aim, preferences, transport.ranks().size());
    result.energy = evaluate(system, result.parameters, method, transport);
    progress(1 - std::pow(0.5, round + 1));

    const double size = std::abs(result.energy.total());
    const double change = std::abs(result.energy.total() - previous);
    // The terms cancel, and their rounding does not.
    if (tolerance * size < least / 50 * std::abs(result.energy.self) && round > 0) break;
    if (round > 0 && change <= tolerance * size) {
      result.error_bound = size > 0 ? change / size : 0;
      return result;
    }
    aim = std::min(aim / kRefinement,
                   2 * tolerance * std::max(size, std::abs(result.energy.self) / 100));
  }
  throw InputError(fmt::format(
      "a tolerance of {:g} cannot be reached in {}: the energy, about {:.3g} e²/Å, is what is left "
      "of terms as large as {:.3g}",
      tolerance, name_of(method.precision), result.energy.total(), std::abs(result.energy.self)));
}

}  // namespace flopwise::pme
