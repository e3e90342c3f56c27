// A field map as the trackers see it: straight tetrahedra, here called cells. A quadratic potential
// has a linear field, so a cell is two affine maps: to its own coordinates, and to the
// acceleration.
//
// An electron knows its cell. A flight is far shorter than a cell, so it mostly stays there, and
// else walks through the face that it is farthest beyond. Only where that fails, at the mesh's edge
// or across a periodic side, does it search a tree of boxes.
#pragma once

#include "avalanche/physics/geometry.hpp"

namespace flopwise::avalanche {

// Depth first, so that a box's first child follows it.
struct alignas(32) TreeBox {
  float low[3];
  float high[3];
  std::uint32_t after;  // The next box that is not inside this one.
  std::uint32_t cell;   // Of a leaf. Else the number of cells.
};

// Brings a coordinate into the map.
template <class Real>
struct Fold {
  Real centre_um, period_um, periods_per_um;
  Real least_sign;  // −1 where every other cell is a mirror image, and else 1.
  Real low_um, high_um;

  // Returns the coordinate, and sets a value that is negative in a mirror image.
  template <class M>
  FLOPWISE_HD typename M::Value inside(typename M::Value um, typename M::Value& sign) const {
    const auto from_centre = um - centre_um;
    const auto offset = from_centre - period_um * nearest_whole<Real>(from_centre * periods_per_um);
    sign = M::at_least(offset, least_sign);
    return M::at_most(M::at_least(centre_um + M::flip(offset, sign), low_um), high_um);
  }
};

template <class Real>
struct MeshView {
  static constexpr bool kAlongZ = false;
  // A cell's rows: three of {a coordinate's gradient, the first corner along an axis}, and three of
  // {an acceleration's gradient, its value there}.
  static constexpr std::uint32_t kRows = 6;
  // In a cell's coordinates: how far outside it an electron may stay, and may be found.
  static constexpr Real kSlack = sizeof(Real) == 4 ? 1e-5 : 1e-9;
  static constexpr Real kCrack = 1e-3;

  Slab<Real> slab;
  Fold<Real> folds[2];
  const Row<Real, 4>* rows;
  const std::uint32_t* neighbours;  // By cell, and by the corner that a face lies opposite to.
  const TreeBox* tree;
  // The cells are in the order of their materials. One more, with no field, is for all outside.
  std::uint32_t first_dielectric, first_conductor, cells;

  // The electron's cell, which a GPU thread keeps in registers.
  template <class M>
  struct Held {
    decltype(M::fetch(rows, typename M::Word{})) at[kRows];
  };

  template <class M>
  FLOPWISE_HD Held<M> hold(typename M::Word cell) const {
    Held<M> held;
    FLOPWISE_UNROLL
    for (std::uint32_t k = 0; k < kRows; ++k) held.at[k] = M::fetch(rows, cell * kRows + k);
    return held;
  }

  template <class M>
  FLOPWISE_HD Acceleration<typename M::Value> acceleration_of(const Electron<M>& e) const {
    return carried_acceleration(e);
  }

  FLOPWISE_HD void enter(Single<Real>& e) const {
    using M = Scalar<Real>;
    Real sign = 0;
    e.cell =
        search(folds[0].template inside<M>(e.x, sign), folds[1].template inside<M>(e.y, sign), e.z);
    Held<M> held = hold<M>(e.cell);
    follow(e, held);
  }

  template <class M>
  FLOPWISE_HD typename M::Word follow(Electron<M>& e, Held<M>& held) const {
    typename M::Value signs[2];
    const auto x = folds[0].template inside<M>(e.x, signs[0]);
    const auto y = folds[1].template inside<M>(e.y, signs[1]);
    const auto none = outcome_of<M>(Fate::none);
    const auto past_planes = slab.fate(e, none);
    const auto [depth, face] = depth_in<M>(held.at, x, y, e.z);
    const auto has_left = (depth < -kSlack) & (past_planes == none) & (e.cell < first_dielectric);
    if (M::revise(
            has_left, e.cell, [this](auto... lane) { return walk(lane...); }, face, x, y, e.z)) {
      held = hold<M>(e.cell);
    }
    const auto along = [&](int axis) {
      const auto* row = held.at[3 + axis].at;
      return row[3] + row[0] * (x - held.at[0].at[3]) + row[1] * (y - held.at[1].at[3]) +
             row[2] * (e.z - held.at[2].at[3]);
    };
    e.ax = M::flip(along(0), signs[0]);
    e.ay = M::flip(along(1), signs[1]);
    e.az = along(2);
    const auto solid = e.cell < first_conductor ? outcome_of<M>(Fate::kapton)
                       : e.cell < cells         ? outcome_of<M>(Fate::copper)
                                                : outcome_of<M>(Fate::off_map);
    return e.cell < first_dielectric ? past_planes : solid;
  }

  template <class M>
  struct Depth {
    typename M::Value least;  // Of the four coordinates. It is negative outside.
    typename M::Word face;
  };

  template <class M, class Rows, class Value>
  static FLOPWISE_HD Depth<M> depth_in(const Rows* shape, Value x, Value y, Value z) {
    const auto coordinate = [&](int k) {
      return shape[k].at[0] * (x - shape[0].at[3]) + shape[k].at[1] * (y - shape[1].at[3]) +
             shape[k].at[2] * (z - shape[2].at[3]);
    };
    const Value t[] = {coordinate(0), coordinate(1), coordinate(2)};
    Depth<M> depth{1 - t[0] - t[1] - t[2], typename M::Word{}};
    FLOPWISE_UNROLL
    for (std::uint32_t k = 0; k < 3; ++k) {
      depth.face = t[k] < depth.least ? typename M::Word{} + (k + 1) : depth.face;
      depth.least = t[k] < depth.least ? t[k] : depth.least;
    }
    return depth;
  }

  FLOPWISE_HD Depth<Scalar<Real>> depth_in(std::uint32_t cell, Real x, Real y, Real z) const {
    const Row<Real, 4> shape[] = {rows[cell * kRows], rows[cell * kRows + 1],
                                  rows[cell * kRows + 2]};
    return depth_in<Scalar<Real>>(shape, x, y, z);
  }

  FLOPWISE_HD std::uint32_t walk(std::uint32_t cell, std::uint32_t face, Real x, Real y,
                                 Real z) const {
    constexpr int kMostSteps = 16;
    FLOPWISE_NO_UNROLL
    for (int step = 0; step < kMostSteps; ++step) {
      cell = neighbours[4 * cell + face];
      if (cell == cells) break;
      const auto depth = depth_in(cell, x, y, z);
      if (depth.least >= -kSlack) return cell;
      face = depth.face;
    }
    return search(x, y, z);
  }

  // The cell that the point is in, or very nearly.
  FLOPWISE_HD std::uint32_t search(Real x, Real y, Real z) const {
    std::uint32_t best = cells;
    Real deepest = -kCrack;
    const float p[] = {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)};
    FLOPWISE_NO_UNROLL
    for (std::uint32_t next = 0; next < 2 * cells - 1 && deepest < 0;) {
      const TreeBox box = tree[next];
      const auto spans = [&](int axis) {
        return p[axis] >= box.low[axis] && p[axis] <= box.high[axis];
      };
      const bool inside = spans(0) && spans(1) && spans(2);
      next = inside ? next + 1 : box.after;
      if (!inside || box.cell == cells) continue;
      if (const Real depth = depth_in(box.cell, x, y, z).least; depth > deepest) {
        deepest = depth;
        best = box.cell;
      }
    }
    return best;
  }
};

template <class Real>
struct MeshField {
  explicit MeshField(const MappedDetector& detector);

  template <class Place>
  MeshView<Real> view(Place& place) const {
    MeshView<Real> placed = layout;
    placed.rows = place(rows);
    placed.neighbours = place(neighbours);
    placed.tree = place(tree);
    return placed;
  }

  double usual_acceleration = acceleration(20);
  double greatest_acceleration = 0;
  MeshView<Real> layout{};
  std::vector<Row<Real, 4>> rows;
  std::vector<std::uint32_t> neighbours;
  std::vector<TreeBox> tree;
};

}  // namespace flopwise::avalanche
