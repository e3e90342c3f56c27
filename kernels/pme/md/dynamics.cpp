#include "pme/md/dynamics.hpp"

#include <numbers>

#include "core/error.hpp"
#include "pme/backends.hpp"
#include "pme/clusters.hpp"

namespace flopwise::pme::md {
namespace {

using std::numbers::pi;

/// The energy that one kind of pair has when a list misses it, summed over all such partners of an
/// atom at unit density. Their distance has changed by a Gaussian of width `spread` since the list
/// was made.
template <class Potential>
double missed_energy(Potential potential, double cutoff, double range, double spread) {
  constexpr int kPoints = 200;
  const double width = std::min(6 * spread, cutoff / 2) / kPoints;
  double energy = 0;
  for (int k = 0; k < kPoints; ++k) {
    const double r = cutoff - (k + 0.5) * width;
    const double from_outside = std::erfc((range - r) / spread / std::numbers::sqrt2) / 2;
    energy += std::abs(potential(r) - potential(cutoff)) * from_outside * width;
  }
  return 4 * pi * std::pow(range + spread, 2) * energy;
}

/// GROMACS's estimate (Páll and Hess, 2013), in kJ/mol/ps for each atom. It lets no two errors
/// cancel. Unlike GROMACS, it lets the hydrogens fly as if they had no bonds.
double estimated_drift(const Parameters& parameters, double molecules_per_cubic_angstrom) {
  const double range = parameters.cutoff_angstrom + parameters.skin_angstrom;
  const double oldest_fs = (kListInterval - 1) * kStepFs;
  const auto inverse_mass = [](int site) {
    return 1 / (site == 0 ? kOxygenMassU : kHydrogenMassU);
  };
  double energy = 0;
  for (int pair = 0; pair < kSites * kSites; ++pair) {
    const int i = pair / kSites;
    const int j = pair % kSites;
    const double spread = oldest_fs * std::sqrt(kBoltzmann * kKelvin * kMechanicalEnergy *
                                                (inverse_mass(i) + inverse_mass(j)));
    const auto potential = [&](double r) {
      const double sixth = pair == 0 ? std::pow(kOxygenWell.sigma_angstrom / r, 6) : 0;
      return std::abs(charge_of<double>(i) * charge_of<double>(j)) *
                 std::erfc(parameters.alpha_per_angstrom * r) / r +
             4 * kOxygenWell.epsilon * sixth * (1 - sixth);
    };
    energy += missed_energy(potential, parameters.cutoff_angstrom, range, spread) *
              molecules_per_cubic_angstrom / 2 / kSites;
  }
  // A pair is missed only if it was beyond the range of all eight atoms of a cluster. Their spheres
  // together have less surface than one around the cube that holds them.
  const double cube = std::cbrt(kClusterSize / (kSites * molecules_per_cubic_angstrom));
  const double exposed = std::pow(1 + std::numbers::sqrt3 / 2 * cube / range, 2) / kClusterSize;
  return exposed * energy * kKjPerMol / (kListInterval * kStepFs / 1000);
}

}  // namespace

Parameters with_list_buffer(Parameters parameters, const Box& box, int molecules) {
  int hundredths = 0;
  do {
    parameters.skin_angstrom = ++hundredths / 100.0;
  } while (estimated_drift(parameters, molecules / box.volume()) > kDriftTolerance);
  return parameters;
}

void validate(const Parameters& parameters, const Box& box, int ranks) {
  pme::validate(parameters, box, ranks);
  if (parameters.range_angstrom() > box.longest_cutoff()) {
    throw InputError("the box is too small for dynamics: it must be twice the pair list's range");
  }
}

std::unique_ptr<Dynamics> make_dynamics(const Liquid& liquid, const Parameters& parameters,
                                        const Method& method, comm::Transport& transport,
                                        const Schedule& schedule) {
  md::validate(parameters, liquid.box, transport.ranks().size());
  const System system = liquid.system();
  const Problem problem{system,
                        parameters,
                        {method.backend, method.precision, Split::slab, false, method.long_run},
                        transport};
  if (method.backend == Backend::cpu) return make_cpu_dynamics(problem, liquid, schedule);
  if constexpr (kWithCuda) return make_cuda_dynamics(problem, liquid, schedule);
  throw Unavailable(kNoCudaBuild);
}

}  // namespace flopwise::pme::md
