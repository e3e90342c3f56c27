#include "pme/water.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace flopwise::pme {
namespace {

constexpr double kClosestOxygensAngstrom = 2.4;

Vec random_direction(std::mt19937_64& engine) {
  while (true) {
    const Vec v{2 * uniform(engine) - 1, 2 * uniform(engine) - 1, 2 * uniform(engine) - 1};
    const double length = norm(v);
    if (length > 0.1 && length <= 1) return (1 / length) * v;
  }
}

/// Random sequential addition of hard spheres. Going through the cells in order keeps it in cache.
class Packing {
 public:
  explicit Packing(const Vec& edges)
      : cells_(((0.5 / kClosestOxygensAngstrom) * edges).as<int>()),
        cell_{edges.x / cells_.x, edges.y / cells_.y, edges.z / cells_.z},
        members_(static_cast<std::size_t>(cells_.x) * cells_.y * cells_.z) {}

  /// Tries one random place in each cell, and returns the number of spheres so far.
  int sweep(std::mt19937_64& engine) {
    for (int index = 0; index < std::ssize(members_); ++index) {
      const Vec offset{cell_.x * uniform(engine), cell_.y * uniform(engine),
                       cell_.z * uniform(engine)};
      if (is_free(cell_at(index), offset)) {
        members_[index].push_back(offset);
        ++count_;
      }
    }
    return count_;
  }

  /// `wanted` of the centres, chosen at random, in the order of the cells.
  std::vector<Vec> choose(int wanted, std::mt19937_64& engine) const {
    std::vector<Vec> centres;
    int left = count_;
    for (int index = 0; index < std::ssize(members_); ++index) {
      for (const Vec& offset : members_[index]) {
        if (uniform(engine) * left-- < static_cast<double>(wanted - std::ssize(centres))) {
          centres.push_back(corner(cell_at(index)) + offset);
        }
      }
    }
    return centres;
  }

 private:
  [[nodiscard]] Vec3<int> cell_at(int index) const {
    return {index / cells_.z / cells_.y, index / cells_.z % cells_.y, index % cells_.z};
  }
  [[nodiscard]] Vec corner(const Vec3<int>& cell) const {
    return {cell.x * cell_.x, cell.y * cell_.y, cell.z * cell_.z};
  }

  // A cell is two diameters wide, so only the eight cells at the nearest corner can be in reach.
  [[nodiscard]] bool is_free(const Vec3<int>& cell, const Vec& offset) const {
    const auto side = [&](int axis) { return offset[axis] < cell_[axis] / 2 ? -1 : 1; };
    for (int bits = 0; bits < 8; ++bits) {
      const Vec3<int> step{bits / 4 * side(0), bits / 2 % 2 * side(1), bits % 2 * side(2)};
      const Vec3<int> other = cell + step;
      const int index =
          (modulo(other.x, cells_.x) * cells_.y + modulo(other.y, cells_.y)) * cells_.z +
          modulo(other.z, cells_.z);
      const Vec place = offset - corner(step);
      for (const Vec& member : members_[index]) {
        const Vec d = place - member;
        if (dot(d, d) < kClosestOxygensAngstrom * kClosestOxygensAngstrom) return false;
      }
    }
    return true;
  }

  Vec3<int> cells_;
  Vec cell_;
  std::vector<std::vector<Vec>> members_;
  int count_ = 0;
};

}  // namespace

void add_water(System& system, const std::array<Vec, 3>& sites) {
  const auto first = static_cast<std::uint32_t>(system.atoms());
  system.positions_angstrom.insert(system.positions_angstrom.end(), sites.begin(), sites.end());
  system.charges_e.insert(system.charges_e.end(),
                          {-2 * kHydrogenChargeE, kHydrogenChargeE, kHydrogenChargeE});
  system.exclusions.insert(system.exclusions.end(),
                           {{first, first + 1}, {first, first + 2}, {first + 1, first + 2}});
}

System make_water(int molecules, const Vec& edges_angstrom, std::uint64_t seed) {
  System system{Box::rectangular(edges_angstrom), {}, {}, {}};
  if (system.box.longest_cutoff() < kClosestOxygensAngstrom) {
    throw InputError("the box is too thin for water");
  }
  std::mt19937_64 engine(seed);
  Packing packing(edges_angstrom);
  constexpr int kMostSweeps = 1000;  // Liquid density takes about 25.
  for (int sweeps = 0; packing.sweep(engine) < molecules; ++sweeps) {
    if (sweeps == kMostSweeps) throw InputError("that much water does not fit in the box");
  }

  for (const Vec& oxygen : packing.choose(molecules, engine)) {
    const Vec axis = random_direction(engine);
    const Vec any = random_direction(engine);
    const Vec across = any - dot(any, axis) * axis;
    const Vec middle = oxygen + kBondAngstrom * std::cos(kHalfAngleRad) * axis;
    const Vec arm = kBondAngstrom * std::sin(kHalfAngleRad) / norm(across) * across;
    add_water(system, {oxygen, middle + arm, middle - arm});
  }
  return system;
}

}  // namespace flopwise::pme
