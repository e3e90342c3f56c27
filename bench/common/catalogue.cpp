#include "common/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "core/error.hpp"

namespace flopwise::bench {
namespace {

std::string case_name(const Kernel& kernel, const Case& spec, int ranks,
                      const std::vector<std::string>& options, bool hybrid = false) {
  std::string name = fmt::format(
      "{}/{}/{}/{}/ranks:{}", spec.kernel.empty() ? kernel.name : spec.kernel, spec.workload,
      name_of(spec.precision), hybrid ? "hybrid" : name_of(spec.backend), ranks);
  for (const std::string& option : options) name += "/" + option;
  return name;
}

}  // namespace

std::string_view name_of(Suite suite) {
  constexpr std::array<std::string_view, kSuites.size()> kNames{"smoke", "quick", "full"};
  return kNames.at(static_cast<std::size_t>(suite));
}

std::vector<NamedCase> select_cases(const Kernel& kernel, int ranks, Suite suite,
                                    const std::vector<std::string>& names) {
  std::vector<NamedCase> selected;
  std::set<std::string> known;
  for (const Case& spec : kernel.cases(ranks)) {
    std::string name = case_name(kernel, spec, ranks, spec.options, spec.hybrid);
    if (spec.transport) name += fmt::format("/transport:{}", name_of(*spec.transport));
    if (!known.insert(name).second) throw std::logic_error("two cases are named " + name);
    const bool named = std::ranges::count(names, name) > 0;
    if (spec.suite > suite || (!names.empty() && !named)) continue;
    selected.push_back(
        {spec, name, spec.baseline ? case_name(kernel, spec, ranks, *spec.baseline) : ""});
  }
  for (const std::string& name : names) {
    if (!known.contains(name)) {
      throw InputError(fmt::format("there is no case {} with {} rank(s); see --list", name, ranks));
    }
  }
  return selected;
}

std::string stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

}  // namespace flopwise::bench
