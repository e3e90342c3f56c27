#pragma once

#include <functional>

#include "pme/solver.hpp"

namespace flopwise::pme {

struct ConvergedEnergy {
  Energy energy;
  Parameters parameters;
  /// The relative change from the last coarser evaluation, which is well above this one's error.
  double error_bound = 0;
};

/// Below this, rounding and the fitted polynomials decide the error.
constexpr double least_tolerance(Precision precision) {
  return precision == Precision::fp32 ? 1e-5 : 1e-9;
}

/// The energy to a relative error of `tolerance`. It evaluates with ever finer parameters until two
/// answers agree that well. Collective. Throws InputError if the tolerance cannot be reached.
ConvergedEnergy converge_energy(const System& system, double tolerance,
                                const Preferences& preferences, const Method& method,
                                comm::Transport& transport,
                                const std::function<void(double fraction)>& progress);

}  // namespace flopwise::pme
