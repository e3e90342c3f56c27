// Events are independent and alike, so a rank's load is the number that it takes. Ranks talk only
// to compare their speeds and to add up their results.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "avalanche/tracker.hpp"
#include "comm/communicator.hpp"
#include "core/error.hpp"

namespace flopwise::avalanche {

// By rank, above 0, in any one unit.
using Speeds = std::vector<double>;

// Over the fastest. Those that are near it become 1, so that noise moves no event.
Speeds levelled(Speeds speeds);

// Collective, and the same on every rank. Times the ranks on the first few of a job's `events`,
// and levels their speeds. They are all 1 where the job is too small to time.
Speeds measure_speeds(Tracker& tracker, std::size_t events, const comm::Communicator& ranks);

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
