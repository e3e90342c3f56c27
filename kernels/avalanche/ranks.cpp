#include "avalanche/ranks.hpp"

#include <algorithm>
#include <numeric>

#include "core/stopwatch.hpp"

namespace flopwise::avalanche {
namespace {

constexpr double kDeadBand = 0.15;       // Equal ranks' speeds differ by less, even on a busy host.
constexpr double kWindowSeconds = 0.03;  // Several time slices, so that a shared core shows.
constexpr int kMostWindows = 3;
constexpr std::size_t kFirstBatch = 16;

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
  for (double& speed : speeds) speed = speed < (1 - kDeadBand) * fastest ? speed / fastest : 1;
  return speeds;
}

Speeds measure_speeds(Tracker& tracker, std::size_t events, const comm::Communicator& ranks) {
  Speeds speeds(ranks.size(), 1.0);
  const std::size_t largest_batch = events / ranks.size() / 4;
  if (ranks.size() == 1 || largest_batch < kFirstBatch) return speeds;

  // Every rank tracks the same events at the same time, so luck favours none.
  std::size_t batch = kFirstBatch;
  const auto seconds_a_batch = [&](double window_seconds) {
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

  seconds_a_batch(0);  // It loads the kernel.
  // A batch that does not fill a device hides its speed.
  while (batch < largest_batch && std::ranges::min(seconds_a_batch(0)) < kWindowSeconds / 2) {
    batch = std::min(4 * batch, largest_batch);
  }
  // Noise only ever slows a rank, so it counts as slow only if it is so in every window.
  Speeds best(ranks.size(), 0.0);
  for (int window = 0; window < kMostWindows; ++window) {
    const std::vector<double> seconds = seconds_a_batch(kWindowSeconds);
    for (int rank = 0; rank < ranks.size(); ++rank) {
      best[rank] = std::max(best[rank], 1 / seconds[rank]);
    }
    speeds = levelled(best);
    if (are_equal(speeds)) break;
  }
  return speeds;
}

}  // namespace flopwise::avalanche
