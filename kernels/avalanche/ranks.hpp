// Events are independent and alike, so equal shares of them are equal loads, and ranks talk only to
// add up their results.
#pragma once

#include <cstddef>
#include <string>

#include "comm/communicator.hpp"
#include "core/error.hpp"

namespace flopwise::avalanche {

// The events that one rank takes of a job.
struct Share {
  Share(std::size_t total, const comm::Communicator& ranks)
      : first(total * ranks.rank() / ranks.size()),
        count(total * (ranks.rank() + 1) / ranks.size() - first) {}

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
