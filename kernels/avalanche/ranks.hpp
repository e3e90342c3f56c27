// Events are independent and alike, so a rank's load is the number that it takes. Ranks talk only
// to compare their speeds and to add up their results.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "avalanche/tracker.hpp"
#include "comm/communicator.hpp"
#include "core/error.hpp"

namespace flopwise::avalanche {

// By rank, above 0, in any one unit.
using Speeds = std::vector<double>;

// It bounds a rank's share, and so its memory.
inline constexpr int kMostSpeedRatio = 16;

// Over the fastest. Those that are near it become 1, so that noise moves no event.
Speeds levelled(Speeds speeds);

// Each rank's time for a batch of that many events, repeated for at least that long.
using BatchTimer = std::function<std::vector<double>(std::size_t batch, double window_seconds)>;

// Levelled. They are all 1 where no batch up to the largest keeps any rank busy.
Speeds speeds_from(const BatchTimer& seconds_for, int ranks, std::size_t largest_batch);

// The same, from a job's first events. Collective, and the same on every rank.
Speeds measure_speeds(Tracker& tracker, std::size_t largest_batch, const comm::Communicator& ranks);

// The events that one rank takes of a job.
struct Share {
  // In proportion to its speed.
  Share(std::size_t total, int rank, const Speeds& speeds);
  // As many as every other rank.
  Share(std::size_t total, const comm::Communicator& ranks)
      : Share(total, ranks.rank(), Speeds(ranks.size(), 1.0)) {}

  std::size_t first;
  std::size_t count;
};

// Runs `work`, and throws on every rank if it refused its input on any.
template <class Work>
void on_every_rank(const comm::Communicator& ranks, Work&& work) {
  std::string reason;
  try {
    work();
  } catch (const InputError& error) {
    reason = error.what();
  }
  reason = ranks.first_reason(reason);
  if (!reason.empty()) throw InputError(reason);
}

}  // namespace flopwise::avalanche
