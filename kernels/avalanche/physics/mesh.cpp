#include "avalanche/physics/mesh.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "avalanche/physics/tables.hpp"

namespace flopwise::avalanche {
namespace {

using Corners = std::array<std::uint32_t, 4>;

Point operator-(const Point& a, const Point& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
Point operator*(double f, const Point& a) { return {f * a[0], f * a[1], f * a[2]}; }
Point operator+(const Point& a, const Point& b) { return a - -1 * b; }
double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// The gradients of the three coordinates that run along these edges.
std::array<Point, 3> duals(const std::array<Point, 3>& edges) {
  const double scale = 1 / dot(edges[0], cross(edges[1], edges[2]));
  return {scale * cross(edges[1], edges[2]), scale * cross(edges[2], edges[0]),
          scale * cross(edges[0], edges[1])};
}

// The acceleration that an element gives at one of its nodes.
Point acceleration_at_node(const FieldMap& map, const FieldMap::Element& element, int node) {
  std::array<double, 4> t{};
  for (const int corner : node < 4 ? std::array{node, node} : kEdges[node - 4]) t[corner] += 0.5;
  std::array<Point, 4> moves{};
  std::array<double, 4> rises{};
  const auto add = [&](int corner, int of_node, double weight) {
    const FieldMap::Node& from = map.nodes[element.nodes[of_node]];
    moves[corner] = moves[corner] + weight * from.position_um;
    rises[corner] += weight * from.volts;
  };
  for (int corner = 0; corner < 4; ++corner) add(corner, corner, 4 * t[corner] - 1);
  for (int edge = 0; edge < 6; ++edge) {
    const auto [a, b] = kEdges[edge];
    add(a, 4 + edge, 4 * t[b]);
    add(b, 4 + edge, 4 * t[a]);
  }
  const auto gradients = duals({moves[1] - moves[0], moves[2] - moves[0], moves[3] - moves[0]});
  Point sum{};
  for (int k = 0; k < 3; ++k) sum = sum + (rises[k + 1] - rises[0]) * gradients[k];
  return acceleration(1 / kVPerUmPerKvPerCm) * sum;
}

struct Cell {
  std::uint32_t element;
  std::array<std::uint8_t, 4> corners;  // Among the element's nodes.
};

// A curved element becomes eight cells between its ten nodes, which lie a quarter as far from its
// true faces as its corners' own tetrahedron does.
std::vector<Cell> cut_into_cells(const FieldMap& map) {
  constexpr std::array<std::array<std::uint8_t, 4>, 8> kEighths{{{0, 4, 6, 7},
                                                                 {1, 4, 5, 8},
                                                                 {2, 5, 6, 9},
                                                                 {3, 7, 8, 9},
                                                                 {4, 9, 5, 6},
                                                                 {4, 9, 6, 7},
                                                                 {4, 9, 7, 8},
                                                                 {4, 9, 8, 5}}};
  std::vector<Cell> cells;
  for (const Material material : {Material::gas, Material::dielectric, Material::conductor}) {
    for (std::uint32_t index = 0; index < map.elements.size(); ++index) {
      if (map.elements[index].material != material) continue;
      if (!map.is_curved(map.elements[index])) {
        cells.push_back({index, {0, 1, 2, 3}});
        continue;
      }
      for (const auto& corners : kEighths) cells.push_back({index, corners});
    }
  }
  return cells;
}

std::vector<std::uint32_t> match_faces(std::span<const Corners> cells) {
  struct Face {
    std::array<std::uint32_t, 3> nodes;
    std::uint32_t place;
  };
  std::vector<Face> faces;
  faces.reserve(4 * cells.size());
  for (std::uint32_t place = 0; place < 4 * cells.size(); ++place) {
    const Corners& nodes = cells[place / 4];
    Face face{{nodes[(place + 1) % 4], nodes[(place + 2) % 4], nodes[(place + 3) % 4]}, place};
    std::ranges::sort(face.nodes);
    faces.push_back(face);
  }
  std::ranges::sort(faces, {}, [](const Face& face) {
    const auto [a, b, c] = face.nodes;
    return std::pair{std::uint64_t{a} << 32 | b, std::uint64_t{c} << 32 | face.place};
  });
  std::vector<std::uint32_t> neighbours(faces.size(), static_cast<std::uint32_t>(cells.size()));
  for (std::size_t k = 1; k < faces.size(); ++k) {
    if (faces[k].nodes != faces[k - 1].nodes) continue;
    neighbours[faces[k].place] = faces[k - 1].place / 4;
    neighbours[faces[k - 1].place] = faces[k].place / 4;
  }
  return neighbours;
}

// Halves the leaves along the axis on which their middles spread most.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of their number.
void grow_tree(std::span<TreeBox> leaves, std::uint32_t no_cell, std::vector<TreeBox>& tree) {
  const std::size_t root = tree.size();
  TreeBox box = leaves.front();
  tree.push_back(box);
  if (leaves.size() > 1) {
    const auto middle = [](const TreeBox& leaf, int axis) {
      return leaf.low[axis] + leaf.high[axis];
    };
    std::array<float, 3> spread{};
    for (int axis = 0; axis < 3; ++axis) {
      float first = middle(box, axis);
      float last = first;
      for (const TreeBox& leaf : leaves) {
        box.low[axis] = std::min(box.low[axis], leaf.low[axis]);
        box.high[axis] = std::max(box.high[axis], leaf.high[axis]);
        first = std::min(first, middle(leaf, axis));
        last = std::max(last, middle(leaf, axis));
      }
      spread[axis] = last - first;
    }
    const auto axis = static_cast<int>(std::ranges::max_element(spread) - spread.begin());
    const std::size_t half = leaves.size() / 2;
    std::ranges::nth_element(leaves, leaves.begin() + std::ptrdiff_t(half), {},
                             [&](const TreeBox& leaf) { return middle(leaf, axis); });
    grow_tree(leaves.first(half), no_cell, tree);
    grow_tree(leaves.subspan(half), no_cell, tree);
    box.cell = no_cell;
  }
  box.after = static_cast<std::uint32_t>(tree.size());
  tree[root] = box;
}

TreeBox box_around(const std::array<Point, 4>& corners, std::uint32_t cell) {
  TreeBox box{{}, {}, 0, cell};
  for (int axis = 0; axis < 3; ++axis) {
    const auto [low, high] =
        std::minmax({corners[0][axis], corners[1][axis], corners[2][axis], corners[3][axis]});
    const double spare = MeshView<double>::kCrack * (high - low) + 1e-6 * std::max(-low, high);
    box.low[axis] = static_cast<float>(low - spare);
    box.high[axis] = static_cast<float>(high + spare);
  }
  return box;
}

// A folded point is kept a little inside the sides, where rounding cannot take it off the map.
template <class Real>
Fold<Real> fold_along(const FieldMap& map, int axis) {
  constexpr Real kFar = std::numeric_limits<Real>::max();
  if (map.repeat[axis] == Repeat::plain) return {0, 0, 0, 1, -kFar, kFar};
  const double low = map.low_um[axis];
  const double length = map.high_um[axis] - low;
  const bool mirrored = map.repeat[axis] == Repeat::mirrored;
  const double period = mirrored ? 2 * length : length;
  return {Real(mirrored ? low : low + length / 2),
          Real(period),
          Real(1 / period),
          Real(mirrored ? -1 : 1),
          Real(low + 1e-5 * length),
          Real(low + (1 - 1e-5) * length)};
}

}  // namespace

template <class Real>
MeshField<Real>::MeshField(const MappedDetector& detector) {
  const FieldMap& map = *detector.map;
  const Region& region = detector.region;
  const std::vector<Cell> cells = cut_into_cells(map);
  layout.slab = Slab<Real>::of(region);
  layout.cells = static_cast<std::uint32_t>(cells.size());
  for (int axis = 0; axis < 2; ++axis) layout.folds[axis] = fold_along<Real>(map, axis);

  std::vector<Corners> nodes(cells.size());
  std::vector<TreeBox> leaves;
  leaves.reserve(cells.size());
  rows.resize(MeshView<Real>::kRows * (cells.size() + 1));
  for (std::uint32_t index = 0; index < layout.cells; ++index) {
    const FieldMap::Element& element = map.elements[cells[index].element];
    layout.first_dielectric += element.material == Material::gas ? 1 : 0;
    layout.first_conductor += element.material != Material::conductor ? 1 : 0;
    std::array<Point, 4> p{};
    std::array<Point, 4> a{};
    for (int k = 0; k < 4; ++k) {
      const int node = cells[index].corners[k];
      nodes[index][k] = element.nodes[node];
      p[k] = map.position(element, node);
      if (element.material == Material::gas) a[k] = acceleration_at_node(map, element, node);
    }
    const TreeBox& box = leaves.emplace_back(box_around(p, index));
    if (box.low[2] < region.top_um && box.high[2] > region.bottom_um) {
      for (const Point& one : a) {
        greatest_acceleration = std::max(greatest_acceleration, 1.01 * std::sqrt(dot(one, one)));
      }
    }
    const auto shape = duals({p[1] - p[0], p[2] - p[0], p[3] - p[0]});
    const auto row = [](const Point& v, double w) {
      return Row<Real, 4>{{Real(v[0]), Real(v[1]), Real(v[2]), Real(w)}};
    };
    for (int axis = 0; axis < 3; ++axis) {
      Point slope{};
      for (int k = 0; k < 3; ++k) slope = slope + (a[k + 1][axis] - a[0][axis]) * shape[k];
      rows[MeshView<Real>::kRows * index + axis] = row(shape[axis], p[0][axis]);
      rows[MeshView<Real>::kRows * index + 3 + axis] = row(slope, a[0][axis]);
    }
  }
  tree.reserve(2 * cells.size());
  grow_tree(leaves, layout.cells, tree);
  neighbours = match_faces(nodes);

  // Where a whole cell meets the eighths of another, a walk goes on in whichever is at the middle.
  const OnHost place;
  const MeshView<Real> mesh = view(place);
  for (std::size_t face = 0; face < 4 * std::size_t{layout.first_dielectric}; ++face) {
    if (neighbours[face] != layout.cells) continue;
    Point beyond{};
    for (std::size_t k = 0; k < 4; ++k) {
      beyond = beyond + (k == face % 4 ? -0.02 : 0.34) * map.nodes[nodes[face / 4][k]].position_um;
    }
    neighbours[face] = mesh.search(Real(beyond[0]), Real(beyond[1]), Real(beyond[2]));
  }
}

template struct MeshField<float>;
template struct MeshField<double>;

}  // namespace flopwise::avalanche
