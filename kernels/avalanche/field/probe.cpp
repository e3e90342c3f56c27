#include "avalanche/field/probe.hpp"

#include <algorithm>
#include <cmath>

#include "avalanche/field/kept.hpp"
#include "avalanche/units.hpp"

namespace flopwise::avalanche {
namespace {

// Rounded coordinates leave cracks between elements, and a rough edge at the map's sides.
constexpr double kCrack = 1e-3;

using Matrix = std::array<Point, 3>;

double determinant(const Matrix& m) {
  return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
         m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
         m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}

// The weights of the rows of `m` that add up to `sum`, by Cramer's rule.
Point weights_for(const Matrix& m, const Point& sum) {
  Point weights{};
  for (int row = 0; row < 3; ++row) {
    Matrix replaced = m;
    replaced[row] = sum;
    weights[row] = determinant(replaced) / determinant(m);
  }
  return weights;
}

// A quantity at the coordinates `t`, and its slopes along the last three of them.
template <class AtNode>
std::pair<double, Point> interpolate(const std::array<double, 4>& t, AtNode at_node) {
  double value = 0;
  std::array<double, 4> slopes{};
  for (int corner = 0; corner < 4; ++corner) {
    value += at_node(corner) * t[corner] * (2 * t[corner] - 1);
    slopes[corner] = at_node(corner) * (4 * t[corner] - 1);
  }
  int node = 4;
  for (const auto [a, b] : kEdges) {
    const double middle = 4 * at_node(node++);
    value += middle * t[a] * t[b];
    slopes[a] += middle * t[b];
    slopes[b] += middle * t[a];
  }
  return {value, {slopes[1] - slopes[0], slopes[2] - slopes[0], slopes[3] - slopes[0]}};
}

}  // namespace

Probe::Probe(const FieldMap& map) : map_(&map) {
  const auto slices = static_cast<std::size_t>(std::cbrt(double(map.elements.size()) / 4)) + 1;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> all;
    all.reserve(map.elements.size());
    for (const auto& element : map.elements) {
      all.push_back((map.position(element, 4)[axis] + map.position(element, 9)[axis]) / 2);
    }
    std::ranges::sort(all);
    for (std::size_t k = 1; k < slices; ++k)
      planes_um_[axis].push_back(all[k * all.size() / slices]);
  }
  boxes_.resize(slices * slices * slices);
  for (std::uint32_t index = 0; index < map.elements.size(); ++index) {
    const auto& element = map.elements[index];
    // A curved face can bulge past its nodes.
    const double margin = map.is_curved(element) ? 0.2 : kCrack;
    std::array<std::size_t, 3> first{};
    std::array<std::size_t, 3> last{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto along = [&](std::uint32_t node) { return map.nodes[node].position_um[axis]; };
      const auto [low, high] = std::ranges::minmax(element.nodes, {}, along);
      const double spare = margin * (along(high) - along(low));
      first[axis] = slice(axis, along(low) - spare);
      last[axis] = slice(axis, along(high) + spare);
    }
    for (std::size_t i = first[0]; i <= last[0]; ++i) {
      for (std::size_t j = first[1]; j <= last[1]; ++j) {
        for (std::size_t k = first[2]; k <= last[2]; ++k) {
          boxes_[(i * slices + j) * slices + k].push_back(index);
        }
      }
    }
  }
}

std::size_t Probe::slice(int axis, double um) const {
  return std::ranges::upper_bound(planes_um_[axis], um) - planes_um_[axis].begin();
}

std::pair<double, Reading> Probe::read(std::uint32_t index, const Point& position_um) const {
  const FieldMap::Element& element = map_->elements[index];
  std::array<double, 4> t{0.25, 0.25, 0.25, 0.25};
  Matrix slopes{};  // Of each axis.
  // Newton's method, whose first step is exact in a straight element.
  for (int step = 0;; ++step) {
    Point miss{};
    Matrix edges{};
    for (int axis = 0; axis < 3; ++axis) {
      double here = 0;
      std::tie(here, slopes[axis]) = interpolate(
          t, [&](int node) { return map_->position(element, node)[axis] - position_um[axis]; });
      miss[axis] = -here;
      for (int k = 0; k < 3; ++k) edges[k][axis] = slopes[axis][k];
    }
    const auto [a, b, c] = weights_for(edges, miss);
    t = {t[0] - a - b - c, t[1] + a, t[2] + b, t[3] + c};
    if (step == 20 || !(std::ranges::min(t) > -1)) return {-1, {}};
    if (std::abs(a) + std::abs(b) + std::abs(c) < 1e-10) break;
  }
  const auto [volts, rise] =
      interpolate(t, [&](int node) { return map_->nodes[element.nodes[node]].volts; });
  Point field = weights_for(slopes, rise);
  for (double& component : field) component /= -kVPerUmPerKvPerCm;
  return {std::ranges::min(t), {index, element.material, volts, field}};
}

std::optional<Reading> Probe::at(Point position_um, std::uint32_t likely) const {
  Point signs{1, 1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    const double low = map_->low_um[axis];
    const double length = map_->high_um[axis] - low;
    if (map_->repeat[axis] == Repeat::plain) continue;
    const double cells = std::floor((position_um[axis] - low) / length);
    position_um[axis] -= cells * length;
    if (map_->repeat[axis] == Repeat::mirrored && std::fmod(cells, 2) != 0) {
      position_um[axis] = 2 * low + length - position_um[axis];
      signs[axis] = -1;
    }
  }
  std::pair<double, Reading> best = read(likely, position_um);
  const std::size_t slices = planes_um_[0].size() + 1;
  const std::size_t box = (slice(0, position_um[0]) * slices + slice(1, position_um[1])) * slices +
                          slice(2, position_um[2]);
  for (const std::uint32_t index : boxes_[box]) {
    if (best.first >= 0) break;
    if (const auto other = read(index, position_um); other.first > best.first) best = other;
  }
  if (best.first < -kCrack) return std::nullopt;
  for (int axis = 0; axis < 2; ++axis) best.second.field_kv_per_cm[axis] *= signs[axis];
  return best.second;
}

const Probe& probe_of(const std::shared_ptr<const FieldMap>& map) {
  return kept(map, [&] { return Probe(*map); });
}

}  // namespace flopwise::avalanche
