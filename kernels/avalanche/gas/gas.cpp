#include "avalanche/gas/gas.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "avalanche/setup.hpp"
#include "avalanche/units.hpp"
#include "core/error.hpp"

namespace flopwise::avalanche {
namespace {

struct Part {
  const Species* species;
  double amount;
};

std::string_view trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

[[noreturn]] void refuse(std::string_view spec, std::string_view cause) {
  throw InputError(fmt::format("gas '{}': {}", spec, cause));
}

const Species& find_species(std::string_view spec, std::string_view name,
                            const Catalogue& catalogue) {
  if (const Species* found = catalogue.find(name)) return *found;
  std::vector<std::string> names;
  for (const Species& species : catalogue.species) names.push_back(species.name);
  refuse(spec, fmt::format("unknown species '{}'; the species {} are {}", name, catalogue.source,
                           fmt::join(names, ", ")));
}

Part parse_part(std::string_view spec, std::string_view text, const Catalogue& catalogue) {
  const auto colon = text.rfind(':');
  const std::string_view name = trimmed(text.substr(0, colon));
  if (name.empty()) {
    refuse(spec, "a species has no name; write a gas as ar or ar:70,co2:30");
  }
  const Species& species = find_species(spec, name, catalogue);
  if (colon == std::string_view::npos) {
    if (text.size() != spec.size()) {
      refuse(spec, fmt::format("'{}' has no percentage; write a mixture as ar:70,co2:30", name));
    }
    return {&species, 100};
  }
  std::string_view number = trimmed(text.substr(colon + 1));
  if (number.ends_with('%')) {
    number.remove_suffix(1);
  }
  double amount = -1;
  const char* const last = std::to_address(number.end());
  const auto* end = std::from_chars(std::to_address(number.begin()), last, amount).ptr;
  if (end != last || !std::isfinite(amount) || amount < 0) {
    refuse(spec, fmt::format("'{}' is not a percentage of {}", number, name));
  }
  return {&species, amount};
}

// A name such as N2(X,v=0) may hold commas.
std::size_t end_of_part(std::string_view spec, std::size_t at) {
  for (int depth = 0; at < spec.size() && (spec[at] != ',' || depth > 0); ++at) {
    depth += int{spec[at] == '('} - int{spec[at] == ')'};
  }
  return at;
}

// The parts, with amounts that add up to 1.
std::vector<Part> parse(std::string_view spec, const Catalogue& catalogue) {
  std::vector<Part> parts;
  double total = 0;
  for (std::size_t start = 0; start <= spec.size();) {
    const std::size_t end = end_of_part(spec, start);
    const Part part = parse_part(spec, spec.substr(start, end - start), catalogue);
    if (std::ranges::find(parts, part.species, &Part::species) != parts.end()) {
      refuse(spec, fmt::format("{} is named twice", part.species->name));
    }
    parts.push_back(part);
    total += part.amount;
    start = end + 1;
  }
  // Thirds written as 33.3 pass, and so do fractions. Anything else is more likely a slip than a
  // ratio.
  const bool fractions = parts.size() > 1 && std::abs(total - 1) <= 0.002;
  if (std::abs(total - 100) > 0.2 && !fractions) {
    refuse(spec, fmt::format("the percentages add up to {:g}, not 100", total));
  }
  std::erase_if(parts, [](const Part& part) { return part.amount == 0; });
  for (Part& part : parts) {
    part.amount /= total;
  }
  return parts;
}

std::string canonical_spec(const std::vector<Part>& parts) {
  if (parts.size() == 1) {
    return lower_case(parts.front().species->name);
  }
  std::vector<std::string> texts;
  texts.reserve(parts.size());
  for (const Part& part : parts) {
    texts.push_back(fmt::format("{}:{:g}", lower_case(part.species->name), 100 * part.amount));
  }
  return fmt::format("{}", fmt::join(texts, ","));
}

double lowest_ionisation_ev(const std::vector<Part>& parts) {
  double lowest = std::numeric_limits<double>::infinity();
  for (const Part& part : parts) {
    for (const Process& process : part.species->processes) {
      if (process.kind == ProcessKind::ionisation) {
        lowest = std::min(lowest, process.threshold_ev);
      }
    }
  }
  return lowest;
}

void add_channels(Gas& gas, const Part& part, double penning, double ionisation_ev) {
  const Species& species = *part.species;
  const bool can_be_ionised_by_itself = lowest_ionisation_ev({part}) <= ionisation_ev;
  for (const Process& process : species.processes) {
    Channel channel{
        .kind = process.kind,
        .loss_ev = process.threshold_ev,
        .mass_ratio = species.mass_ratio,
        .secondary_ev = species.sharing_ev > 0 ? species.sharing_ev : process.threshold_ev,
        .share = part.amount,
        .cross_section_m2 = process.cross_section_m2,
        .known_to_ev = process.known_to_ev};
    if (penning > 0 && process.kind == ProcessKind::excitation && !can_be_ionised_by_itself &&
        std::max(process.threshold_ev, process.highest_level_ev) > ionisation_ev) {
      Channel transfer = channel;
      transfer.kind = ProcessKind::penning;
      transfer.secondary_ev = std::max(0.0, process.threshold_ev - ionisation_ev);
      transfer.share *= penning;
      channel.share *= 1 - penning;
      gas.channels.push_back(std::move(transfer));
    }
    gas.channels.push_back(std::move(channel));
  }
}

}  // namespace

const Species* Catalogue::find(std::string_view name) const {
  const Species* found = nullptr;
  for (const Species& candidate : species) {
    if (candidate.name == name) return &candidate;
    if (lower_case(candidate.name) == lower_case(name)) found = &candidate;
  }
  return found;
}

double Channel::rate_per_tick(double energy_ev) const {
  if (energy_ev <= std::max(loss_ev, 0.0)) {
    return 0;
  }
  return share * density * kGasDensityPerM3 * 1e-6 * cross_section_m2(energy_ev) *
         std::sqrt(energy_ev);
}

void Gas::set_state(double pressure_torr, double temperature_k) {
  require_within(pressure_torr, 1, 1e5, "the pressure in Torr");
  require_within(temperature_k, 20, 1000, "the temperature in K");
  for (Channel& channel : channels) {
    channel.density = (pressure_torr / kUsualTorr) / (temperature_k / kUsualKelvin);
  }
}

std::string Gas::fingerprint() const {
  std::uint32_t hash = 2166136261U;  // FNV-1a, over few enough digits that every libm agrees.
  for (const Channel& channel : channels) {
    std::string text = fmt::format("{} {:g} {:g} {:g}", static_cast<int>(channel.kind),
                                   channel.loss_ev, channel.mass_ratio, channel.secondary_ev);
    for (int i = 0; i < 48; ++i) {
      text += fmt::format(" {:.3e}",
                          channel.rate_per_tick(channel.loss_ev + 0.0101 * std::pow(1.25, i)));
    }
    for (const char c : text) {
      hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
    }
  }
  return fmt::format("{:08x}", hash);
}

CrossSection tabulated(std::vector<double> energies_ev, std::vector<double> values_m2) {
  return [energies = std::move(energies_ev), values = std::move(values_m2)](double energy_ev) {
    const auto above =
        static_cast<std::size_t>(std::ranges::upper_bound(energies, energy_ev) - energies.begin());
    if (above == 0) {
      return values.front();
    }
    if (above == energies.size()) {
      return values.back();
    }
    const double along =
        (energy_ev - energies[above - 1]) / (energies[above] - energies[above - 1]);
    return std::lerp(values[above - 1], values[above], along);
  };
}

Gas mix(std::string_view spec, const Catalogue& catalogue, double penning) {
  if (std::isnan(penning) || penning < 0 || penning > 1) {
    throw InputError(fmt::format("the Penning probability must be from 0 to 1, not {}", penning));
  }
  const std::vector<Part> parts = parse(spec, catalogue);
  Gas gas{.spec = canonical_spec(parts), .channels = {}};
  for (const Part& part : parts) {
    const Species& species = *part.species;
    if (std::ranges::count(species.processes, ProcessKind::elastic, &Process::kind) == 0) {
      refuse(spec, fmt::format("{} has no elastic cross-section", species.name));
    }
    add_channels(gas, part, penning, lowest_ionisation_ev(parts));
  }
  if (penning > 0 && std::ranges::count(gas.channels, ProcessKind::penning, &Channel::kind) == 0) {
    refuse(spec,
           "Penning transfer needs a level of one species above the ionisation energy of another");
  }
  if (gas.channels.size() > kMostProcesses) {
    refuse(spec, fmt::format("it has {} processes, and the limit is {}", gas.channels.size(),
                             kMostProcesses));
  }
  std::ranges::stable_sort(gas.channels, {}, &Channel::kind);
  return gas;
}

}  // namespace flopwise::avalanche
