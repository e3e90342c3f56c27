#include "pme/md/audit.hpp"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "pme/expectation.hpp"

namespace flopwise::pme::md {
namespace {

/// The leapfrog's total energy jitters by about this many kJ/mol for each √atom, at 2 fs.
constexpr double kEnergyJitter = 0.035;
constexpr double kDeviations = 5;
/// Of TIP3P, in Å²/fs.
constexpr double kDiffusion = 5.5e-4;

/// The kinetic energy is the mean of the half steps before and after the positions.
double total_energy(const Snapshot& snapshot, double potential_energy) {
  Liquid next = snapshot.liquid;
  const auto leapfrog = Leapfrog<double>::with_step(kStepFs);
#pragma omp parallel for
  for (std::size_t m = 0; m < next.molecules.size(); ++m) {
    const Vec* const forces = &snapshot.forces[kSites * m];
    leapfrog.advance(next.molecules[m], {forces[0], forces[1], forces[2]});
  }
  return potential_energy + (snapshot.liquid.kinetic_energy() + next.kinetic_energy()) / 2;
}

double distance(const Vec& edges, const Vec& a, const Vec& b) {
  const Vec d = a - b;
  const auto nearest = [&](int axis) {
    return d[axis] - edges[axis] * std::rint(d[axis] / edges[axis]);
  };
  return norm({nearest(0), nearest(1), nearest(2)});
}

Check count_molecules(const Liquid& liquid, std::size_t expected) {
  double wrong =
      std::abs(static_cast<double>(liquid.molecules.size()) - static_cast<double>(expected));
  for (int m = 0; m < std::ssize(liquid.molecules); ++m) {
    wrong += liquid.molecules[m].number == m + 1 ? 0 : 1;
  }
  return {wrong, 0};
}

/// Each coordinate has been rounded twice, at the size of the box.
Check measure_constraints(const Snapshot& snapshot, Precision precision) {
  const Vec edges = snapshot.liquid.edges();
  const double hydrogens = 2 * kBondAngstrom * std::sin(kHalfAngleRad);
  double largest = 0;
  for (std::size_t first = 0; first < snapshot.positions.size(); first += kSites) {
    const Vec* const sites = &snapshot.positions[first];
    largest = std::max({largest, deviation(distance(edges, sites[0], sites[1]), kBondAngstrom),
                        deviation(distance(edges, sites[0], sites[2]), kBondAngstrom),
                        deviation(distance(edges, sites[1], sites[2]), hydrogens)});
  }
  const double epsilon = precision == Precision::fp32 ? std::numeric_limits<float>::epsilon()
                                                      : std::numeric_limits<double>::epsilon();
  return {largest, 2 * epsilon * norm(edges)};
}

/// The list's buffer lets a few pairs slip just inside the cutoff. It fails if that is as much as
/// one of the strongest for every tenth atom. The new list also wraps some molecules, which rounds
/// them.
Check measure_missed_pairs(const Snapshot& now, const System& system, const Parameters& parameters,
                           double force_error) {
  if (now.last_forces.size() != now.forces.size()) return {};
  double missed = 0;
  double all = 0;
  for (std::size_t i = 0; i < now.forces.size(); ++i) {
    missed += std::pow(norm(now.last_forces[i] - now.forces[i]), 2);
    all += dot(now.forces[i], now.forces[i]);
  }
  const double atoms = system.atoms();
  const double strongest =
      reference::lennard_jones(system, 0, kSites, parameters.cutoff_angstrom)[1];
  return {deviation(std::sqrt(missed / atoms), 0),
          std::sqrt(0.1) * strongest + 2 * force_error * std::sqrt(all / atoms)};
}

/// An oxygen flies freely at first and diffuses later. Their RMS distance has to be 60% of that,
/// and every molecule must have moved.
Check measure_motion(const Snapshot& now, const std::vector<Vec>& before, double fs) {
  const Vec edges = now.liquid.edges();
  double squares = 0;
  bool all_moved = true;
  for (std::size_t oxygen = 0; oxygen < before.size(); oxygen += kSites) {
    squares += std::pow(distance(edges, now.positions[oxygen], before[oxygen]), 2);
    all_moved = all_moved && now.positions[oxygen + 1] != before[oxygen + 1];
  }
  const double speed = std::sqrt(3 * kBoltzmann * kKelvin * kMechanicalEnergy / kWaterMassU);
  const double expected = std::min(
      {speed * fs, std::sqrt(6 * kDiffusion * fs), std::min({edges.x, edges.y, edges.z}) / 3});
  const double gone = std::sqrt(squares * kSites / static_cast<double>(before.size()));
  return {all_moved ? 0.6 * expected / gone : std::numeric_limits<double>::infinity(), 1};
}

}  // namespace

Check Findings::worst() const {
  const std::array<std::pair<Check, std::string_view>, 7> all{{{molecules, "molecule count"},
                                                               {constraints, "constraint"},
                                                               {forces, "force"},
                                                               {missed_pairs, "missed pairs"},
                                                               {motion, "motion"},
                                                               {temperature, "temperature"},
                                                               {drift, "energy drift"}}};
  for (auto [check, name] : all) {
    std::ranges::copy(name, check.subject.begin());
    if (!check.passed()) return check;
  }
  return std::max({forces, missed_pairs, constraints, drift}, [](const Check& a, const Check& b) {
    return a.error / a.limit < b.error / b.limit;
  });
}

Audit::Audit(const Snapshot& start, double potential_energy, const Parameters& parameters,
             Precision precision, int independent_atoms)
    : independent_atoms_(independent_atoms),
      parameters_(parameters),
      precision_(precision),
      first_energy_(total_energy(start, potential_energy)),
      last_positions_(start.positions) {}

Findings Audit::judge(const Snapshot& now, double potential_energy, std::int64_t steps) {
  const double fs = static_cast<double>(steps - std::exchange(last_steps_, steps)) * kStepFs;
  Findings found;
  found.molecules = count_molecules(now.liquid, last_positions_.size() / kSites);
  if (!found.molecules.passed()) return found;
  found.constraints = measure_constraints(now, precision_);
  if (!std::isfinite(found.constraints.error)) return found;
  found.motion = measure_motion(now, last_positions_, fs);
  last_positions_ = now.positions;

  System system = now.liquid.system();
  system.positions_angstrom = now.positions;
  const Verdict verdict = Expectation(system, parameters_, reference::Wanted::forces)
                              .judge(now.forces, {}, {.precision = precision_});
  found.forces = verdict.check;
  found.force_error = verdict.force_error;
  found.missed_pairs = measure_missed_pairs(now, system, parameters_, verdict.force_error);

  const double atoms = system.atoms();
  found.kelvin = now.liquid.kelvin();
  found.temperature = {deviation(found.kelvin, kKelvin),
                       kKelvin * (0.05 + kDeviations / std::sqrt(atoms))};
  const double change = (total_energy(now, potential_energy) - first_energy_) * kKjPerMol / atoms;
  const double jitter = kDeviations * kEnergyJitter / std::sqrt(independent_atoms_);
  const double ps = static_cast<double>(steps) * kStepFs / 1000;
  found.drift = {deviation(change, 0), kDriftTolerance * ps + jitter};
  found.drift_kj_per_mol_ps_atom = change / ps;
  found.drift_noise_kj_per_mol_ps_atom = jitter / ps;
  return found;
}

}  // namespace flopwise::pme::md
