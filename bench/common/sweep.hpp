// `--sweep TIMES`: a kernel's strong and weak cases for `flopwise scale`, in place of its suites.
#pragma once

#include <fmt/format.h>

#include "common/case.hpp"

namespace flopwise::bench {

struct Sweep {
  // The shares of a weak case's work that each rank takes: one a thread in a sweep over threads.
  std::int64_t times = 0;

  Flag flag() {
    return {"--sweep", &times, "The cases of `flopwise scale`, with this many weak shares a rank"};
  }

  bool wanted() const {
    constexpr std::int64_t kMostTimes = 4096;
    if (times < 0 || times > kMostTimes) {
      throw InputError(fmt::format("--sweep takes 1 to {}, not {}", kMostTimes, times));
    }
    return times > 0;
  }

  // A weak case's options, with its number of shares where that is not one.
  std::vector<std::string> marked(std::vector<std::string> options) const {
    if (times > 1) options.push_back(fmt::format("times:{}", times));
    return options;
  }
};

}  // namespace flopwise::bench
