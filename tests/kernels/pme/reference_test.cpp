// What the solver is judged by and fed with: the reference, the check, water and system files.
#include <unistd.h>

#include <fstream>

#include "core/error.hpp"
#include "pme/converge.hpp"
#include "pme/expectation.hpp"
#include "systems.hpp"

namespace flopwise::pme {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class Function>
void expect_refusal(const std::string& cause, Function function) {
  try {
    function();
    ADD_FAILURE() << "nothing was refused; expected: " << cause;
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
  }
}

TEST(PmeReference, EwaldSumGivesTheMadelungConstant) {
  const double energy = reference::ewald_sum(rock_salt_cell(), {}).energy.total();
  EXPECT_NEAR(-energy * kSaltSpacingAngstrom / 4, kMadelungNaCl, 1e-10);
}

TEST(PmeReference, EwaldSumGivesTheWignerConstantForALoneCharge) {
  const System system{Box::rectangular({10, 10, 10}), {{1, 2, 3}}, {1}, {}};
  EXPECT_NEAR(reference::ewald_sum(system, {}).energy.total() * 2 * 10, -2.837297479, 1e-8);
}

TEST(PmeReference, SmoothPmeApproachesTheEwaldSum) {
  const System system = awkward({11, 10, 12});
  const std::vector<int> atoms = all_atoms(system);
  const reference::Answer exact = reference::ewald_sum(system, atoms);
  const double size = std::abs(exact.energy.total());
  for (int order = kMinOrder; order <= kMaxOrder; ++order) {
    const Parameters parameters = parameters_for_error(system, 1e-4 * size, {{}, order}, 1);
    const reference::Answer mesh = reference::smooth_pme(system, parameters, atoms);
    EXPECT_NEAR(mesh.energy.total(), exact.energy.total(), 1e-4 * size) << order;
    EXPECT_LT(relative_difference(mesh.forces, exact.forces), 1e-4) << order;
  }
}

TEST(PmeGeometry, FindsTheNearestImageInASlantedBox) {
  const Box box{{10, 0, 0}, {27, 6, 0}, {-14, 11, 7}};
  std::mt19937 engine(5);
  std::uniform_real_distribution<double> uniform(-9, 9);
  for (int trial = 0; trial < 50; ++trial) {
    const Vec d{uniform(engine), uniform(engine), uniform(engine)};
    double shortest = norm(d);
    for (int n = 0; n < 41 * 15 * 7; ++n) {
      const Vec3<int> image{n % 41 - 20, n / 41 % 15 - 7, n / 41 / 15 - 3};
      shortest = std::min(shortest, norm(d + box.cartesian(image.as<double>())));
    }
    EXPECT_NEAR(norm(d + box.cartesian(box.nearest_image(d))), shortest, 1e-12);
  }
}

TEST(PmeWater, IsNeutralSeededAndFreeOfOverlaps) {
  const System system = make_water(270, {20, 20, 20}, 1);
  validate(system);
  ASSERT_EQ(system.atoms(), 810);
  EXPECT_NEAR(system.net_charge_e(), 0, 1e-12);
  EXPECT_TRUE(make_water(270, {20, 20, 20}, 1).positions_angstrom == system.positions_angstrom);
  EXPECT_FALSE(make_water(270, {20, 20, 20}, 2).positions_angstrom == system.positions_angstrom);

  const reference::Neighbours neighbours(system, 2.4);
  for (int oxygen = 0; oxygen < system.atoms(); oxygen += 3) {
    const Vec* const molecule = &system.positions_angstrom[oxygen];
    EXPECT_NEAR(norm(molecule[1] - molecule[0]), 0.9572, 1e-12);
    EXPECT_NEAR(norm(molecule[2] - molecule[1]), 1.5139, 1e-4);
    neighbours.around(oxygen, true, [](int j, const Vec& /*d*/) { EXPECT_NE(j % 3, 0); });
  }
  expect_refusal("does not fit", [] { make_water(100, {6, 6, 6}, 1); });
}

TEST(PmeParameters, AreThoseOfAmberAndOpenMm) {
  const Box box = Box::rectangular({62.23, 62.23, 62.23});
  EXPECT_NEAR(amber_parameters(box).alpha_per_angstrom, 0.39467, 1e-5);
  EXPECT_NEAR(openmm_parameters(box).alpha_per_angstrom, 0.30768, 1e-5);
  EXPECT_TRUE(amber_parameters(box).grid == (Vec3<int>{64, 64, 64}));
}

TEST(PmeParameters, RefuseWhatCannotBeDone) {
  const auto transport = comm::open_transport({}, Backend::cpu);
  const auto converge = [&](const System& system, double tolerance, const Preferences& wishes) {
    return converge_energy(system, tolerance, wishes, {}, *transport, [](double) {});
  };
  System salt = rock_salt_cell();
  for (const double tolerance : {0.0, -1.0, 1e-12, 2.0, kNan}) {
    expect_refusal("tolerance must be", [&] { converge(salt, tolerance, {}); });
  }
  expect_refusal("too long for the box", [&] { converge(salt, 1e-4, {3.0, {}}); });
  expect_refusal("cutoff must be", [&] { converge(salt, 1e-4, {-1.0, {}}); });
  expect_refusal("cutoff must be", [&] { converge(salt, 1e-4, {0.0, {}}); });
  expect_refusal("the limit is", [&] { converge(salt, 1e-4, {1e-3, {}}); });
  expect_refusal("order must be", [&] { converge(salt, 1e-4, {{}, 7}); });
  salt.positions_angstrom[1] = salt.positions_angstrom[0];
  expect_refusal("overlap", [&] { converge(salt, 1e-4, {}); });
  std::ranges::fill(salt.charges_e, 0);
  salt.positions_angstrom[1].x += 1;
  EXPECT_EQ(converge(salt, 1e-4, {}).energy.total(), 0);
}

/// Each fault is one that a tuned kernel could have, planted in the solver's input or output.
class PmeCheck : public testing::TestWithParam<Precision> {
 protected:
  Check judge(const System& faulty, const Parameters& used) const {
    const auto solver = make_solver(faulty, used, method, *transport);
    solver->evaluate(Output::energy_and_forces);
    return expectation.judge(solver->forces(), solver->energy(), method).check;
  }

  const std::unique_ptr<comm::Transport> transport = comm::open_transport({}, Backend::cpu);
  const Method method{Backend::cpu, GetParam()};
  const System system = water({36, 36, 36});
  const Parameters parameters = amber_parameters(system.box);
  const Expectation expectation{system, parameters};
};
INSTANTIATE_TEST_SUITE_P(Both, PmeCheck, testing::ValuesIn(kPrecisions));

TEST_P(PmeCheck, CatchesWrongWork) {
  EXPECT_TRUE(judge(system, parameters).passed());

  System faulty = system;
  faulty.exclusions.pop_back();
  EXPECT_FALSE(judge(faulty, parameters).passed()) << "one exclusion lost";
  faulty = system;
  faulty.charges_e[100] *= 1.001;
  EXPECT_FALSE(judge(faulty, parameters).passed()) << "one charge off by 0.1%";

  Parameters cheaper = parameters;
  cheaper.cutoff_angstrom -= 0.5;
  EXPECT_FALSE(judge(system, cheaper).passed()) << "pairs missing near the cutoff";
  cheaper = parameters;
  cheaper.grid.z -= 4;
  EXPECT_FALSE(judge(system, cheaper).passed()) << "a coarser grid";
}

TEST_P(PmeCheck, CatchesWrongOutput) {
  const auto solver = make_solver(system, parameters, method, *transport);
  const auto passes = [&](const std::vector<Vec>& forces, const std::optional<Energy>& energy) {
    return expectation.judge(forces, energy, method).check.passed();
  };
  EXPECT_FALSE(passes(solver->forces(), {})) << "never evaluated";
  solver->evaluate(Output::energy_and_forces);
  const std::vector<Vec> right = solver->forces();
  const bool single = GetParam() == Precision::fp32;

  std::vector<Vec> forces = right;
  forces[expectation.sampled_atoms()[17]].y += single ? 2e-5 : 1e-12;
  EXPECT_FALSE(passes(forces, {})) << "one force";

  forces = right;
  int unsampled = 0;
  while (std::ranges::binary_search(expectation.sampled_atoms(), unsampled)) ++unsampled;
  forces.at(unsampled).z = kNan;
  EXPECT_FALSE(passes(forces, {})) << "NaN outside the sample";

  Energy energy = solver->energy();
  EXPECT_TRUE(passes(right, energy));
  energy.direct += energy.self * (single ? 3e-6 : 3e-13);
  EXPECT_FALSE(passes(right, energy)) << "the energy";
  energy.direct = kNan;
  EXPECT_FALSE(passes(right, energy)) << "a NaN energy";
}

class PmeSystemFile : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  static std::string encode(const System& system) {
    std::string bytes = "FLOPWSYS";
    const auto append = [&](const auto& values) {
      bytes.append(reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes());
    };
    append(std::array<std::uint64_t, 3>{1, system.charges_e.size(), system.exclusions.size()});
    append(std::array{system.box});
    append(system.positions_angstrom);
    append(system.charges_e);
    append(system.exclusions);
    return bytes;
  }

  System read(const std::string& bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    return read_system_file(path);
  }

  const std::filesystem::path path =
      testing::TempDir() + "flopwise-pme-" + std::to_string(getpid()) + ".sys";
  const System system = awkward({7, 7, 7});
};

TEST_F(PmeSystemFile, ReadsBackWhatWasWritten) {
  EXPECT_EQ(encode(read(encode(system))), encode(system));
  EXPECT_EQ(encode(read(encode(rock_salt_cell()))), encode(rock_salt_cell()));
}

TEST_F(PmeSystemFile, RefusesDamagedFiles) {
  const std::string good = encode(system);
  expect_refusal(path.string() + ": No such file", [&] { read_system_file(path); });
  expect_refusal("not a flopwise system file", [&] { read("%VERSION  VERSION_STAMP"); });
  for (std::size_t size = 0; size < good.size(); size += 37) {
    EXPECT_THROW(read(good.substr(0, size)), InputError) << size;
  }
  expect_refusal("bytes, but", [&] { read(good + "\n"); });
  const auto with_byte = [&](int offset) { return std::string(good).replace(offset, 1, "\x7f"); };
  expect_refusal("version 127", [&] { read(with_byte(8)); });
  expect_refusal("atoms are more than the limit", [&] { read(with_byte(23)); });
  expect_refusal("pairs are more than the limit", [&] { read(with_byte(31)); });
}

TEST_F(PmeSystemFile, RefusesSenselessSystems) {
  const auto refuses = [&](const std::string& cause, const std::function<void(System&)>& spoil) {
    System spoilt = system;
    spoil(spoilt);
    expect_refusal(cause, [&] { read(encode(spoilt)); });
  };
  refuses("no atoms", [](System& s) { s = {s.box, {}, {}, {}}; });
  refuses("position of atom 3", [](System& s) { s.positions_angstrom[2].y = kNan; });
  refuses("charge of atom 5", [](System& s) { s.charges_e[4] = kNan; });
  refuses("box vector is not", [](System& s) { s.box.c.x = kNan; });
  refuses("must lie along x", [](System& s) { s.box.a.y = 1; });
  refuses("left-handed", [](System& s) { s.box.c.z = 0; });
  refuses("does not have i < j", [](System& s) { s.exclusions.push_back({32, 33}); });
  refuses("repeated", [](System& s) { s.exclusions.push_back(s.exclusions.back()); });
}

}  // namespace
}  // namespace flopwise::pme
