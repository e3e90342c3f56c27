// The plain way to read a field map, for the reference and for `eval field`: the quadratic shape
// functions as they stand, curved or not. It shares nothing with the trackers' mesh.
#pragma once

#include <memory>
#include <optional>

#include "avalanche/field/map.hpp"

namespace flopwise::avalanche {

struct Reading {
  std::uint32_t element = 0;
  Material material = Material::gas;
  double volts = 0;
  Point field_kv_per_cm = {};
};

class Probe {
 public:
  explicit Probe(const FieldMap& map);

  // Empty where there is no element. It tries `likely` first.
  std::optional<Reading> at(Point position_um, std::uint32_t likely = 0) const;

 private:
  // With how far inside the element the point is, as the least of its four coordinates.
  std::pair<double, Reading> read(std::uint32_t index, const Point& position_um) const;
  std::size_t slice(int axis, double um) const;

  const FieldMap* map_;
  // A grid with about as many elements between any two planes, and those that reach into each box.
  std::array<std::vector<double>, 3> planes_um_;
  std::vector<std::vector<std::uint32_t>> boxes_;
};

// Made on first use, and kept.
const Probe& probe_of(const std::shared_ptr<const FieldMap>& map);

}  // namespace flopwise::avalanche
