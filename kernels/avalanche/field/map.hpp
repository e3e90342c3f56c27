// A user's detector: the potential on a mesh of ten-node tetrahedra.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace flopwise::avalanche {

using Point = std::array<double, 3>;

inline constexpr std::size_t kMostElements = 20'000'000;

enum class Material : std::uint32_t { gas, dielectric, conductor };
enum class Repeat { plain, mirrored, periodic };

// After an element's four corners come the middles of the edges between these.
inline constexpr std::array<std::array<int, 2>, 6> kEdges{
    {{0, 1}, {1, 2}, {0, 2}, {0, 3}, {1, 3}, {2, 3}}};

struct FieldMap {
  struct Node {
    Point position_um;
    double volts;
  };
  struct Element {
    std::array<std::uint32_t, 10> nodes;
    Material material;
  };

  std::vector<Node> nodes;
  std::vector<Element> elements;
  std::array<Repeat, 2> repeat{Repeat::mirrored, Repeat::mirrored};  // Along x and y.

  // These are set by `finish`.
  Point low_um = {};
  Point high_um = {};
  std::string fingerprint = {};

  // Throws InputError if it is empty, or names a node that it lacks.
  void finish();

  const Point& position(const Element& element, int node) const {
    return nodes[element.nodes[node]].position_um;
  }
  // Whether a node is off the middle of its edge by more than 0.2% of the edge.
  bool is_curved(const Element& element) const;
};

// Reads the field-map file of docs/bench-binaries.md.
FieldMap read_field_map(const std::filesystem::path& path, std::array<Repeat, 2> repeat);

}  // namespace flopwise::avalanche
