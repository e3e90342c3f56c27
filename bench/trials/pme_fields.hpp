// What the rows of all PME cases report.
#pragma once

#include <algorithm>

#include "common/case.hpp"
#include "pme/solver.hpp"

namespace flopwise::pme {

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

inline bench::Fields holdings_fields(const Holdings& holdings, const comm::Communicator& ranks) {
  const auto most = [&](std::size_t bytes) { return ranks.max(static_cast<double>(bytes)); };
  return {{"computed_pairs", ranks.sum(holdings.pairs)},
          {"rank_grid_bytes", most(holdings.grid_bytes)},
          {"rank_pair_list_bytes", most(holdings.pair_list_bytes)},
          {"rank_memory_bytes", most(holdings.all_bytes)}};
}

/// Each stage's median over three profiles, on the rank where it is longest.
template <class Profile>
StageSeconds usual_stage_seconds(Profile profile, const comm::Communicator& ranks) {
  const std::array runs{profile(), profile(), profile()};
  StageSeconds seconds{};
  for (std::size_t k = 0; k < seconds.size(); ++k) {
    seconds[k] = ranks.max(median({runs[0][k], runs[1][k], runs[2][k]}));
  }
  return seconds;
}

}  // namespace flopwise::pme
