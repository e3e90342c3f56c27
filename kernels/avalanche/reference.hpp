#pragma once

#include <cstdint>
#include <vector>

#include "avalanche/setup.hpp"

namespace flopwise::avalanche {

// The plain FP64 tracker. It shares no random numbers, tables or physics with the tuned ones, so
// they agree with it in distribution only. Runs `events` events, numbered from `first_event`.
std::vector<Tally> track_reference(const Setup& setup, std::uint64_t first_event,
                                   std::size_t events);

}  // namespace flopwise::avalanche
