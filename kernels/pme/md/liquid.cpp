#include "pme/md/liquid.hpp"

#include <omp.h>

#include <numbers>
#include <random>

#include "pme/md/dynamics.hpp"

namespace flopwise::pme::md {
namespace {

/// Wider than twice the reach of the pair list.
constexpr double kLeastCellAngstrom = 17.5;

Vec normal_vector(std::mt19937_64& engine) {
  const auto normal = [&] {
    const double radius = std::sqrt(-2 * std::log(1 - uniform(engine)));
    return radius * std::cos(2 * std::numbers::pi * uniform(engine));
  };
  return {normal(), normal(), normal()};
}

Liquid packed_water(int molecules, const Vec& edges, std::uint64_t seed) {
  const System system = make_water(molecules, edges, seed);
  Liquid liquid{system.box, {}};
  for (int m = 0; m < molecules; ++m) {
    const Vec* const sites = &system.positions_angstrom[std::size_t{kSites} * m];
    const Vec centre =
        1 / kWaterMassU * (kOxygenMassU * sites[0] + kHydrogenMassU * (sites[1] + sites[2]));
    liquid.molecules.push_back({centre, {}, {sites[1] - centre, sites[2] - centre}, {}, m + 1});
  }
  return liquid;
}

class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread() { omp_set_num_threads(threads_); }

 private:
  int threads_ = omp_get_max_threads();
};

/// Randomly packed molecules press hard on each other, so the steps begin short.
Liquid relaxed_cell(Liquid liquid) {
  const OneThread repeatable;
  const auto alone = comm::open_transport({}, Backend::cpu);
  const Parameters parameters =
      with_list_buffer(amber_parameters(liquid.box), liquid.box, liquid.atoms() / kSites);
  std::unique_ptr<Dynamics> dynamics;
  const auto run_at_kelvin = [&] {
    dynamics->run(kListInterval);
    dynamics->scale_velocities(std::sqrt(kKelvin / dynamics->liquid().kelvin()));
  };
  for (const auto& [step_fs, steps] : {std::pair{0.2, 100}, {0.8, 100}, {kStepFs, 1200}}) {
    if (dynamics) liquid = dynamics->liquid();
    dynamics = make_dynamics(liquid, parameters, {Backend::cpu, Precision::fp32}, *alone,
                             {.step_fs = step_fs});
    for (int step = 0; step < steps; step += kListInterval) run_at_kelvin();
  }
  // Every copy will share this cell's energy, so it ends as that passes its mean.
  constexpr int kSamples = 60;
  double mean = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    run_at_kelvin();
    mean += dynamics->potential_energy() / kSamples;
  }
  const bool above = dynamics->potential_energy() > mean;
  for (int sample = 0; sample < kSamples && (dynamics->potential_energy() > mean) == above;
       ++sample) {
    run_at_kelvin();
  }
  return dynamics->liquid();
}

}  // namespace

double Liquid::kinetic_energy() const {
  double twice = 0;
  for (const Molecule<double>& molecule : molecules) {
    const auto [oxygen, first, second] = molecule.arm_velocities.sites();
    twice += kWaterMassU * dot(molecule.velocity, molecule.velocity) +
             kOxygenMassU * dot(oxygen, oxygen) +
             kHydrogenMassU * (dot(first, first) + dot(second, second));
  }
  return twice / 2 / kMechanicalEnergy;
}

double Liquid::kelvin() const {
  const double freedom = 6 * static_cast<double>(molecules.size()) - 3;
  return 2 * kinetic_energy() / (freedom * kBoltzmann);
}

void Liquid::thermalise(double wanted_kelvin, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const auto shape = Triangle<double>::of_water();
  const double energy = kBoltzmann * wanted_kelvin * kMechanicalEnergy;
  const double to_hydrogen = std::sqrt(energy / kHydrogenMassU);
  Vec drift;
  for (Molecule<double>& molecule : molecules) {
    // Free atoms' velocities, less what the constraints take from them in the half step before.
    const Sites<double> drawn{std::sqrt(energy / kOxygenMassU) * normal_vector(engine),
                              to_hydrogen * normal_vector(engine),
                              to_hydrogen * normal_vector(engine)};
    molecule.velocity =
        1 / kWaterMassU * (kOxygenMassU * drawn[0] + kHydrogenMassU * (drawn[1] + drawn[2]));
    const Arms<double>& now = molecule.arms;
    const Arms<double> before = settle(shape, now,
                                       {now.first - kStepFs * (drawn[1] - molecule.velocity),
                                        now.second - kStepFs * (drawn[2] - molecule.velocity)});
    molecule.arm_velocities = {1 / kStepFs * (now.first - before.first),
                               1 / kStepFs * (now.second - before.second)};
    drift += 1 / static_cast<double>(molecules.size()) * molecule.velocity;
  }
  for (Molecule<double>& molecule : molecules) molecule.velocity -= drift;
  const double factor = std::sqrt(wanted_kelvin / kelvin());
  for (Molecule<double>& molecule : molecules) molecule.scale_velocities(factor);
}

System Liquid::system() const {
  System system{box, {}, {}, {}};
  for (const Molecule<double>& molecule : molecules) {
    const auto [oxygen, first, second] = molecule.arms.sites();
    add_water(system,
              {molecule.centre + oxygen, molecule.centre + first, molecule.centre + second});
    system.lennard_jones.insert(system.lennard_jones.end(), {kOxygenWell, {}, {}});
  }
  return system;
}

Liquid relaxed_water(int molecules, const Vec& edges, std::uint64_t seed) {
  const auto along = [&](int axis) {
    return std::max(1, static_cast<int>(edges[axis] / kLeastCellAngstrom));
  };
  const Vec3<int> cells{along(0), along(1), along(2)};
  const Vec size{edges.x / cells.x, edges.y / cells.y, edges.z / cells.z};
  const int copies = cells.x * cells.y * cells.z;
  Liquid cell = packed_water(ceil_div(molecules, copies), size, seed);
  cell.thermalise(kKelvin, seed);
  cell = relaxed_cell(cell);

  // The cell has up to one molecule too many, so some copies lack one.
  std::mt19937_64 engine(seed);
  Liquid liquid{Box::rectangular(edges), {}};
  std::int64_t left = std::ssize(cell.molecules) * copies;
  for (int copy = 0; copy < copies; ++copy) {
    const Vec3<int> at{copy / cells.z / cells.y, copy / cells.z % cells.y, copy % cells.z};
    for (Molecule<double> molecule : cell.molecules) {
      const auto wanted = static_cast<double>(molecules - std::ssize(liquid.molecules));
      if (uniform(engine) * static_cast<double>(left--) >= wanted) continue;
      molecule.centre += cell.box.cartesian(at.as<double>());
      molecule.number = static_cast<int>(liquid.molecules.size()) + 1;
      liquid.molecules.push_back(molecule);
    }
  }
  liquid.thermalise(kKelvin, seed + 1);
  return liquid;
}

}  // namespace flopwise::pme::md
