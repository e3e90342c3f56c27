// The gain of a gap or a GEM, and when and where its electrons arrive.
#pragma once

#include <vector>

#include "avalanche/measure/estimate.hpp"
#include "avalanche/tracker.hpp"
#include "comm/communicator.hpp"

namespace flopwise::avalanche {

// A gap's gain counts arrivals at the anode. A GEM's counts the electrons made, the first included.
inline std::uint32_t gain_of(const Setup& setup, const Tally& tally) {
  return std::holds_alternative<Gap>(setup.geometry) ? tally.count(Fate::below) : tally.made();
}

struct Gain {
  Estimate gain;
  double relative_variance = 0;
  std::array<Estimate, kFates> ends = {};  // Per event.
  // These three are over the electrons that arrive, and zero if none does.
  double arrival_time_ns = 0;
  double arrival_time_spread_ns = 0;
  double lateral_spread_um = 0;  // The root mean square of x, or of y, about the axis.
  // histogram[i] events have a gain from i·bin_width up to the next bin's.
  std::int64_t bin_width = 1;
  std::vector<std::int64_t> histogram;
  std::int64_t electrons = 0;
  std::int64_t collisions = 0;
  std::int64_t trials = 0;

  const Estimate& ended(Fate fate) const { return ends[static_cast<int>(fate)]; }
};

// Sums tallies, of any number of batches.
class GainCounter {
 public:
  explicit GainCounter(const Setup& setup) : setup_(setup) {}

  void add(std::span<const Tally> tallies);
  // Collective.
  Gain result(const comm::Communicator& ranks) const;

 private:
  const Setup& setup_;
  std::vector<std::int64_t> events_by_gain_;
  std::array<std::int64_t, kFates> ends_ = {};
  std::int64_t collisions_ = 0;
  std::int64_t trials_ = 0;
  std::array<double, kFates> ends_squared_ = {};
  double ticks_ = 0;
  double ticks_squared_ = 0;
  double radius_um_squared_ = 0;
};

// Collective. Refuses a geometry or a number of events that is out of range, and what
// require_trackable does.
Gain measure_gain(const Setup& setup, std::int64_t events, const Engine& engine,
                  const comm::Communicator& ranks = {}, const OnProgress& progress = {});

// Every electron of the largest of some events, at its end and at every multiple of `interval_ns`
// before that, in order of electron and then of time. A pause takes a random number, so these are
// not the avalanches that the same events give untraced.
std::vector<Particle> trace_largest(Tracker& tracker, std::size_t events, double interval_ns);

}  // namespace flopwise::avalanche
