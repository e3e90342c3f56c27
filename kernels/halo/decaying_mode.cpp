#include "halo/decaying_mode.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace flopwise::halo {
namespace {

// Short enough to lose 0.3% a step, and long enough to outlast kMostSteps.
constexpr std::int64_t kWavelengthCells = 64;

// sin(2π·waves·(cell + 1)/period + phase) along one axis.
struct Wave {
  std::int64_t period;
  std::int64_t waves;
  long double phase;

  long double angle(std::int64_t cells) const {
    return 2 * std::numbers::pi_v<long double> * static_cast<long double>(waves * cells % period) /
           static_cast<long double>(period);
  }
};

// If the waves fitted a block, the wrong neighbour would send the right values. If they had a node
// on its faces, no neighbour would be needed.
Wave wave_along(std::int64_t cells, Boundary boundary, int blocks) {
  const bool periodic = boundary == Boundary::periodic;
  const std::int64_t period = periodic ? cells : 2 * (cells + 1);
  std::int64_t waves = std::max<std::int64_t>(1, period / kWavelengthCells);
  while (std::gcd<std::int64_t>(waves, blocks) != 1) ++waves;
  return {period, waves, periodic ? 0.9L : 0.0L};
}

}  // namespace

DecayingMode::DecayingMode(const Problem& problem, const Decomposition& decomposition,
                           const Block& block) {
  const PerAxis<double> weights = problem.weights();
  for (int axis = 0; axis < 3; ++axis) {
    const bool whole = decomposition.exchanges[axis];
    const Wave wave =
        whole ? wave_along(problem.cells[axis], problem.boundaries[axis], decomposition.grid[axis])
              : wave_along(block.cells[axis], Boundary::fixed, 1);
    const std::int64_t first = whole ? block.first[axis] : 0;
    for (std::int64_t cell = first; cell < first + block.cells[axis]; ++cell) {
      start_.factors[axis].push_back(
          static_cast<double>(std::sin(wave.angle(cell + 1) + wave.phase)));
    }
    const long double half_sine = std::sin(wave.angle(1) / 2);
    factor_per_step_ -= 4 * half_sine * half_sine * weights[axis] * problem.most_inverse_capacity;
  }
}

SeparableField DecayingMode::after(std::int64_t steps) const {
  const long double amplitude = std::pow(factor_per_step_, static_cast<long double>(steps));
  SeparableField field = start_;
  for (double& factor : field.factors[2]) factor = static_cast<double>(factor * amplitude);
  return field;
}

Check DecayingMode::check(Diffusion& diffusion, std::int64_t steps, Precision precision) const {
  // A step never magnifies an error, so they add up at worst. Each step rounds the result (1 unit)
  // and three sums of neighbours, weighted by at most 1/8.1 (0.75). The constant covers both
  // fields' own rounding and that of the flow, which over all steps is no more than the amplitude.
  const double unit = with_real(
      precision, []<class Real>() -> double { return std::numeric_limits<Real>::epsilon() / 2; });
  return {diffusion.largest_deviation(after(steps)),
          unit * (1.75 * static_cast<double>(steps) + 16)};
}

}  // namespace flopwise::halo
