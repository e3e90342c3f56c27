#include "avalanche/field/map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <span>

#include "avalanche/setup.hpp"

namespace flopwise::avalanche {
namespace {

struct FileHeader {
  std::array<char, 8> magic;
  std::uint64_t nodes;
  std::uint64_t elements;
};
static_assert(sizeof(FieldMap::Node) == 32 && sizeof(FieldMap::Element) == 44 &&
              std::endian::native == std::endian::little);

template <class T>
bool read_into(std::istream& in, std::span<T> values) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): streams read bytes as char.
  return !in.read(reinterpret_cast<char*>(values.data()), std::streamsize(values.size_bytes()))
              .fail();
}

}  // namespace

void FieldMap::finish() {
  require_within(double(elements.size()), 1, kMostElements, "the number of elements");
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, over whole words.
  const auto add = [&](std::uint64_t word) { hash = std::rotl((hash ^ word) * 0x100000001b3, 29); };
  low_um.fill(kInfinity);
  high_um.fill(-kInfinity);
  for (const Element& element : elements) {
    if (std::ranges::max(element.nodes) >= nodes.size() || element.material > Material::conductor) {
      throw InputError("an element of the field map has an unknown node or material");
    }
    add(static_cast<std::uint64_t>(element.material));
    for (const std::uint32_t index : element.nodes) {
      const auto& [position, volts] = nodes[index];
      if (!std::isfinite(position[0] + position[1] + position[2] + volts)) {
        throw InputError("a node of the field map is not a number");
      }
      add(std::bit_cast<std::uint64_t>(volts));
      for (int axis = 0; axis < 3; ++axis) {
        add(std::bit_cast<std::uint64_t>(position[axis]));
        low_um[axis] = std::min(low_um[axis], position[axis]);
        high_um[axis] = std::max(high_um[axis], position[axis]);
      }
    }
  }
  for (const Repeat along : repeat) add(static_cast<std::uint64_t>(along));
  fingerprint = fmt::format("{:016x}", hash);
}

bool FieldMap::is_curved(const Element& element) const {
  for (std::size_t edge = 0; edge < kEdges.size(); ++edge) {
    const Point& a = position(element, kEdges[edge][0]);
    const Point& b = position(element, kEdges[edge][1]);
    const Point& middle = position(element, 4 + static_cast<int>(edge));
    double off = 0;
    double length = 0;
    for (int axis = 0; axis < 3; ++axis) {
      off += std::pow(middle[axis] - (a[axis] + b[axis]) / 2, 2);
      length += std::pow(a[axis] - b[axis], 2);
    }
    if (off > 0.002 * 0.002 * length) return true;
  }
  return false;
}

FieldMap read_field_map(const std::filesystem::path& path, std::array<Repeat, 2> repeat) {
  std::ifstream in(path, std::ios::binary);
  FileHeader header{};
  if (!read_into(in, std::span(&header, 1)) ||
      std::string_view(header.magic.data(), 8) != "FLOPMAP1" || header.elements > kMostElements ||
      header.nodes > 10 * header.elements) {
    throw InputError(fmt::format("{} is not a field map as flopwise writes them", path.string()));
  }
  FieldMap map{std::vector<FieldMap::Node>(header.nodes),
               std::vector<FieldMap::Element>(header.elements), repeat};
  if (!read_into(in, std::span(map.nodes)) || !read_into(in, std::span(map.elements))) {
    throw InputError(fmt::format("{} is cut off", path.string()));
  }
  map.finish();
  return map;
}

}  // namespace flopwise::avalanche
