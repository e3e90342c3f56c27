#include "avalanche/ranks.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/stopwatch.hpp"

namespace flopwise::avalanche {
namespace {

constexpr double kDeadBand = 0.15;       // Equal ranks' speeds differ by less, even on a busy host.
constexpr double kWindowSeconds = 0.03;  // Several time slices, so that a shared core shows.
constexpr int kMostWindows = 3;
constexpr std::size_t kFirstBatch = 16;
// How much longer four times the events take.
constexpr double kFullGrowth = 2.5;  // From this up, the device is full.
constexpr double kIdleGrowth = 1.5;  // Under this, it is far from full.

bool are_equal(const Speeds& speeds) {
  return std::ranges::adjacent_find(speeds, std::not_equal_to{}) == speeds.end();
}

}  // namespace

Share::Share(std::size_t total, int rank, const Speeds& speeds) {
  const double sum = std::accumulate(speeds.begin(), speeds.end(), 0.0);
  const auto start_of = [&](std::size_t place) {
    if (place == speeds.size() || are_equal(speeds)) return total * place / speeds.size();
    const double before = std::accumulate(speeds.data(), speeds.data() + place, 0.0);
    return static_cast<std::size_t>(static_cast<double>(total) * (before / sum));
  };
  first = start_of(rank);
  count = start_of(rank + 1) - first;
}

Speeds levelled(Speeds speeds) {
  const double fastest = *std::ranges::max_element(speeds);
  for (double& speed : speeds) {
    speed =
        speed < (1 - kDeadBand) * fastest ? std::max(speed / fastest, 1.0 / kMostSpeedRatio) : 1;
  }
  return speeds;
}

Speeds speeds_from(const BatchTimer& seconds_for, int ranks, std::size_t largest_batch) {
  Speeds speeds(ranks, 1.0);
  if (ranks == 1 || largest_batch < 4 * kFirstBatch) return speeds;

  std::size_t batch = kFirstBatch;
  seconds_for(batch, 0);  // It loads the kernel.
  std::vector<double> seconds = seconds_for(batch, 0);
  std::vector<double> growth(ranks, 0.0);
  // A batch that does not fill a device takes as long as its longest event, which hides its speed.
  while (4 * batch <= largest_batch && (std::ranges::min(growth) < kFullGrowth ||
                                        std::ranges::min(seconds) < kWindowSeconds / 2)) {
    batch *= 4;
    const std::vector<double> before = std::exchange(seconds, seconds_for(batch, 0));
    std::ranges::transform(seconds, before, growth.begin(), std::divides{});
  }
  if (std::ranges::max(growth) < kIdleGrowth) return speeds;

  // Noise only ever slows a rank, so it counts as slow only if it is so in every window.
  Speeds best(ranks, 0.0);
  for (int window = 0; window < kMostWindows; ++window) {
    seconds = seconds_for(batch, kWindowSeconds);
    for (int rank = 0; rank < ranks; ++rank) best[rank] = std::max(best[rank], 1 / seconds[rank]);
    speeds = levelled(best);
    if (are_equal(speeds)) break;
  }
  return speeds;
}

Speeds measure_speeds(Tracker& tracker, std::size_t largest_batch,
                      const comm::Communicator& ranks) {
  // Every rank tracks the same events at the same time, so luck favours none.
  const auto seconds_for = [&](std::size_t batch, double window_seconds) {
    double seconds = 0;
    ranks.barrier();
    on_every_rank(ranks, [&] {
      const Stopwatch stopwatch;
      int batches = 0;
      do {
        tracker.track({.events = batch});
        ++batches;
      } while (stopwatch.seconds() < window_seconds);
      seconds = stopwatch.seconds() / batches;
    });
    return ranks.gather_all(seconds);
  };
  return speeds_from(seconds_for, ranks.size(), largest_batch);
}

}  // namespace flopwise::avalanche
