// Judges a tuned run: electrons must balance exactly, and its statistics must match the
// reference's.
#pragma once

#include <span>

#include "avalanche/setup.hpp"
#include "comm/communicator.hpp"
#include "core/check.hpp"

namespace flopwise::avalanche {

// In standard errors. By chance, one of the statistics passes it less than once in 10⁵ seeds.
inline constexpr double kCheckLimit = 6;

// Whether each event started one electron, and every electron that it made came to one proper end.
bool is_balanced(std::span<const Tally> tallies);

// Collective: each rank gives its own events of `tuned`, and all of `reference`. The error is the
// largest distance in standard errors, or infinity if the electrons do not balance. Both samples
// need a hundred events or so.
Check compare(std::span<const Tally> tuned, std::span<const Tally> reference,
              const comm::Communicator& ranks = {});

// For a run too small to have statistics. Its events, numbered from `first_event`, must have the
// very counts that they have in a `larger` tuned sample, which is then compared with them in it.
Check compare_within(std::span<const Tally> tuned, std::size_t first_event,
                     std::vector<Tally> larger, std::span<const Tally> reference);

// Whether two runs of one event went the same way.
bool same_counts(const Tally& a, const Tally& b);

}  // namespace flopwise::avalanche
