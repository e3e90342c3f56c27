// How the avalanche is timed and checked, whatever tracks it.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "avalanche/check.hpp"
#include "avalanche/measure/gain.hpp"
#include "avalanche/physics/electron.hpp"
#include "avalanche/ranks.hpp"
#include "avalanche/reference.hpp"
#include "common/case.hpp"
#include "core/stopwatch.hpp"

namespace flopwise::avalanche {

inline constexpr const char* kGemGas = "ar:80,co2:20";

struct Workload {
  std::string name;
  Setup setup;
  bool is_users = false;                                      // Nothing is then known of its gain.
  std::map<std::size_t, std::vector<Tally>> references = {};  // By size. Cases share them.

  // Collective.
  const std::vector<Tally>& reference(std::size_t events, const comm::Communicator& ranks) {
    if (!references.contains(events)) {
      const Share share(events, ranks);
      references[events] =
          ranks.concatenate<Tally>(track_reference(setup, share.first, share.count));
    }
    return references.at(events);
  }
};

inline std::size_t reference_events(std::size_t electrons) {
  if (electrons >= 100'000) return 1024;
  return electrons >= 1000 ? 256 : 128;
}

class AvalancheTrial final : public bench::Trial {
 public:
  AvalancheTrial(Workload& workload, std::size_t electrons, std::unique_ptr<Tracker> tracker,
                 const comm::Communicator& ranks)
      : setup_(workload.setup),
        ranks_(ranks),
        electrons_(electrons),
        tracker_(std::move(tracker)),
        speeds_(measure_speeds(*tracker_, electrons / ranks_.size(), ranks_)),
        share_(electrons, ranks_.rank(), speeds_),
        reference_(workload.reference(reference_events(electrons), ranks_)) {
    // A few events have no statistics of their own. They must equal the first of a larger sample.
    if (electrons < reference_.size()) {
      tracker_->track({.events = reference_.size()});
      larger_sample_ = tracker_->tallies();
    }
  }

  void reset() override { tracker_->poison(); }

  void run(std::int64_t iterations) override {
    for (std::int64_t i = 0; i < iterations; ++i) {
      tracker_->track({.first_event = share_.first, .events = share_.count});
    }
  }

  // The last events of a run leave the device idle, so the cost of one is taken from the
  // difference between two runs.
  std::optional<double> rehearse() override {
    if (electrons_ < kRehearsedSize) return std::nullopt;
    const auto seconds_for = [&](std::size_t electrons) {
      const Share part(electrons, ranks_.rank(), speeds_);
      ranks_.barrier();
      const Stopwatch stopwatch;
      tracker_->track({.first_event = part.first, .events = part.count});
      return ranks_.max(stopwatch.seconds());
    };
    seconds_for(kFirstRehearsal);  // It loads the kernel.
    std::size_t tracked = kFirstRehearsal;
    double seconds = seconds_for(tracked);
    double seconds_each = 0;
    do {
      const double before = std::exchange(seconds, seconds_for(4 * tracked));
      seconds_each = std::max(seconds - before, 0.0) / static_cast<double>(3 * tracked);
      tracked *= 4;
    } while (seconds < 0.5 && 16 * tracked <= electrons_);
    return seconds + seconds_each * static_cast<double>(electrons_ - tracked);
  }

  Check check() override {
    std::vector<Tally> tallies = tracker_->tallies();
    const bool balanced = ranks_.all(tallies.size() == share_.count && is_balanced(tallies));
    if (!balanced) return {kInfinity, kCheckLimit};
    GainCounter counter(setup_);
    counter.add(tallies);
    result_ = counter.result(ranks_);
    if (larger_sample_.empty()) return compare(tallies, reference_, ranks_);
    return compare_within(tallies, share_.first, larger_sample_, reference_);
  }

  bench::Work work() override {
    // Of one trial as physics/step.hpp writes it, with a root, a logarithm or a sine as one. Null
    // trials are not work, and Philox's integers are not flops.
    const double flops = std::holds_alternative<Gap>(setup_.geometry) ? 75 : 135;
    const auto collisions = static_cast<double>(result_.collisions);
    bench::Work work{.items = collisions, .flops = flops * collisions};
    if (const double longest = ranks_.max(tracker_->longest_launch_seconds()); longest > 0) {
      work.figures.emplace_back("longest_launch_seconds", longest);
    }
    return work;
  }

  bench::Fields details() override {
    bench::Fields fields{
        {"gain", result_.gain.value},
        {"gain_error", result_.gain.error},
        {"gain_bin_width", result_.bin_width},
        {"gain_histogram", std::vector<double>(result_.histogram.begin(), result_.histogram.end())},
        {"real_collisions", result_.collisions},
        {"trials_per_collision", double(result_.trials) / double(result_.collisions)}};
    if (ranks_.size() > 1) {
      fields.emplace_back("events_by_rank", ranks_.gather_all(double(share_.count)));
    }
    const Gem* gem = std::get_if<Gem>(&setup_.geometry);
    if (gem != nullptr && *gem == Gem{} && result_.gain.value < kMostPicturedGain &&
        ranks_.size() == 1 && share_.count == kPicturedSize)
      add_picture(fields);
    return fields;
  }

 private:
  // A large avalanche, from the side and near the foil, for the report to draw.
  void add_picture(bench::Fields& fields) {
    std::vector<double> x_um, z_um, ends;
    for (const Particle& e : trace_largest(*tracker_, 64, 0.04)) {
      const bool ended = static_cast<Fate>(e.outcome) != Fate::paused;
      if (e.z > 80 && !ended) continue;
      x_um.push_back(std::round(10 * e.x) / 10);
      z_um.push_back(std::round(10 * e.z) / 10);
      if (ended) ends.push_back(double(x_um.size()));
    }
    fields.emplace_back("track_x_um", x_um);
    fields.emplace_back("track_z_um", z_um);
    fields.emplace_back("track_ends", ends);
  }

  static constexpr std::size_t kPicturedSize = 1000;
  static constexpr double kMostPicturedGain = 20;
  static constexpr std::size_t kRehearsedSize = 100'000;
  static constexpr std::size_t kFirstRehearsal = 1024;

  const Setup& setup_;
  const comm::Communicator& ranks_;
  std::size_t electrons_;
  std::unique_ptr<Tracker> tracker_;
  Speeds speeds_;
  Share share_;
  const std::vector<Tally>& reference_;
  std::vector<Tally> larger_sample_;
  Gain result_;
};

inline std::string in_words(const Detector& detector) {
  if (const Gap* gap = std::get_if<Gap>(&detector)) {
    return fmt::format("{:g} um at {:.4g} kV/cm", gap->gap_um, gap->field_kv_per_cm);
  }
  const Region region = region_of(detector);
  const std::string where =
      fmt::format(", from a square of {:g} um at {:g}, between {:g} and {:g} um", region.width_um,
                  fmt::join(region.start_um, " "), region.bottom_um, region.top_um);
  if (const auto* mapped = std::get_if<MappedDetector>(&detector)) {
    return fmt::format("a field map of {} elements, fingerprint {}{}", mapped->map->elements.size(),
                       mapped->map->fingerprint, where);
  }
  const gem::Foil& foil = std::get<Gem>(detector).foil;
  const std::string gem =
      fmt::format("a GEM of {:g} um pitch at {:g} V", foil.pitch_um, foil.volts);
  if (std::get<Gem>(detector) == Gem{}) return gem;
  return fmt::format(
      "{}, {:g} um thick, with holes of {:g} and {:g} um and a rim of {:g} um, between {:g} and "
      "{:g} kV/cm{}",
      gem, foil.thickness_um, foil.outer_hole_um, foil.inner_hole_um, foil.rim_um,
      foil.drift_kv_per_cm, foil.induction_kv_per_cm, where);
}

inline std::string definition_of(const Setup& setup, std::size_t electrons) {
  return fmt::format(
      "{} electrons of {} eV in {} (cross-sections {}), through {}; seed {}; exact balance, and {} "
      "standard errors from {} reference events",
      electrons, kStartEnergyEv, setup.gas.spec, setup.gas.fingerprint(), in_words(setup.geometry),
      setup.seed, kCheckLimit, reference_events(electrons));
}

inline bench::Facts facts_of(const Workload& workload, std::size_t electrons) {
  constexpr std::int64_t kElectronWords = sizeof(Single<float>) / sizeof(float);
  bench::Facts facts{
      bench::Size{std::int64_t(electrons), "starting electrons", workload.name, "electrons"},
      {{"tally_bytes", std::int64_t{sizeof(Tally)}}, {"electron_words", kElectronWords}},
      {{"most_size", kMostEvents}}};
  if (const auto* mapped = std::get_if<MappedDetector>(&workload.setup.geometry)) {
    facts.parameters.emplace_back("mesh_elements", std::ssize(mapped->map->elements));
  }
  if (const Gem* gem = std::get_if<Gem>(&workload.setup.geometry)) {
    const gem::Foil& foil = gem->foil;
    facts.parameters.insert(facts.parameters.end(),
                            {{"pitch_um", foil.pitch_um},
                             {"kapton_top_um", foil.kapton_top_um()},
                             {"copper_top_um", foil.copper_top_um()},
                             {"waist_radius_um", foil.waist_radius_um()},
                             {"mouth_radius_um", foil.mouth_radius_um()},
                             {"copper_radius_um", foil.copper_radius_um()}});
  }
  return facts;
}

}  // namespace flopwise::avalanche
