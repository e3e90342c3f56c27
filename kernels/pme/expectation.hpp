#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/check.hpp"
#include "pme/reference.hpp"
#include "pme/solver.hpp"

namespace flopwise::pme {

struct Verdict {
  /// The force or the energy that comes nearest to its limit, relative to the RMS force or to the
  /// self energy. A force that is missing or not finite, on any atom, makes it infinite.
  Check check;
  double force_error = 0;   ///< RMS error over RMS force, on the sampled atoms.
  double energy_error = 0;  ///< Over the self energy: the total of disordered water is near 0.
};

/// The reference's answer at the same parameters, and how far rounding alone may take a solver from
/// it. Each sampled atom has its own limit, from its own neighbours.
class Expectation {
 public:
  static constexpr int kSampledAtoms = 4096;

  Expectation(const System& system, const Parameters& parameters,
              reference::Wanted wanted = reference::Wanted::energy_and_forces);

  Verdict judge(std::span<const Vec> forces, const std::optional<Energy>& energy,
                const Method& method) const;

  /// The same for Output::reciprocal_forces.
  Check judge_reciprocal(std::span<const Vec> forces, const Method& method) const;

  const std::vector<int>& sampled_atoms() const { return atoms_; }

 private:
  struct Limits {
    std::vector<double> forces;
    double energy = 0;
    bool whole = false;  ///< Whether the parallel loop reached every sampled atom.
  };
  template <class Real>
  Limits derive_limits(const System& system, const Parameters& parameters,
                       const reference::Neighbours& neighbours) const;

  Verdict compare(std::span<const Vec> forces, std::span<const Vec> expected,
                  const std::optional<Energy>& energy, const Method& method) const;

  std::size_t system_atoms_;
  std::vector<int> atoms_;
  reference::Answer answer_;
  double rms_force_ = 0;
  double fixed_point_allowance_ = 0;
  std::array<Limits, 2> limits_;  ///< By Precision.
};

}  // namespace flopwise::pme
