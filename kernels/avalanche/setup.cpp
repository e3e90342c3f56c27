#include "avalanche/setup.hpp"

#include <fmt/format.h>

#include "avalanche/field/probe.hpp"

namespace flopwise::avalanche {
namespace {

void validate_gem(const Gem& gem) {
  const auto& [foil, region] = gem;
  gem::validate(foil);
  const double reach_um = foil.copper_top_um() + 5 * foil.pitch_um;
  require_within(region.top_um, foil.copper_top_um(), reach_um, "for this GEM, the top in µm");
  require_within(region.bottom_um, -reach_um, -foil.copper_top_um(),
                 "for this GEM, the bottom in µm");
  require_within(region.start_um[2], foil.copper_top_um(), region.top_um,
                 "for this GEM, the start's z in µm");
}

void require_gas_at_the_start(const MappedDetector& detector) {
  const Probe& probe = probe_of(detector.map);
  const auto [x, y, z] = detector.region.start_um;
  constexpr int kPoints = 32;
  for (int k = 0; k < kPoints * kPoints; ++k) {
    const auto offset = [&](int step) {
      return ((step + 0.5) / kPoints - 0.5) * detector.region.width_um;
    };
    const Point point{x + offset(k / kPoints), y + offset(k % kPoints), z};
    const std::optional<Reading> reading = probe.at(point);
    if (reading && reading->material == Material::gas) continue;
    const Point& low = detector.map->low_um;
    const Point& high = detector.map->high_um;
    throw InputError(fmt::format(
        "electrons would start at {:.4g}, {:.4g}, {:.4g} µm, {}. The map spans x from {:g} to "
        "{:g}, y "
        "from {:g} to {:g} and z from {:g} to {:g} µm. Check --unit, or give --start and "
        "--start-width-um",
        point[0], point[1], z, reading ? "which is not gas" : "where the map has no element",
        low[0], high[0], low[1], high[1], low[2], high[2]));
  }
}

}  // namespace

void require_within(double value, double least, double greatest, std::string_view what) {
  if (value >= least && value <= greatest) return;
  throw InputError(
      fmt::format("{} must be from {:g} to {:g}, not {:g}", what, least, greatest, value));
}

void validate(const Detector& detector) {
  if (const Gap* gap = std::get_if<Gap>(&detector)) {
    require_within(gap->field_kv_per_cm, 0.01, 1000, "the field in kV/cm");
    require_within(gap->gap_um, 0.1, 1e6, "the gap in µm");
    return;
  }
  const Region region = region_of(detector);
  require_within(region.width_um, 0, 1e4, "the width of the start in µm");
  for (const double um : region.start_um) require_within(um, -1e5, 1e5, "the start in µm");
  if (const Gem* gem = std::get_if<Gem>(&detector)) {
    validate_gem(*gem);
  } else {
    require_gas_at_the_start(std::get<MappedDetector>(detector));
  }
  if (!(region.bottom_um < region.start_um[2] && region.start_um[2] < region.top_um)) {
    throw InputError(
        fmt::format("electrons start at z = {:g} µm, outside the tracked range of {:g} to {:g} µm: "
                    "give --z-range",
                    region.start_um[2], region.bottom_um, region.top_um));
  }
}

Region region_of(const Detector& detector) {
  if (const Gap* gap = std::get_if<Gap>(&detector)) return {{}, 0, -gap->gap_um, gap->gap_um};
  if (const Gem* gem = std::get_if<Gem>(&detector)) return gem->region;
  return std::get<MappedDetector>(detector).region;
}

void throw_too_fast(const Setup& setup) {
  throw InputError(
      fmt::format("an electron passed {:g} eV, the most that is tracked, in {}; lower the field",
                  kHighestEnergyEv, setup.gas.spec));
}

void throw_runaway(const Setup& setup) {
  throw Runaway(fmt::format(
      "the gain ran away: one avalanche in {} passed the limit of {} electrons; lower the field or "
      "the gap, or raise --max-gain",
      setup.gas.spec, setup.max_gain));
}

}  // namespace flopwise::avalanche
