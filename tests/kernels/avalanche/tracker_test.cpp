// Whole avalanches and swarms, on each backend and in each precision.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "avalanche/check.hpp"
#include "avalanche/measure/gain.hpp"
#include "avalanche/measure/swarm.hpp"
#include "avalanche/ranks.hpp"
#include "avalanche/reference.hpp"
#include "support/world.hpp"

namespace flopwise::avalanche {
namespace {

using Job = avalanche::Setup;  // GoogleTest has a Setup of its own.

Job gap() { return {mix("ar:70,co2:30"), Gap{40, 50}}; }
Job gem_job() { return {mix("ar:80,co2:20"), Gem{}}; }

std::vector<Tally> track(const Job& job, const Engine& engine, const Batch& batch) {
  const auto tracker = make_tracker(job, engine);
  tracker->track(batch);
  return tracker->tallies();
}

class Tracking : public testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam().backend == Backend::gpu) {
      FLOPWISE_NEED_GPU();
    }
  }

  static std::string refusal(const Job& job) {
    try {
      track(job, GetParam(), {.events = 64});
    } catch (const InputError& error) {
      return error.what();
    }
    return "accepted";
  }
};

constexpr std::size_t kSlots = 1 << 16;
const auto kName = [](const auto& info) { return std::string(name_of(info.param.precision)); };
INSTANTIATE_TEST_SUITE_P(Cpu, Tracking,
                         testing::Values(Engine{Backend::cpu, Precision::fp32},
                                         Engine{Backend::cpu, Precision::fp64}),
                         kName);
INSTANTIATE_TEST_SUITE_P(Gpu, Tracking,
                         testing::Values(Engine{Backend::gpu, Precision::fp32, 0, kSlots},
                                         Engine{Backend::gpu, Precision::fp64, 0, kSlots}),
                         kName);

TEST_P(Tracking, AgreesWithTheReferenceInAGap) {
  static const auto reference = track_reference(gap(), 0, 2000);
  const auto tuned = track(gap(), GetParam(), {.events = 4000});
  EXPECT_LT(compare(tuned, reference).error, 4);
}

TEST_P(Tracking, AgreesWithTheReferenceInTheGem) {
  static const auto reference = track_reference(gem_job(), 0, 400);
  const auto tuned = track(gem_job(), GetParam(), {.events = 1000});
  EXPECT_LT(compare(tuned, reference).error, 4);
}

TEST_P(Tracking, AgreesWithTheReferenceUnderPenningTransfer) {
  const Job job{mix("ar:70,co2:30", built_in_gases(), 0.3), Gap{40, 30}};
  static const auto reference = track_reference(job, 0, 1000);
  EXPECT_LT(compare(track(job, GetParam(), {.events = 1000}), reference).error, 4);
  EXPECT_GT(
      compare(track({mix("ar:70,co2:30"), job.geometry}, GetParam(), {.events = 1000}), reference)
          .error,
      kCheckLimit);
}

TEST_P(Tracking, CountsDependOnlyOnTheSeedAndTheEvent) {
  const Job job{mix("ar"), Gap{80, 22}};
  Engine engine = GetParam();
  engine.threads = 1;
  const auto whole = track(job, engine, {.events = 100});
  EXPECT_TRUE(is_balanced(whole));

  // Fewer slots than one event may need, so that electrons have to wait on the host.
  engine.threads = 3;
  engine.queue_slots = 16;
  const auto part = track(job, engine, {.first_event = 60, .events = 40});
  EXPECT_GT(std::ranges::max(part, {}, &Tally::made).made(), engine.queue_slots);
  EXPECT_TRUE(std::ranges::equal(part, std::span(whole).subspan(60), same_counts));

  const auto other = track({job.gas, job.geometry, 2}, GetParam(), {.events = 100});
  EXPECT_FALSE(std::ranges::equal(other, whole, same_counts));
}

TEST(GpuTracking, LaunchesThatRunOutOfTimeChangeNoCount) {
  FLOPWISE_NEED_GPU();
  for (const Precision precision : kPrecisions) {
    const auto whole = track(gem_job(), {Backend::gpu, precision, 0, kSlots, 60}, {.events = 2000});
    // With no time at all to spare, a launch does one stretch of trials.
    for (const double seconds : {1e-3, 1e-5}) {
      const Engine hurried{Backend::gpu, precision, 0, kSlots, seconds};
      const auto cut = track(gem_job(), hurried, {.events = 2000});
      EXPECT_TRUE(is_balanced(cut));
      EXPECT_TRUE(std::ranges::equal(cut, whole, same_counts)) << seconds;
    }
  }
}

// Rounding decides a trial about once in 10¹⁵ in FP64, and once in 10⁶ in FP32.
TEST(GpuTracking, Fp64TakesTheSameTurnsAsTheCpu) {
  FLOPWISE_NEED_GPU();
  const auto on_gpu = track(gap(), {Backend::gpu, Precision::fp64, 0, kSlots}, {.events = 1000});
  const auto on_cpu = track(gap(), {Backend::cpu, Precision::fp64}, {.events = 1000});
  ASSERT_TRUE(std::ranges::equal(on_gpu, on_cpu, same_counts));
  for (std::size_t i = 0; i < on_cpu.size(); ++i) {
    ASSERT_NEAR(on_gpu[i].lifetime_ticks, on_cpu[i].lifetime_ticks,
                1e-11 * on_cpu[i].lifetime_ticks);
  }
}

TEST_P(Tracking, StopsARunawayGainAndARunawayElectron) {
  EXPECT_NE(refusal({mix("ar"), Gap{100, 10000}, 1, 500}).find("limit of 500 electrons"),
            std::string::npos);
  EXPECT_NE(refusal({mix("maxwell"), Gap{500, 10000}}).find("passed 4096 eV"), std::string::npos);
}

// An FP32 clock at 10 µs moves in steps of 0.8 ps, and a flight lasts about 1 ps.
TEST_P(Tracking, KeepsItsDriftVelocityLateInALongDrift) {
  constexpr double kStartTicks = 1e4 / kNsPerTick;
  constexpr double kTicks = 1 / kNsPerTick;
  const auto drift_m_per_s = [&](double start_ticks, double start_um) {
    std::vector<Particle> electrons(2048);
    for (std::uint32_t i = 0; i < electrons.size(); ++i) {
      electrons[i].t = start_ticks;
      electrons[i].z = start_um;
      electrons[i].id_low = i;
    }
    const Batch batch{.events = 1, .resumed = electrons, .until_ticks = start_ticks + kTicks};
    const Tally tally = track({mix("reid"), Gap{12 / kTdPerKvPerCm}}, GetParam(), batch).front();
    EXPECT_EQ(tally.count(Fate::paused), electrons.size());
    return kSpeedAtOneEvMPerS * tally.descent_um / tally.lifetime_ticks;
  };
  const double early = drift_m_per_s(0, 0);
  EXPECT_NEAR(early, 68390, 0.02 * 68390);
  EXPECT_NEAR(drift_m_per_s(kStartTicks, -683900), early, 5e-4 * early);
}

struct ModelRow {
  const char* gas;
  double field_td, energy_ev, flux_drift, bulk_drift, transverse, longitudinal, net_rate;
};

// Small swarms, so the published tolerances are widened by the swarm's own error.
void expect_row(const ModelRow& row, const Engine& engine) {
  const Swarm swarm = measure_swarm(
      mix(row.gas), {.field_td = row.field_td, .relative_error = 0.01, .replica_electrons = 128},
      engine);
  const auto expect = [&](const Estimate& found, double published, double tolerance) {
    EXPECT_NEAR(found.value, published, tolerance * std::abs(published) + 2 * found.error)
        << row.gas;
    EXPECT_LE(found.error, tolerance * std::abs(published)) << row.gas;
  };
  expect(swarm.mean_energy_ev, row.energy_ev, 0.01);
  expect(swarm.flux_drift_m_per_s, row.flux_drift, 0.01);
  expect(swarm.bulk_drift_m_per_s, row.bulk_drift, 0.01);
  expect(swarm.transverse_diffusion_per_m_s, row.transverse, 0.05);
  expect(swarm.longitudinal_diffusion_per_m_s, row.longitudinal, 0.05);
  expect(swarm.net_rate_m3_per_s, row.net_rate, 0.02);
}

TEST_P(Tracking, GivesThePublishedSwarms) {
  expect_row({"reid", 12, 0.2688, 68390, 68390, 1.134e24, 0.569e24, 0}, GetParam());
  expect_row({"lucas-saelee-f1", 10, 4.969, 73200, 94700, 2.72e25, 2.93e25, 2.42e-17}, GetParam());
}

TEST_P(Tracking, TracesEachElectronOfOneEventToItsEnd) {
  const auto points = trace_largest(*make_tracker(gap(), GetParam()), 20, 0.05);
  int electrons = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    ASSERT_EQ(points[i].event, points[0].event);
    if (static_cast<Fate>(points[i].outcome) == Fate::paused) {
      ASSERT_EQ(points.at(i + 1).id_low, points[i].id_low);
      ASSERT_LT((points[i + 1].t - points[i].t) * kNsPerTick, 0.0501);
    } else {
      ++electrons;
    }
  }
  EXPECT_GT(electrons, 5);  // The mean is under 4.
}

TEST(Swarm, RefusesAFieldTooWeakForItsTables) {
  const SwarmOptions options{.field_td = 0.01, .replica_electrons = 64};
  EXPECT_THROW(measure_swarm(mix("lucas-saelee-f0"), options, {}), InputError);
}

// A rate that is the same at every energy takes electrons evenly, and leaves the swarm as it was.
TEST(Swarm, SurvivesAttachmentThatEmptiesItManyTimesOver) {
  Gas gas = mix("reid");
  gas.channels.push_back(
      {ProcessKind::attachment, 0, 0, 0, 1, [](double e) { return 3e-20 / std::sqrt(e); }});
  const Swarm swarm =
      measure_swarm(gas, {.field_td = 12, .relative_error = 0.02, .replica_electrons = 256}, {});
  EXPECT_NEAR(swarm.mean_energy_ev.value, 0.2688, 0.02 * 0.2688);
  EXPECT_NEAR(swarm.flux_drift_m_per_s.value, 68390, 0.02 * 68390);
  EXPECT_NEAR(swarm.net_rate_m3_per_s.value, -3e-20 * kSpeedAtOneEvMPerS, 2e-16);
}

TEST(Drift, Fp32HoldsItsVelocityForTenMicroseconds) {
  const Batch batch{.events = 16, .until_ticks = 1e4 / kNsPerTick};
  for (const Tally& tally :
       track({mix("reid"), Gap{12 / kTdPerKvPerCm}}, {Backend::cpu, Precision::fp32}, batch)) {
    EXPECT_NEAR(tally.lifetime_ticks * kNsPerTick, 1e4, 0.01);
    EXPECT_NEAR(tally.descent_um, 683900, 0.01 * 683900);
  }
}

TEST(Check, CatchesPlantedFaults) {
  const Engine engine{Backend::cpu, Precision::fp32};
  const Job job{mix("ar:70,co2:30"), Gap{40, 100}};
  const auto reference = track_reference(job, 0, 128);
  const auto right = track(job, engine, {.events = 256});
  ASSERT_TRUE(compare(right, reference).passed());

  const std::function<void(Tally&)> slips[] = {
      [](Tally& t) { ++t.ionisations; },  // An electron is lost.
      [](Tally& t) { ++t.ended[1]; },     // An electron is tracked twice.
      [](Tally& t) { t = {}; },           // An event is skipped.
      [](Tally& t) { t.descent_um = std::nan(""); }};
  for (const auto& slip : slips) {
    auto wrong = right;
    slip(wrong[7]);
    EXPECT_FALSE(compare(wrong, reference).passed());
    EXPECT_FALSE(compare_within(std::span(wrong).subspan(7, 1), 7, right, reference).passed());
  }
  EXPECT_TRUE(compare_within(std::span(right).subspan(7, 1), 7, right, reference).passed());
  EXPECT_FALSE(compare_within(std::span(right).subspan(8, 1), 7, right, reference).passed());

  const std::function<void(Job&)> wrong_physics[] = {
      [](Job& j) {
        j.geometry = Gap{42, 100};
      },
      [](Job& j) {
        j.geometry = Gap{40, 80};
      },
      [](Job& j) { j.gas.channels[0].share *= 1.03; },
      [](Job& j) {
        std::erase_if(j.gas.channels, [](const Channel& c) { return c.loss_ev == 13.8; });
      }};
  for (const auto& spoil : wrong_physics) {
    Job wrong = job;
    spoil(wrong);
    EXPECT_FALSE(compare(track(wrong, engine, {.events = 256}), reference).passed())
        << &spoil - wrong_physics;
  }

  const auto tracker = make_tracker(job, engine);
  tracker->track({.events = 128});
  tracker->poison();
  EXPECT_FALSE(compare(tracker->tallies(), reference).passed());
}

TEST(Gain, MatchesGarfield) {
  const Engine engine{Backend::cpu, Precision::fp32};
  const Gain in_gap = measure_gain({mix("ar:70,co2:30"), Gap{40, 100}}, 6000, engine);
  EXPECT_NEAR(in_gap.gain.value, 15.87, 0.15 * 15.87);
  EXPECT_NEAR(in_gap.relative_variance, 0.66, 0.1);
  EXPECT_NEAR(in_gap.arrival_time_ns, 0.702, 0.05 * 0.702);
  EXPECT_NEAR(in_gap.lateral_spread_um, 16.6, 0.05 * 16.6);
  const Gain in_gem = measure_gain(gem_job(), 2000, engine);
  EXPECT_NEAR(in_gem.gain.value, 4.3, 0.3 * 4.3);
  EXPECT_NEAR(in_gem.ended(Fate::below).value, 1.6, 0.3 * 1.6);
}

TEST(AvalancheRanks, CountsDoNotDependOnTheRanks) {
  const Engine engine{Backend::cpu, Precision::fp32};
  for (const int events : {1, 101, 1024 * test::ranks().size()}) {
    const Gain alone = measure_gain(gap(), events, engine);
    const Gain together = measure_gain(gap(), events, engine, test::ranks());
    EXPECT_EQ(together.histogram, alone.histogram);
    EXPECT_EQ(together.collisions, alone.collisions);
    EXPECT_NEAR(together.arrival_time_ns, alone.arrival_time_ns, 1e-12);
  }
  const SwarmOptions options{.field_td = 200, .relative_error = 0.05, .replica_electrons = 32};
  EXPECT_EQ(measure_swarm(mix("ar"), options, engine, test::ranks()).collisions,
            measure_swarm(mix("ar"), options, engine).collisions);
}

std::vector<std::size_t> counts_of(std::size_t total, const Speeds& speeds) {
  std::vector<std::size_t> counts;
  std::size_t next = 0;
  for (int rank = 0; rank < std::ssize(speeds); ++rank) {
    const Share share(total, rank, speeds);
    EXPECT_EQ(share.first, next);
    next += counts.emplace_back(share.count);
  }
  EXPECT_EQ(next, total);
  return counts;
}

TEST(Avalanche, SharesFollowTheSpeedsAndLeaveNoEventOut) {
  using Counts = std::vector<std::size_t>;
  EXPECT_EQ(counts_of(1000, {4, 1, 3}), (Counts{500, 125, 375}));
  EXPECT_EQ(counts_of(3, {1e-9, 1, 1e-9}), (Counts{0, 2, 1}));
  EXPECT_EQ(counts_of(kMostEvents, {0.1, 0.7, 0.3}).size(), 3U);
  // Rounding must not move an event between equal ranks.
  EXPECT_EQ(counts_of(49, Speeds(49, 0.1)), Counts(49, 1));
}

TEST(Avalanche, NearlyEqualRanksKeepEqualShares) {
  EXPECT_EQ(levelled({200, 180, 195}), (Speeds{1, 1, 1}));
  EXPECT_EQ(levelled({200, 100, 195}), (Speeds{1, 0.5, 1}));
  EXPECT_EQ(levelled({200, 1}), (Speeds{1, 1.0 / kMostSpeedRatio}));
}

// A large card, and one with an eighth of its lanes and a higher clock.
BatchTimer two_cards(double chain_seconds) {
  return [=](std::size_t batch, double /*window_seconds*/) {
    const double large = chain_seconds * static_cast<double>(batch) / 16'384;
    return std::vector{std::max(chain_seconds, large), std::max(chain_seconds / 2, 8 * large)};
  };
}

TEST(Avalanche, SpeedsAreThoseOfFullDevices) {
  for (const double chain_seconds : {1e-4, 1.0}) {
    EXPECT_EQ(speeds_from(two_cards(chain_seconds), 2, 250'000), (Speeds{1, 0.125}));
  }
}

TEST(Avalanche, AJobThatFillsNoDeviceIsSharedEqually) {
  EXPECT_EQ(speeds_from(two_cards(1), 2, 1024), (Speeds{1, 1}));
  EXPECT_EQ(speeds_from(nullptr, 2, 63), (Speeds{1, 1}));
}

TEST(Avalanche, ARankThatIsHeldUpOnceKeepsItsShare) {
  int windows = 0;
  const auto timer = [&](std::size_t batch, double window_seconds) {
    const auto seconds = static_cast<double>(batch);
    return std::vector{seconds, window_seconds > 0 && ++windows == 1 ? 2 * seconds : seconds};
  };
  EXPECT_EQ(speeds_from(timer, 2, 1024), (Speeds{1, 1}));
  EXPECT_EQ(windows, 2);
}

TEST(AvalancheRanks, CountsDoNotDependOnTheSpeeds) {
  const Engine engine{Backend::cpu, Precision::fp32};
  const avalanche::Setup setup = gap();
  const Gain alone = measure_gain(setup, 101, engine);
  const auto tracker = make_tracker(setup, engine);
  for (const double first_speed : {1e-6, 0.3, 5.0}) {
    Speeds speeds(test::ranks().size(), 1.0);
    speeds[0] = first_speed;
    const Share share(101, test::ranks().rank(), speeds);
    tracker->track({.first_event = share.first, .events = share.count});
    GainCounter counter(setup);
    counter.add(tracker->tallies());
    const Gain together = counter.result(test::ranks());
    EXPECT_EQ(together.histogram, alone.histogram);
    EXPECT_EQ(together.collisions, alone.collisions);
    EXPECT_EQ(together.trials, alone.trials);
  }
}

TEST(AvalancheRanks, OneRanksRefusalReachesAll) {
  const auto work = [] {
    if (test::ranks().rank() == test::ranks().size() - 1) throw InputError("refused");
  };
  EXPECT_THROW(on_every_rank(test::ranks(), work), InputError);
}

}  // namespace
}  // namespace flopwise::avalanche
