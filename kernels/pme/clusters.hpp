// The pair list. Atoms are sorted into columns along c, and each run of eight in a column is a
// cluster. A cluster lists single atoms, not other clusters, so that about 45% of the pairs that it
// computes are inside the cutoff. A lane takes one listed atom against all eight, with no shuffles.
#pragma once

#include <array>
#include <cstdint>

#include "pme/lennard_jones.hpp"

namespace flopwise::pme {

inline constexpr int kClusterSize = 8;
/// The room for each list is a multiple of this: a warp, or any CPU's lanes.
inline constexpr int kListGranule = 32;

/// The 27 images of the box are numbered as three digits of base 3.
inline constexpr int kImages = 27;
inline constexpr int kOwnImage = 13;

/// A listed atom: its slot in the sorted order, and its image.
using Entry = std::uint32_t;
FLOPWISE_HD constexpr Entry make_entry(int slot, int image) {
  return static_cast<Entry>(slot) << 5 | image;
}
FLOPWISE_HD int slot_of(Entry entry) { return static_cast<int>(entry >> 5); }
FLOPWISE_HD int image_of(Entry entry) { return static_cast<int>(entry & 31); }

struct alignas(16) Cluster {
  int first;  ///< Slot.
  int count;  ///< 0 for the unused clusters between columns.
  int row;    ///< Of its column along a, counted from the rank's first.
  int column;

  /// Short clusters repeat their last atom, and mask it.
  FLOPWISE_HD int slot(int member) const { return first + std::min(member, count - 1); }

  /// A bit for each member that pairs with `entry`, exclusions aside. Pairs inside count once.
  FLOPWISE_HD unsigned members_facing(Entry entry) const {
    const int members =
        image_of(entry) == kOwnImage ? std::min<unsigned>(slot_of(entry) - first, count) : count;
    return (1U << members) - 1;
  }
};

/// An excluded partner, and the box vectors that bring it nearest.
struct Partner {
  int atom;
  Vec3<std::int16_t> image = {};
};

/// The bins that atoms are sorted into: columns of the whole box, cut finely along c.
template <class Real>
struct Columns {
  Lattice<Real> lattice;
  Vec3<int> bins;
  int first_row;  ///< The rank's own rows come first in the sorted order.
  int rows_per_slab;
  Real range;        ///< The cutoff and the skin.
  Vec3<Real> reach;  ///< The range, in bins.
  /// In a rectangular box, the lengths of a bin along a and b in units of the range. Else 0.
  Vec3<Real> bin_over_range;

  /// The atom is kept in `rows` rows from `lowest_row`.
  FLOPWISE_HD int bin_of(const Vec3<Real>& position, int lowest_row, int rows) const {
    const Vec3<Real> u = lattice.coordinates(position);
    const int x = clamped(floor_to_int(u.x), lowest_row, lowest_row + rows - 1);
    return first_bin(x < first_row ? x - first_row + bins.x : x - first_row,
                     clamped(floor_to_int(u.y), 0, bins.y - 1)) +
           clamped(floor_to_int(u.z), 0, bins.z - 1);
  }
  FLOPWISE_HD int first_bin(int row, int column) const { return (row * bins.y + column) * bins.z; }
};

/// Everything that building and using the list needs.
template <class Real>
struct PairList {
  Columns<Real> columns;
  std::array<Quad<Real>, kImages> shifts;

  const Quad<Real>* atoms;  ///< By slot.
  const Well<Real>* wells;  ///< By slot. Null without Lennard-Jones.
  const int* bin_start;
  const int* atom_in_slot;
  const int* slot_of_atom;
  const int* partner_start;  ///< By atom, for the rank's own atoms.
  const Partner* partners;

  const Cluster* clusters;
  int cluster_count;
  int capacity;     ///< Of each list. One that does not fit is cut off, and its size says so.
  int* overflowed;  ///< Then set to 1, which outlasts the list.
  int* sizes;       ///< Padded to whole lanes with entries whose mask is 0.
  Entry* entries;
  std::uint8_t* masks;  ///< A bit for each member that interacts with the entry.

  FLOPWISE_HD std::size_t start(int cluster) const {
    return static_cast<std::size_t>(cluster) * capacity;
  }
};

/// Consecutive slots in one image.
struct Run {
  int begin;
  int end;
  int image;
};

/// The runs that hold every atom within range of a cluster, on one side of it: later in its own
/// column, in later columns of its row, or in later rows. So each pair is found once, and a rank
/// needs its neighbours' atoms on one side only.
template <class Real>
class Neighbourhood {
 public:
  FLOPWISE_HD Neighbourhood(const PairList<Real>& list, const Cluster& cluster)
      : cluster_(cluster) {
    const Columns<Real>& columns = list.columns;
    low_ = high_ = columns.lattice.coordinates(list.atoms[cluster.first].xyz());
    for (int member = 1; member < kClusterSize; ++member) {
      const Vec3<Real> u = columns.lattice.coordinates(list.atoms[cluster.slot(member)].xyz());
      low_ = {std::min(low_.x, u.x), std::min(low_.y, u.y), std::min(low_.z, u.z)};
      high_ = {std::max(high_.x, u.x), std::max(high_.y, u.y), std::max(high_.z, u.z)};
    }
    const Vec3<int>& bins = columns.bins;
    const Vec3<Real> from = low_ - columns.reach;
    const Vec3<Real> to = high_ + columns.reach;
    first_ = {columns.first_row + cluster.row, std::max(floor_to_int(from.y), -bins.y),
              from.z < 0 ? -1 : 0};
    count_ = {clamped(floor_to_int(to.x), first_.x, 2 * bins.x - 1) - first_.x + 1,
              clamped(floor_to_int(to.y), first_.y, 2 * bins.y - 1) - first_.y + 1,
              (floor_to_int(to.z) >= bins.z ? 2 : 1) - first_.z};
  }

  FLOPWISE_HD int runs() const { return count_.x * count_.y * count_.z; }

  /// May be empty.
  FLOPWISE_HD Run run(const PairList<Real>& list, int index) const {
    const Columns<Real>& columns = list.columns;
    const Vec3<int>& bins = columns.bins;
    const int x = first_.x + index / (count_.z * count_.y);
    const int y = first_.y + index / count_.z % count_.y;
    const Vec3<int> image{x >= bins.x ? 1 : 0, (y >= bins.y ? 1 : 0) - (y < 0 ? 1 : 0),
                          first_.z + index % count_.z};
    const bool own_column = x == first_.x && y == cluster_.column;
    if ((x == first_.x && y < cluster_.column) || (own_column && image.z < 0)) return {};

    // The farther aside a column is, the less of its length can be in range.
    const Real gap_x = gap(x, low_.x, high_.x) * columns.bin_over_range.x;
    const Real gap_y = gap(y, low_.y, high_.y) * columns.bin_over_range.y;
    const Real left = 1 - gap_x * gap_x - gap_y * gap_y;
    if (left <= 0) return {};
    const Real reach_z = columns.reach.z * std::sqrt(left);
    const int low_z = clamped(floor_to_int(low_.z - reach_z) - image.z * bins.z, 0, bins.z);
    const int high_z = clamped(floor_to_int(high_.z + reach_z) - image.z * bins.z + 1, 0, bins.z);

    const int row = x - columns.first_row;
    const int* start = list.bin_start +
                       columns.first_bin(row >= bins.x ? row - bins.x : row, y - image.y * bins.y);
    return {own_column && image.z == 0 ? cluster_.first + 1 : start[low_z], start[high_z],
            kOwnImage + 9 * image.x + 3 * image.y + image.z};
  }

 private:
  static FLOPWISE_HD Real gap(int bin, Real low, Real high) {
    const auto edge = static_cast<Real>(bin);
    return std::max(std::max(edge - high, low - edge - 1), Real{0});
  }

  Cluster cluster_;
  Vec3<Real> low_;
  Vec3<Real> high_;
  Vec3<int> first_;  ///< Row, column and image along c.
  Vec3<int> count_;
};

/// Tests atoms against a cluster's members, at three multiplications each: with positions taken
/// from the first member, |p − m|² is |p|² − 2 p·m + |m|², and loses no digits that matter.
template <class Real>
class RangeTest {
 public:
  FLOPWISE_HD RangeTest(const PairList<Real>& list, const Cluster& cluster)
      : origin_(list.atoms[cluster.first].xyz()),
        range_squared_(list.columns.range * list.columns.range) {
    FLOPWISE_UNROLL
    for (int member = 1; member < kClusterSize; ++member) {
      const Vec3<Real> m = list.atoms[cluster.slot(member)].xyz() - origin_;
      terms_[member - 1] = quad(Real{-2} * m, dot(m, m));
    }
  }

  /// What to add to the positions of an image's atoms.
  FLOPWISE_HD Vec3<Real> offset(const Quad<Real>& shift) const { return shift.xyz() - origin_; }

  template <class Value>
  FLOPWISE_HD auto accepts(const Vec3<Value>& p) const {
    Value least{};
    FLOPWISE_UNROLL
    for (int k = 0; k < kClusterSize - 1; ++k) {
      const Value excess = terms_[k].w + terms_[k].x * p.x + terms_[k].y * p.y + terms_[k].z * p.z;
      least = excess < least ? excess : least;
    }
    return dot(p, p) + least < range_squared_;
  }

 private:
  Vec3<Real> origin_;
  Real range_squared_;
  std::array<Quad<Real>, kClusterSize - 1> terms_;
};

/// Direct-space forces by slot, in the layout that suits the backend.
template <class Sum>
struct SlotForces {
  Sum* sums;
  int slot_stride;
  int axis_stride;

  FLOPWISE_HD Sum& at(int slot, int axis) const {
    return sums[slot * slot_stride + axis * axis_stride];
  }
};

}  // namespace flopwise::pme
