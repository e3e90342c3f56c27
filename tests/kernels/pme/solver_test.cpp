// The tuned solver against the reference, on each backend and on any number of ranks.
#include <omp.h>

#include "pme/converge.hpp"
#include "pme/expectation.hpp"
#include "systems.hpp"

namespace flopwise::pme {
namespace {

class PmeRanks : public OnBackend {
 protected:
  static void expect_within_rounding(Solver& solver, const Expectation& expectation,
                                     const Method& method) {
    const std::vector<Vec> forces = solver.forces();
    const Verdict verdict = expectation.judge(forces, solver.energy(), method);
    EXPECT_LE(verdict.check.error, verdict.check.limit)
        << name_of(method.precision) << (method.deterministic ? " deterministic" : "")
        << (method.split == Split::dedicated ? " dedicated" : "") << ", force error "
        << verdict.force_error << ", energy error " << verdict.energy_error;
  }

  void expect_matches_reference(const System& system, const Parameters& parameters,
                                Method method = {}) const {
    const Expectation expectation(system, parameters);
    method.backend = GetParam();
    for (const Precision precision : kPrecisions) {
      method.precision = precision;
      expect_within_rounding(*evaluated(system, parameters, method), expectation, method);
    }
  }
};
FLOPWISE_ON_BOTH_BACKENDS(PmeRanks);

TEST_P(PmeRanks, MatchesTheReferenceInWater) {
  const System system = water({42, 26, 35});
  expect_matches_reference(system, amber_parameters(system.box, {{45, 28, 36}}));
}

TEST_P(PmeRanks, MatchesTheReferenceInAnAwkwardSystemAtEveryOrder) {
  const System system = awkward({23, 19, 21});
  Parameters parameters = openmm_parameters(system.box, {{24, 20, 24}});
  for (parameters.order = kMinOrder; parameters.order <= kMaxOrder; ++parameters.order) {
    SCOPED_TRACE(parameters.order);
    expect_matches_reference(system, parameters);
  }
}

TEST_P(PmeRanks, MatchesTheReferenceWithLennardJonesOfEachAtomsOwn) {
  System system = awkward({23, 19, 21});
  for (int i = 0; i < system.atoms(); ++i) {
    system.lennard_jones.push_back(
        {i % 3 == 0 ? 2.5 + i % 7 * 0.1 : 0.2 + i % 5 * 0.05, i % 11 * 1e-4});
  }
  expect_matches_reference(system, amber_parameters(system.box));
}

TEST_P(PmeRanks, MatchesTheReferenceWithADedicatedRank) {
  const System system = awkward({23, 19, 21});
  expect_matches_reference(system, openmm_parameters(system.box, {{24, 20, 24}}),
                           {.split = Split::dedicated});
}

TEST_P(PmeRanks, MatchesTheReferenceWhereMostOfTheBoxIsEmpty) {
  System system = water({12, 12, 12});
  system.box = Box::rectangular({48, 40, 36});
  expect_matches_reference(system, amber_parameters(system.box));
}

TEST_P(PmeRanks, MatchesTheReferenceOnAGridSmallerThanATile) {
  const System system = awkward({7, 7, 7});
  Parameters parameters = amber_parameters(system.box, {{8, 8, 8}});
  parameters.order = kMaxOrder;
  expect_matches_reference(system, parameters);
}

TEST_P(PmeRanks, FollowsAtomsThatMoveWithinTheSkin) {
  const System start = water({24, 20, 24});
  const Parameters parameters = amber_parameters(start.box);
  System moved = start;
  std::vector<Vec> steps;
  std::mt19937 engine(3);
  std::normal_distribution<double> normal;
  for (Vec& position : moved.positions_angstrom) {
    const Vec direction{normal(engine), normal(engine), normal(engine)};
    position += steps.emplace_back(parameters.skin_angstrom / 2 / norm(direction) * direction);
  }
  const Expectation expectation(moved, parameters);

  const Method method{GetParam()};
  const auto solver = evaluated(start, parameters, method);
  solver->displace(steps);
  solver->evaluate(Output::energy_and_forces);
  expect_within_rounding(*solver, expectation, method);

  solver->sort();
  solver->build_list();
  solver->poison();
  solver->evaluate(Output::energy_and_forces);
  expect_within_rounding(*solver, expectation, method);
}

TEST_P(PmeRanks, DeterministicResultsRepeatBitForBit) {
  const System system = water({24, 20, 24});
  const Parameters parameters = amber_parameters(system.box);
  const Expectation expectation(system, parameters);
  for (const Precision precision : kPrecisions) {
    const Method method{GetParam(), precision, Split::slab, true};
    const auto first = evaluated(system, parameters, method);
    expect_within_rounding(*first, expectation, method);

    const int threads = omp_get_max_threads();
    omp_set_num_threads(threads + 1);
    const auto second = evaluated(system, parameters, method);
    omp_set_num_threads(threads);
    EXPECT_TRUE(second->forces() == first->forces());
    EXPECT_EQ(second->energy().total(), first->energy().total());
  }
}

TEST_P(PmeRanks, PoisonStaysUntilAnEvaluationOverwritesIt) {
  const System system = water({24, 20, 24});
  const auto solver = evaluated(system, amber_parameters(system.box), {GetParam()});
  const std::vector<Vec> forces = solver->forces();
  solver->poison();
  EXPECT_TRUE(std::ranges::all_of(solver->forces(), [](Vec f) { return std::isnan(f.x); }));

  solver->evaluate(Output::forces);
  EXPECT_LT(relative_difference(solver->forces(), forces), 1e-14);
  EXPECT_TRUE(std::isnan(solver->energy().total()));
}

TEST_P(PmeRanks, UpkeepThatIsSkippedFailsTheCheck) {
  const System system = water({24, 20, 24});
  const Parameters parameters = amber_parameters(system.box);
  const Expectation expectation(system, parameters);
  const Method method{GetParam(), Precision::fp32};
  const auto solver = make_solver(system, parameters, method, *transport);
  const auto passes = [&] {
    solver->poison();
    solver->evaluate(Output::forces);
    return expectation.judge(solver->forces(), {}, method).check.passed();
  };
  solver->discard_sorting();
  EXPECT_FALSE(passes());
  solver->sort();
  EXPECT_TRUE(passes());
  solver->discard_list();
  EXPECT_FALSE(passes());
  solver->build_list();
  EXPECT_TRUE(passes());
}

TEST_P(PmeRanks, TheCheckNeedsAForceOnEveryAtom) {
  const System system = water({40, 40, 40});
  const Parameters parameters = openmm_parameters(system.box);
  const Expectation expectation(system, parameters);
  const Method method{GetParam(), Precision::fp32};
  std::vector<Vec> forces = evaluated(system, parameters, method)->forces();
  EXPECT_TRUE(expectation.judge(forces, {}, method).check.passed());
  forces.pop_back();
  EXPECT_FALSE(expectation.judge(forces, {}, method).check.passed());
}

TEST_P(PmeRanks, TheReciprocalPartAloneHasACheckOfItsOwn) {
  const System system = water({24, 20, 24});
  const Parameters parameters = openmm_parameters(system.box);
  const Expectation expectation(system, parameters);
  for (const Precision precision : kPrecisions) {
    const Method method{GetParam(), precision};
    const auto solver = make_solver(system, parameters, method, *transport);
    solver->evaluate(Output::reciprocal_forces);
    std::vector<Vec> forces = solver->forces();
    EXPECT_TRUE(expectation.judge_reciprocal(forces, method).passed());
    for (Vec& force : forces) force = 1.001 * force;
    EXPECT_FALSE(expectation.judge_reciprocal(forces, method).passed());
  }
}

TEST_P(PmeRanks, ProfilesEveryStage) {
  const System system = water({24, 20, 24});
  const auto solver = make_solver(system, amber_parameters(system.box), {GetParam()}, *transport);
  const StageSeconds seconds = solver->profile(Output::forces);
  for (std::size_t k = 0; static_cast<Stage>(k) != Stage::integrate; ++k) {
    const bool runs = static_cast<Stage>(k) != Stage::communication || test::ranks().size() > 1;
    EXPECT_EQ(seconds[k] > 0, runs) << kStageNames[k];
  }
}

TEST_P(PmeRanks, GridAndListMemoryFallWithTheRanks) {
  const System system = water({192, 20, 20});
  const Parameters parameters = amber_parameters(system.box);
  const auto alone = comm::open_transport({}, GetParam());
  const Holdings whole = make_solver(system, parameters, {GetParam()}, *alone)->holdings();
  const Holdings share = make_solver(system, parameters, {GetParam()}, *transport)->holdings();
  const std::size_t ranks = test::ranks().size();
  // The transposition needs a second copy of a rank's waves.
  EXPECT_LT(share.grid_bytes * ranks, whole.grid_bytes * 17 / 10);
  EXPECT_LT(share.pair_list_bytes * ranks, whole.pair_list_bytes * 12 / 10);
  EXPECT_LT(whole.all_bytes, estimated_bytes(system.atoms(), system.box, parameters, {}, 1));
}

TEST_P(PmeRanks, GivesTheMadelungConstant) {
  const double energy =
      converge_energy(rock_salt_cell(), 1e-7, {}, {GetParam()}, *transport, [](double) {
      }).energy.total();
  EXPECT_NEAR(-energy * kSaltSpacingAngstrom / 4, kMadelungNaCl, 1e-7 * kMadelungNaCl);
}

TEST_P(PmeRanks, ConvergesOnTheEwaldSumInEnergyAndForces) {
  const System system = awkward({11, 10, 12});
  const reference::Answer exact = reference::ewald_sum(system, all_atoms(system));
  const double total = exact.energy.total();
  const ConvergedEnergy result =
      converge_energy(system, 1e-6, {}, {GetParam()}, *transport, [](double) {});
  EXPECT_NEAR(result.energy.total(), total, 1e-6 * std::abs(total));
  const auto solver = evaluated(system, result.parameters, {GetParam()});
  EXPECT_LT(relative_difference(solver->forces(), exact.forces), 1e-6);
}

TEST_P(PmeRanks, ForcesAreTheSlopeOfTheEnergy) {
  const System system = awkward({11, 10, 12});
  Parameters parameters = amber_parameters(system.box, {{24, 24, 24}});
  parameters.order = 5;
  const auto solver = evaluated(system, parameters, {GetParam()});
  const std::vector<Vec> forces = solver->forces();
  const auto energy_after = [&](int atom, const Vec& step) {
    std::vector<Vec> steps(system.atoms());
    steps[atom] = step;
    solver->displace(steps);
    solver->evaluate(Output::energy_and_forces);
    return solver->energy().total();
  };
  const Vec step{1e-5, -2e-5, 1.5e-5};
  for (const int atom : {0, 3, 10, 50}) {
    const double change = (energy_after(atom, step) - energy_after(atom, -1 * step)) / 2;
    EXPECT_NEAR(change, -dot(forces[atom], step), 1e-8 * norm(step)) << "atom " << atom;
  }
}

}  // namespace
}  // namespace flopwise::pme
