// The flags that describe a detector: the built-in GEM's, or a field map's.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "avalanche/field/kept.hpp"
#include "avalanche/setup.hpp"
#include "common/case.hpp"

namespace flopwise::avalanche {

template <std::size_t Count>
std::array<double, Count> numbers_in(const std::string& text, const char* flag, const char* form) {
  std::istringstream in(text + ',');
  std::array<double, Count> numbers{};
  bool right = true;
  for (double& number : numbers) {
    char comma = 0;
    right = right && in >> number >> comma && comma == ',';
  }
  if (right && in.peek() == EOF) return numbers;
  throw InputError(fmt::format("{} takes {} in µm, not '{}'", flag, form, text));
}

class DetectorFlags {
 public:
  std::vector<bench::Flag> with(std::vector<bench::Flag> more) {
    more.insert(
        more.end(),
        {{"--field-map", &map_file_, "The map, as flopwise writes it"},
         {"--repeat-x", &repeat_[0], "mirrored, periodic or plain (mirrored)"},
         {"--repeat-y", &repeat_[1], "The same along y"},
         {"--start", &start_um_, "X,Y,Z of the middle of the square that electrons start in"},
         {"--start-width-um", &width_um_, "Of that square"},
         {"--z-range", &z_range_um_, "LOW,HIGH: the heights that electrons are tracked between"},
         {"--volts", &foil_.volts, "Across the built-in GEM"},
         {"--pitch-um", &foil_.pitch_um, "Of its holes"},
         {"--thickness-um", &foil_.thickness_um, "Of its kapton"},
         {"--outer-hole-um", &foil_.outer_hole_um, "A hole's diameter at the kapton's faces"},
         {"--inner-hole-um", &foil_.inner_hole_um, "The same in the middle"},
         {"--rim-um", &foil_.rim_um, "Of bare kapton around a hole"},
         {"--drift-kv-cm", &foil_.drift_kv_per_cm, "The field above the foil"},
         {"--induction-kv-cm", &foil_.induction_kv_per_cm, "The field below it"}});
    return more;
  }

  bool is_given() const { return !map_file_.empty() || std::get<Gem>(made()) != Gem{}; }

  Detector made() const {
    if (map_file_.empty()) {
      gem::validate(foil_);
      // The usual region grows with the pitch, from the copper's faces.
      const Region usual;
      const gem::Foil first;
      const auto height = [&](double um) {
        return std::copysign(foil_.copper_top_um() + (std::abs(um) - first.copper_top_um()) *
                                                         (foil_.pitch_um / first.pitch_um),
                             um);
      };
      return Gem{foil_, chosen({{0, 0, height(usual.start_um[2])},
                                foil_.pitch_um,
                                height(usual.bottom_um),
                                height(usual.top_um)})};
    }
    if (foil_ != gem::Foil{}) throw InputError("a field map has its own voltages and shape");
    const std::array repeat{repeat_named(repeat_[0]), repeat_named(repeat_[1])};
    const auto map = kept(std::pair{map_file_, repeat}, [&] {
      return std::make_shared<const FieldMap>(read_field_map(map_file_, repeat));
    });
    // An electron that leaves through the map's bottom has arrived.
    Region region = chosen({});
    region.bottom_um = std::max(region.bottom_um, map->low_um[2]);
    region.top_um = std::min(region.top_um, map->high_um[2]);
    return MappedDetector{map, region};
  }

 private:
  static Repeat repeat_named(const std::string& name) {
    if (name == "mirrored") return Repeat::mirrored;
    if (name == "periodic") return Repeat::periodic;
    if (name == "plain") return Repeat::plain;
    throw InputError(fmt::format("a map is mirrored, periodic or plain, not '{}'", name));
  }

  Region chosen(Region region) const {
    if (!start_um_.empty()) region.start_um = numbers_in<3>(start_um_, "--start", "X,Y,Z");
    if (!std::isnan(width_um_)) region.width_um = width_um_;
    if (!z_range_um_.empty()) {
      const auto [low, high] = numbers_in<2>(z_range_um_, "--z-range", "LOW,HIGH");
      if (!(low < high)) throw InputError("--z-range takes LOW,HIGH, the lower one first");
      region.bottom_um = low;
      region.top_um = high;
    }
    return region;
  }

  std::string map_file_;
  std::array<std::string, 2> repeat_{"mirrored", "mirrored"};
  std::string start_um_;
  std::string z_range_um_;
  double width_um_ = std::nan("");
  gem::Foil foil_;
};

}  // namespace flopwise::avalanche
