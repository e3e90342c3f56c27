// Names of cases, and the choice among them.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/case.hpp"

namespace flopwise::bench {

inline constexpr std::array kSuites{Suite::smoke, Suite::quick, Suite::full};

std::string_view name_of(Suite suite);

struct NamedCase : Case {
  std::string name;
  std::string baseline_name;  // Empty without a baseline.
};

// The kernel's cases in `suite`, and among `names` if any is given. Throws InputError for a name
// that is no case.
std::vector<NamedCase> select_cases(const Kernel& kernel, int ranks, Suite suite,
                                    const std::vector<std::string>& names);

// 16 hexadecimal digits, the same on every machine.
std::string stable_hash(std::string_view text);

}  // namespace flopwise::bench
