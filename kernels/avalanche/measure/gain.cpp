#include "avalanche/measure/gain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

#include "avalanche/measure/pilot.hpp"
#include "avalanche/ranks.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"

namespace flopwise::avalanche {
namespace {

Estimate mean_from_sums(double count, double sum, double squares) {
  const double mean = sum / count;
  return {mean, std::sqrt(std::max(squares / count - mean * mean, 0.0) / std::max(count - 1, 1.0))};
}

}  // namespace

void GainCounter::add(std::span<const Tally> tallies) {
  for (const Tally& tally : tallies) {
    const std::size_t gain = gain_of(setup_, tally);
    if (gain >= events_by_gain_.size()) events_by_gain_.resize(gain + 1);
    ++events_by_gain_[gain];
    for (int fate = 0; fate < kFates; ++fate) {
      ends_[fate] += tally.ended[fate];
      ends_squared_[fate] += double(tally.ended[fate]) * tally.ended[fate];
    }
    collisions_ += static_cast<std::int64_t>(tally.collisions);
    trials_ += static_cast<std::int64_t>(tally.trials);
    ticks_ += tally.arrival_ticks;
    ticks_squared_ += tally.arrival_ticks_squared;
    radius_um_squared_ += tally.arrival_radius_um_squared;
  }
}

Gain GainCounter::result(const comm::Communicator& ranks) const {
  std::vector<std::int64_t> events_by_gain = events_by_gain_;
  events_by_gain.resize(static_cast<std::size_t>(ranks.max(double(events_by_gain.size()))));
  ranks.sum(events_by_gain);
  auto ends = ends_;
  ranks.sum(ends);

  Gain result;
  constexpr std::size_t kMostBins = 512;
  const std::size_t width = std::bit_ceil(ceil_div(events_by_gain.size(), kMostBins));
  result.bin_width = static_cast<std::int64_t>(width);
  result.histogram.resize(ceil_div(events_by_gain.size(), width));
  double events = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t gain = 0; gain < events_by_gain.size(); ++gain) {
    const auto count = static_cast<double>(events_by_gain[gain]);
    result.histogram[gain / width] += events_by_gain[gain];
    events += count;
    sum += count * double(gain);
    squares += count * double(gain) * double(gain);
  }
  result.gain = mean_from_sums(events, sum, squares);
  if (sum > 0) result.relative_variance = squares * events / (sum * sum) - 1;

  const auto arrivals = static_cast<double>(ends[static_cast<int>(Fate::below)]);
  for (int fate = 0; fate < kFates; ++fate) {
    result.ends[fate] = mean_from_sums(events, double(ends[fate]), ranks.sum(ends_squared_[fate]));
  }
  if (arrivals > 0) {
    const double ticks = ranks.sum(ticks_) / arrivals;
    result.arrival_time_ns = kNsPerTick * ticks;
    result.arrival_time_spread_ns =
        kNsPerTick * std::sqrt(std::max(ranks.sum(ticks_squared_) / arrivals - ticks * ticks, 0.0));
    result.lateral_spread_um = std::sqrt(ranks.sum(radius_um_squared_) / arrivals / 2);
  }
  result.electrons = std::accumulate(ends.begin(), ends.end(), std::int64_t{0});
  result.collisions = ranks.sum(collisions_);
  result.trials = ranks.sum(trials_);
  return result;
}

Gain measure_gain(const Setup& setup, std::int64_t events, const Engine& engine,
                  const comm::Communicator& ranks, const OnProgress& progress) {
  require_within(double(events), 1, kMostEvents, "the number of events");
  require_within(double(setup.max_gain), 1, 1e8, "the limit of the gain");
  validate(setup.geometry);
  const auto tracker = make_tracker(setup, engine);
  on_every_rank(ranks, [&] { require_trackable(setup, events, engine); });
  const auto total = static_cast<std::size_t>(events);
  // The job runs once, so timing the ranks may cost only a small part of it.
  const Share share(total, ranks.rank(),
                    measure_speeds(*tracker, total / ranks.size() / 16, ranks));
  GainCounter counter(setup);
  on_every_rank(ranks, [&] {
    // Batches grow until they take long enough to fill the machine, and no further, to show
    // progress.
    std::size_t size = 64;
    for (std::size_t done = 0; done < share.count;) {
      const Stopwatch clock;
      const std::size_t count = std::min(size, share.count - done);
      tracker->track({.first_event = share.first + done, .events = count});
      counter.add(tracker->tallies());
      done += count;
      if (clock.seconds() < 0.5 && size < (1U << 20)) size *= 4;
      if (progress) progress(double(done) / double(share.count));
    }
  });
  return counter.result(ranks);
}

std::vector<Particle> trace_largest(Tracker& tracker, std::size_t events, double interval_ns) {
  std::vector<Particle> points;
  std::vector<Particle> paused;
  std::vector<std::size_t> ionisations(events);
  Batch batch{.events = events, .until_ticks = 0, .keep_ends = true};
  do {
    batch.resumed = paused;
    tracker.track(batch);
    std::ranges::transform(tracker.tallies(), ionisations, ionisations.begin(), std::plus{},
                           &Tally::ionisations);
    paused = tracker.take_ends();
    std::ranges::sort(paused, {}, &Particle::event);
    points.insert(points.end(), paused.begin(), paused.end());
    std::erase_if(paused,
                  [](const Particle& e) { return static_cast<Fate>(e.outcome) != Fate::paused; });
    batch.until_ticks += interval_ns / kNsPerTick;
  } while (!paused.empty());
  const auto largest = std::ranges::max_element(ionisations) - ionisations.begin();
  std::erase_if(points, [&](const Particle& e) { return e.event != largest; });
  std::ranges::sort(points, {},
                    [](const Particle& e) { return std::tuple(e.id_high, e.id_low, e.step); });
  return points;
}

}  // namespace flopwise::avalanche
