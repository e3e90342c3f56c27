// Moving water: the integrator, the check of a trajectory, and the liquid that comes of it.
#include <numbers>

#include "core/error.hpp"
#include "pme/expectation.hpp"
#include "pme/md/audit.hpp"
#include "systems.hpp"

namespace flopwise::pme::md {
namespace {

/// Two cells of 18 Å, so that three or four slabs cut through them.
const Liquid& liquid() {
  static const Liquid relaxed = [] {
    Liquid made{Box::rectangular({36, 18, 18.5}), {}};
    if (test::ranks().rank() == 0) made = relaxed_water(400, made.edges(), 3);
    test::ranks().broadcast(made.molecules);
    return made;
  }();
  return relaxed;
}

Parameters parameters_of(const Liquid& water) {
  return with_list_buffer(amber_parameters(water.box), water.box, water.atoms() / kSites);
}

Vec angular_momentum(const Arms<double>& arms, const Arms<double>& moves) {
  const Sites<double> r = arms.sites();
  const Sites<double> v = moves.sites();
  return kOxygenMassU * cross(r[0], v[0]) +
         kHydrogenMassU * (cross(r[1], v[1]) + cross(r[2], v[2]));
}

TEST(Settle, RestoresTheShapeWithoutATorque) {
  std::mt19937 engine(1);
  std::normal_distribution<double> normal(0, 0.05);
  const auto step = [&] { return Vec{normal(engine), normal(engine), normal(engine)}; };
  const auto shape = Triangle<double>::of_water();
  Arms<double> old{{-shape.aside, -shape.behind, 0}, {shape.aside, -shape.behind, 0}};
  for (int k = 0; k < 1000; ++k) {
    const Arms<double> moved{old.first + step(), old.second + step()};
    const Arms<double> rigid = settle(shape, old, moved);
    const auto [oxygen, first, second] = rigid.sites();
    ASSERT_NEAR(norm(first - oxygen), 0.9572, 1e-14);
    ASSERT_NEAR(norm(second - oxygen), 0.9572, 1e-14);
    ASSERT_NEAR(norm(second - first), 1.5139, 1e-6);
    ASSERT_LT(norm(angular_momentum(old, {first - moved.first, second - moved.second})), 1e-14);
    old = rigid;
  }
}

// GROMACS 2026.3's grompp gives this water a buffer of 0.04 Å at the same interval.
TEST(ListBuffer, IsNoLessThanGromacs) {
  const Box box = Box::rectangular({62.23, 62.23, 62.23});
  const double skin = with_list_buffer(amber_parameters(box), box, 7853).skin_angstrom;
  EXPECT_GT(skin, 0.04);
  EXPECT_LT(skin, 0.34);  // What it gives a list of single pairs.
}

class DynamicsRanks : public OnBackend {
 protected:
  struct Trajectory {
    std::unique_ptr<Dynamics> dynamics;
    Audit audit;
    Snapshot end;
    double energy;
    int steps;

    [[nodiscard]] Findings judged() const { return Audit(audit).judge(end, energy, steps); }
  };

  Trajectory run(const Liquid& start, Precision precision, int steps,
                 const Schedule& schedule = {}) {
    const Parameters parameters = parameters_of(start);
    auto dynamics = make_dynamics(start, parameters, {GetParam(), precision}, *transport, schedule);
    const Snapshot first = dynamics->snapshot();
    Audit audit(first, dynamics->potential_energy(), parameters, precision, start.atoms() / 2);
    dynamics->poison();
    dynamics->run(steps);
    Snapshot end = dynamics->snapshot();
    const double energy = dynamics->potential_energy();
    return {std::move(dynamics), std::move(audit), std::move(end), energy, steps};
  }
};
FLOPWISE_ON_BOTH_BACKENDS(DynamicsRanks);

TEST_P(DynamicsRanks, PassesItsCheckWhileMoleculesChangeSlabs) {
  for (const Precision precision : kPrecisions) {
    const Trajectory trajectory = run(liquid(), precision, 303);
    const Findings found = trajectory.judged();
    for (const Check& check : {found.molecules, found.forces, found.missed_pairs, found.constraints,
                               found.motion, found.temperature, found.drift}) {
      EXPECT_LE(check.error, check.limit) << name_of(precision);
    }
    const auto half = [](const Liquid& water, int m) {
      return water.box.wrap(water.molecules[m].centre).x < 18;
    };
    int crossed = 0;
    for (int m = 0; m < 400; ++m)
      crossed += half(liquid(), m) != half(trajectory.end.liquid, m) ? 1 : 0;
    EXPECT_GE(crossed, 5);
  }
}

TEST_P(DynamicsRanks, HasTheEnergyOfTheReferenceAndThePathOfOneCpu) {
  const Trajectory trajectory = run(liquid(), Precision::fp64, 25);
  const Parameters parameters = parameters_of(liquid());
  const System system = trajectory.end.liquid.system();
  const Energy energy = reference::smooth_pme(system, parameters, {}).energy;
  EXPECT_NEAR(trajectory.energy, energy.total(), 1e-12 * std::abs(energy.self));

  // Each list misses a few pairs of its own, whose forces are a ten-thousandth of the usual one.
  const auto alone = comm::open_transport({}, Backend::cpu);
  const auto plain = make_dynamics(liquid(), parameters, {}, *alone);
  plain->run(25);
  EXPECT_LT(relative_difference(trajectory.end.forces, plain->snapshot().forces), 1e-4);
}

// Copies of one cell crowd a border all at once.
TEST_P(DynamicsRanks, HasRoomForManyCopiesOfOneCellOnEveryTransport) {
  constexpr int kAcross = 5;
  Liquid wide{Box::rectangular({36, 18 * kAcross, 18.5 * kAcross}), {}};
  for (int copy = 0; copy < kAcross * kAcross; ++copy) {
    for (Molecule<double> molecule : liquid().molecules) {
      molecule.centre +=
          liquid().box.cartesian(Vec3<int>{0, copy / kAcross, copy % kAcross}.as<double>());
      molecule.number = wide.atoms() / kSites + 1;
      wide.molecules.push_back(molecule);
    }
  }
  for (const comm::TransportKind kind : comm::kGpuTransports) {
    try {
      transport = comm::open_transport(test::ranks(), GetParam(), kind);
    } catch (const Unavailable&) {
      continue;
    }
    const Findings found = run(wide, Precision::fp32, 12).judged();
    EXPECT_TRUE(found.molecules.passed() && found.forces.passed() && found.missed_pairs.passed())
        << comm::name_of(kind);
    if (GetParam() == Backend::cpu) break;
  }
}

TEST_P(DynamicsRanks, ABorderWithoutRoomIsAnError) {
  if (test::ranks().size() == 1) GTEST_SKIP() << "one rank has no border";
  // Every molecule lies just past a border.
  Liquid sheets{Box::rectangular({90, 36, 36}), liquid().molecules};
  for (int m = 0; m < 400; ++m) {
    const int slabs = test::ranks().size();
    sheets.molecules[m].centre = Vec3<int>{m % slabs * 90, m / 20, m % 20}.as<double>();
    Vec& centre = sheets.molecules[m].centre;
    centre = {centre.x / slabs + 0.5, 1.8 * centre.y, 1.8 * centre.z};
  }
  const auto dynamics = make_dynamics(sheets, parameters_of(sheets), {GetParam()}, *transport);
  EXPECT_THROW(dynamics->snapshot(), std::runtime_error);
}

TEST_P(DynamicsRanks, ProfilesEveryStage) {
  const StageSeconds seconds = run(liquid(), Precision::fp32, 1).dynamics->profile();
  for (std::size_t k = 0; k < seconds.size(); ++k) {
    const bool runs = static_cast<Stage>(k) != Stage::communication || test::ranks().size() > 1;
    EXPECT_EQ(seconds[k] > 0, runs) << kStageNames[k];
  }
}

using DynamicsFaults = DynamicsRanks;
INSTANTIATE_TEST_SUITE_P(Cpu, DynamicsFaults, testing::Values(Backend::cpu));

TEST_P(DynamicsFaults, AStaleList) {
  const Findings found = run(liquid(), Precision::fp32, 50, {.list_interval = 50}).judged();
  EXPECT_STREQ(found.worst().subject.data(), "missed pairs");
}

TEST_P(DynamicsFaults, AnEnergyThatDrifts) {
  Trajectory trajectory = run(liquid(), Precision::fp32, 500);
  trajectory.energy += 3 * kDriftTolerance / kKjPerMol * liquid().atoms();
  EXPECT_STREQ(trajectory.judged().worst().subject.data(), "energy drift");
}

TEST_P(DynamicsFaults, ALostMolecule) {
  Trajectory trajectory = run(liquid(), Precision::fp32, 10);
  trajectory.end.liquid.molecules[7] = trajectory.end.liquid.molecules[8];
  EXPECT_FALSE(trajectory.judged().worst().passed());
  trajectory.end.liquid.molecules.erase(trajectory.end.liquid.molecules.begin() + 7);
  EXPECT_FALSE(trajectory.judged().molecules.passed());
}

TEST_P(DynamicsFaults, OneSkippedConstraint) {
  Trajectory trajectory = run(liquid(), Precision::fp32, 10);
  EXPECT_TRUE(trajectory.judged().constraints.passed());
  const Sites<double> speeds = trajectory.end.liquid.molecules[7].arm_velocities.sites();
  for (int site = 0; site < kSites; ++site) {
    trajectory.end.positions[7 * kSites + site] += kStepFs * speeds[site];
  }
  EXPECT_STREQ(trajectory.judged().worst().subject.data(), "constraint");
}

TEST_P(DynamicsFaults, AWrongSignOrSizeOfLennardJones) {
  for (const double factor : {-1.0, 1.001}) {
    Trajectory trajectory = run(liquid(), Precision::fp32, 10);
    System system = trajectory.end.liquid.system();
    std::ranges::fill(system.charges_e, 0);
    const std::vector<Vec> wells =
        reference::smooth_pme(system, parameters_of(liquid()), all_atoms(system)).forces;
    for (int i = 0; i < system.atoms(); ++i) trajectory.end.forces[i] += (factor - 1) * wells[i];
    EXPECT_FALSE(trajectory.judged().forces.passed()) << factor;
  }
}

TEST_P(DynamicsFaults, StepsThatWereNotTaken) {
  for (const int taken : {0, 10, 100}) {
    Trajectory trajectory = run(liquid(), Precision::fp32, taken);
    trajectory.steps = std::max(1, 10 * taken);
    EXPECT_FALSE(trajectory.judged().motion.passed()) << taken;
  }
}

// The figures are GROMACS 2026.3's for the same model and density at 300 K: see docs/validation.md.
TEST(LiquidWater, HasTheEnergyAndTheFirstShellThatGromacsFinds) {
  constexpr int kMolecules = 291;
  constexpr double kEdge = 62.23 / 3;
  constexpr double kShellAngstrom = 0.04;
  constexpr int kSamples = 1000;
  const Liquid start = relaxed_water(kMolecules, {kEdge, kEdge, kEdge}, 1);
  const auto alone = comm::open_transport({}, Backend::cpu);
  const auto dynamics =
      make_dynamics(start, parameters_of(start), {Backend::cpu, Precision::fp32}, *alone);
  double energy = 0;
  std::vector<double> pairs(100);
  for (int sample = 0; sample < kSamples; ++sample) {
    dynamics->run(kListInterval);
    energy += dynamics->potential_energy() * kKjPerMol / kMolecules / kSamples;
    const Liquid now = dynamics->liquid();
    dynamics->scale_velocities(std::sqrt(kKelvin / now.kelvin()));
    const System system = now.system();
    const reference::Neighbours neighbours(system, 100 * kShellAngstrom);
    for (int i = 0; i < system.atoms(); i += kSites) {
      neighbours.around(i, false, [&](int j, const Vec& d) {
        if (j % kSites == 0) ++pairs[static_cast<int>(norm(d) / kShellAngstrom)];
      });
    }
  }
  for (int k = 0; k < 100; ++k) {
    const double shell =
        4 * std::numbers::pi / 3 * (3 * k * (k + 1) + 1) * std::pow(kShellAngstrom, 3);
    pairs[k] /= shell * kMolecules * kMolecules / start.box.volume() * kSamples;
  }
  const auto peak = std::ranges::max_element(pairs);
  const double peak_angstrom = (static_cast<double>(peak - pairs.begin()) + 0.5) * kShellAngstrom;
  std::printf("%.3f kJ/mol, and a peak of %.3f at %.2f A\n", energy, *peak, peak_angstrom);
  EXPECT_NEAR(energy, -39.27, 0.15);
  EXPECT_NEAR(peak_angstrom, 2.78, 0.03);
  EXPECT_NEAR(*peak, 2.70, 0.08);
}

}  // namespace
}  // namespace flopwise::pme::md
