// The parts of the physics, one at a time.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <random>

#include "avalanche/cpu/vector_math.hpp"
#include "avalanche/field/gem.hpp"
#include "avalanche/gas/table_file.hpp"
#include "avalanche/physics/life.hpp"
#include "core/error.hpp"

namespace flopwise::avalanche {
namespace {

template <class Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Gas, ReadsASpecHoweverItIsWritten) {
  for (const char* spec :
       {"ar:70,co2:30", "Ar: 70%, CO2: 30%", "ar:0.7,co2:0.3", "ar:70,co2:30,reid:0"}) {
    EXPECT_EQ(mix(spec).spec, "ar:70,co2:30") << spec;
    EXPECT_EQ(mix(spec).fingerprint(), mix("ar:70,co2:30").fingerprint()) << spec;
  }
  EXPECT_EQ(mix("ar:100").spec, "ar");
  EXPECT_NE(mix("ar:71,co2:29").fingerprint(), mix("ar:70,co2:30").fingerprint());
}

TEST(Gas, RefusesASenselessSpecWithTheCause) {
  const std::pair<const char*, const char*> cases[] = {{"", "no name"},
                                                       {"ar:70,", "no name"},
                                                       {"xe", "unknown species 'xe'"},
                                                       {"ar,co2", "no percentage"},
                                                       {"ar:70,co2:40", "add up to 110"},
                                                       {"ar:0", "add up to 0"},
                                                       {"ar:120,co2:-20", "'-20' is not"},
                                                       {"ar:nan", "'nan' is not"},
                                                       {"ar:", "'' is not"},
                                                       {"ar:7O,co2:30", "'7O' is not"},
                                                       {"ar:50,AR:50", "named twice"}};
  for (const auto& one : cases) {
    EXPECT_NE(refusal([&] { mix(one.first); }).find(one.second), std::string::npos) << one.first;
  }
  EXPECT_NE(refusal([] { mix("ar", built_in_gases(), 0.3); }).find("Penning"), std::string::npos);
  EXPECT_NE(refusal([] { mix("ar:70,co2:30", built_in_gases(), 1.5); }).find("0 to 1"),
            std::string::npos);
}

TEST(Gas, ReadsATableFileAndRefusesABrokenOne) {
  const std::string path = testing::TempDir() + "flopwise-table-" + std::to_string(getpid());
  const auto read = [&](const std::string& body) {
    std::ofstream(path) << "flopwise cross-sections 1\nmy gas.txt\n" << body;
    return read_table_file(path);
  };
  const Gas gas =
      mix("AR",
          read("species 1e-5 Ar\nelastic 0 2 0 1e-20 100 3e-20\nionisation 15 2 15 0 80 1e-20\n"));
  EXPECT_EQ(gas.channels[0].known_to_ev, 100);
  EXPECT_EQ(gas.channels[1].known_to_ev, 80);
  EXPECT_DOUBLE_EQ(gas.channels[0].cross_section_m2(25), 1.5e-20);
  EXPECT_EQ(gas.channels[1].secondary_ev, 9.5);
  for (const char* body :
       {"", "elastic 0 1 0 0", "species 1e-5 Ar\nelastic 0 3 0 1e-20",
        "species 1e-5 Ar\nfusion 0 1 0 0", "species 1e-5 Ar\nelastic 0 2 5 0 1 0",
        "species 1e-5 Ar\nelastic 0 1 0 -1e-20"}) {
    EXPECT_EQ(refusal([&] { read(body); }).find(path), 0) << body;
  }
  std::remove(path.c_str());
}

template <class Real>
void expect_series_are_good_to_rounding() {
  using M = Vector<Real>;
  constexpr double kUlp = std::numeric_limits<Real>::epsilon();
  std::mt19937 random(1);
  for (int i = 0; i < 20000; ++i) {
    const Real x =
        uniform<Scalar<Real>>(i == 0 ? ~0U : static_cast<std::uint32_t>(random() >> i % 32));
    const double exact = -std::log(double{x});
    ASSERT_NEAR(M::minus_log(broadcast(x))[1], exact, 4 * kUlp * exact);
    const Real turn = 2 * x - 1;
    const auto point = M::circle(broadcast(turn));
    ASSERT_NEAR(point.cos[1], std::sin(std::numbers::pi * turn), 4 * kUlp);
    ASSERT_NEAR(point.sin[1], -std::cos(std::numbers::pi * turn), 4 * kUlp);
  }
}

TEST(Math, SeriesAreGoodToRounding) {
  expect_series_are_good_to_rounding<float>();
  expect_series_are_good_to_rounding<double>();
}

// Narrow peaks, steps and holes, in hundreds of processes.
Gas spiky_gas() {
  Species species{.name = "spiky", .mass_ratio = 1e-5, .processes = {}};
  species.processes.push_back(
      {ProcessKind::elastic, 0, tabulated({0, 1, 1, 2, 2}, {1e-20, 1e-20, 0, 0, 5e-20})});
  for (int i = 0; i < 300; ++i) {
    const double at = 2 + 0.1 * i;
    species.processes.push_back({ProcessKind::excitation, 0.5 * at,
                                 tabulated({at, at + 0.05, at + 1}, {0, (i % 7) * 1e-20, 0})});
  }
  return mix("spiky", {"", {species}});
}

TEST(Tables, TheNullRateBoundsTheTrueOneAlongEveryFlight) {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> unit;
  for (const Gas& gas : {mix("ar"), mix("ar:70,co2:30"), mix("reid"), spiky_gas()}) {
    for (const double greatest : {acceleration(0.1), acceleration(200)}) {
      const Tables<float> tables(gas, greatest / 4, greatest);
      for (int flight = 0; flight < 100000; ++flight) {
        const double speed = 60 * std::pow(unit(random), 4);
        const double a = greatest * (flight % 2 == 0 ? 1 : unit(random));
        const auto [floor, slope] = tables.bounds[bin_of<Scalar<double>>(speed * speed)].at;
        const double depth = kLongestDepth * unit(random);
        const double bound = std::sqrt(double{floor} * floor + 2 * slope * a * depth);
        const double reached = speed + (flight % 4 < 2 ? 1 : -1) * a * 2 * depth / (floor + bound);
        ASSERT_LE(tables.rates[bin_of<Scalar<double>>(reached * reached)].at[0], bound)
            << gas.spec << " from " << speed;
      }
    }
  }
}

TEST(Tables, ProcessesArePickedByTheirRates) {
  const Gas gas = spiky_gas();
  const Tables<double> tables(gas, 1, 1);
  const OnHost place;
  const std::uint32_t bin = bin_of<Scalar<double>>(9.3);
  std::vector<double> share(gas.channels.size());
  constexpr std::uint32_t kStride = 1021;
  for (std::uint64_t pick = 0; pick >> 32 == 0; pick += kStride) {
    share.at(pick_process<Scalar<double>>(tables.view(place), bin,
                                          static_cast<std::uint32_t>(pick))) += kStride * 0x1p-32;
  }
  const double speed = (bin_edge_speed(int(bin)) + bin_edge_speed(int(bin) + 1)) / 2;
  // The two newest peaks bend within this bin, so their middle is not their mean.
  for (std::size_t i = 0; i < 72; ++i) {
    const double expected = gas.channels[i].rate_per_tick(speed * speed) / tables.rates[bin].at[0];
    EXPECT_NEAR(share[i], expected, expected > 0 ? 1.5e-3 : 0) << i;
  }
}

TEST(Ionisation, SharesEnergyAsOpalAndBeaty) {
  const Tables<float> tables(mix("ar"), 1, 1);
  const OnHost place;
  const Scene<float, GapView<float>> scene{tables.view(place), {}, PhiloxKey(3), 0};
  constexpr int kDraws = 100000;
  std::vector<float> energies;
  for (std::uint32_t i = 0; i < kDraws; ++i) {
    Single<float> parent = primary(i, 0, scene);
    launch(parent, 84.2F, i);
    parent.outcome = kFates + tables.first_to_stop;
    const Single<float> child = ionise(parent, scene);
    ASSERT_NEAR(child.energy_ev + parent.energy_ev, 84.2, 1e-4);
    ASSERT_NEAR(std::hypot(parent.ux, parent.uy, parent.uz), std::sqrt(parent.energy_ev), 1e-4);
    energies.push_back(child.energy_ev);
  }
  // Kolmogorov's test against the density 1/(1 + (ε/w)²), up to half of what is left.
  std::ranges::sort(energies);
  for (int i = 0; i < kDraws; ++i) {
    ASSERT_NEAR(std::atan(energies[i] / 9.5) / std::atan(42.1 / 9.5), double(i) / kDraws,
                2.5 / std::sqrt(kDraws));
  }
}

TEST(GemField, MatchesGarfieldInTheHoleAndACoarserGrid) {
  const double centre = gem::potential({}).field_kv_per_cm({0, 0, 0})[2];
  EXPECT_NEAR(centre, 37.0, 0.03 * 37.0);
  EXPECT_NEAR(gem::solve_potential({}, 2.5).field_kv_per_cm({0, 0, 0})[2], centre, 0.005 * centre);
  // Midway between three holes, the kapton is nearly a plain capacitor.
  EXPECT_NEAR(gem::potential({}).field_kv_per_cm({70, gem::Foil{}.row_um() / 3, 0})[2], 60, 1);
}

TEST(GemField, TheMapFollowsThePotentialInEveryCellOfTheLattice) {
  const OnHost place;
  const GemField<double> field(Gem{});
  const GemView<double> view = field.view(place);
  std::mt19937 random(4);
  std::uniform_real_distribution<double> across(-500, 500);
  for (int i = 0; i < 20000; ++i) {
    Single<double> e{};
    e.x = across(random);
    e.y = across(random);
    e.z = 0.08 * across(random);  // Here the two grids have the same layers.
    view.enter(e);
    const auto a = view.acceleration_of(e);
    const auto [x, y, z] = gem::potential({}).field_kv_per_cm({e.x, e.y, e.z});
    ASSERT_LT(std::hypot(a.x + acceleration(x), a.y + acceleration(y), a.z + acceleration(z)),
              acceleration(0.01));
    ASSERT_LE(a.magnitude, field.greatest_acceleration);
  }
}

}  // namespace
}  // namespace flopwise::avalanche
