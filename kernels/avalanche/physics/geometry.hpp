// Fields and walls as the trackers see them. A geometry has:
//   enter(e)            for a new electron
//   follow(e, held)     after a flight. It returns the fate of an electron there.
//   acceleration_of(e)  which holds for the whole of the next flight
//   hold(cell)          what `follow` would otherwise have to read again and again
#pragma once

#include <vector>

#include "avalanche/physics/electron.hpp"
#include "avalanche/units.hpp"

namespace flopwise::avalanche {

template <class Value>
struct Acceleration {
  Value x, y, z, magnitude;
};

template <class M>
FLOPWISE_HD Acceleration<typename M::Value> carried_acceleration(const Electron<M>& e) {
  return {e.ax, e.ay, e.az, M::sqrt(e.ax * e.ax + e.ay * e.ay + e.az * e.az)};
}

template <class Real, class Value>
FLOPWISE_HD Value nearest_whole(Value x) {
  constexpr Real kRounder = Real(1.5) / std::numeric_limits<Real>::epsilon();
  return (x + kRounder) - kRounder;
}

struct HoldsNothing {
  struct Nothing {};
  template <class M>
  static FLOPWISE_HD Nothing hold(typename M::Word /*cell*/) {
    return {};
  }
};

// Where tracking starts and ends.
template <class Real>
struct Slab {
  Real bottom_um, top_um;
  Real start_um[3];
  Real start_width_um;

  static Slab of(const Region& region) {
    const auto [x, y, z] = region.start_um;
    return {Real(region.bottom_um),
            Real(region.top_um),
            {Real(x), Real(y), Real(z)},
            Real(region.width_um)};
  }

  template <class M>
  FLOPWISE_HD typename M::Word fate(const Electron<M>& e, typename M::Word inside) const {
    const auto not_below = e.z >= top_um ? outcome_of<M>(Fate::above) : inside;
    return e.z <= bottom_um ? outcome_of<M>(Fate::below) : not_below;
  }
};

template <class Real>
struct GapView : HoldsNothing {
  static constexpr bool kAlongZ = true;

  Slab<Real> slab;
  Real strength;

  template <class M>
  FLOPWISE_HD Acceleration<typename M::Value> acceleration_of(const Electron<M>&) const {
    const typename M::Value zero{};
    return {zero, zero, -strength - zero, strength - zero};
  }

  FLOPWISE_HD void enter(Single<Real>&) const {}

  template <class M>
  FLOPWISE_HD typename M::Word follow(Electron<M>& e, Nothing&) const {
    return slab.fate(e, outcome_of<M>(Fate::none));
  }
};

// The map covers a quarter of the hexagon around one hole. Each cell holds the seven coefficients
// of its trilinear potential's gradient: one 32-byte sector in FP32, where interpolating the field
// between nodes would take eight loads.
template <class Real>
struct GemView : HoldsNothing {
  static constexpr bool kAlongZ = false;

  Slab<Real> slab;
  const Row<Real, 8>* cells;  // The coefficients of x, y, z, xy, xz, yz and xyz.
  Real cells_per_um[3];
  std::uint32_t count[3];
  Real floor_um;  // Of the lowest cells.
  Real half_pitch_um, row_um, holes_per_um, row_pairs_per_um;
  Real kapton_top_um, copper_top_um, waist_radius_um, cone_slope, copper_radius_um;

  template <class Value>
  struct Offset {
    Value x, y;
  };

  // From the axis of the nearest hole.
  template <class M>
  FLOPWISE_HD Offset<typename M::Value> from_hole(const Electron<M>& e) const {
    using Value = typename M::Value;
    const Value x = e.x - 2 * half_pitch_um * nearest_whole<Real>(e.x * holes_per_um);
    const Value y = e.y - 2 * row_um * nearest_whole<Real>(e.y * row_pairs_per_um);
    const auto next_row =
        M::abs(x) * half_pitch_um + M::abs(y) * row_um > 2 * half_pitch_um * half_pitch_um;
    // A factor, where a choice would make a GPU branch.
    const Value rows = next_row ? 1 - Value{} : Value{};
    return {x - M::flip(rows, x) * half_pitch_um, y - M::flip(rows, y) * row_um};
  }

  template <class M>
  FLOPWISE_HD Acceleration<typename M::Value> acceleration_of(const Electron<M>& e) const {
    return carried_acceleration(e);
  }

  FLOPWISE_HD void enter(Single<Real>& e) const { look_up_field(e, from_hole(e)); }

  template <class M>
  FLOPWISE_HD void look_up_field(Electron<M>& e, const Offset<typename M::Value>& offset) const {
    using Value = typename M::Value;
    Value f[3] = {M::abs(offset.x), M::abs(offset.y), M::at_least(e.z - floor_um, Real(0))};
    typename M::Word index{};
    for (int axis = 2; axis >= 0; --axis) {
      f[axis] *= cells_per_um[axis];
      const auto cell = M::truncate(M::at_most(f[axis], Real(count[axis] - 1)));
      f[axis] -= M::to_value(cell);
      index = index * count[axis] + cell;
    }
    const auto row = M::fetch(cells, index);
    const Value* c = row.at;
    const Value xy = c[3] + c[6] * f[2];
    const Value x = (c[0] + c[4] * f[2] + xy * f[1]) * cells_per_um[0];
    const Value y = (c[1] + c[5] * f[2] + xy * f[0]) * cells_per_um[1];
    const Value z = (c[2] + c[4] * f[0] + (c[5] + c[6] * f[0]) * f[1]) * cells_per_um[2];
    e.ax = M::flip(x, offset.x);
    e.ay = M::flip(y, offset.y);
    e.az = z;
  }

  template <class M>
  FLOPWISE_HD typename M::Word follow(Electron<M>& e, Nothing&) const {
    const auto offset = from_hole(e);
    look_up_field(e, offset);
    const auto height = M::abs(e.z);
    const auto radius_squared = offset.x * offset.x + offset.y * offset.y;
    const auto in_kapton = height < kapton_top_um;
    const auto cone = waist_radius_um + cone_slope * height;
    const auto copper = copper_radius_um - typename M::Value{};
    const auto wall = in_kapton ? cone : copper;
    const auto solid = in_kapton ? outcome_of<M>(Fate::kapton) : outcome_of<M>(Fate::copper);
    const auto hit = (height < copper_top_um) & (radius_squared > wall * wall);
    return slab.fate(e, hit ? solid : outcome_of<M>(Fate::none));
  }
};

// Each of these owns what its view points to. `place` is as for Tables::view.
template <class Real>
struct GapField {
  explicit GapField(const Gap& gap)
      : usual_acceleration(acceleration(gap.field_kv_per_cm)),
        greatest_acceleration(usual_acceleration),
        slab(Slab<Real>::of(region_of(gap))) {}

  template <class Place>
  GapView<Real> view(Place&) const {
    return {{}, slab, static_cast<Real>(usual_acceleration)};
  }

  double usual_acceleration;
  double greatest_acceleration;
  Slab<Real> slab;
};

template <class Real>
struct GemField {
  explicit GemField(const Gem& detector);

  template <class Place>
  GemView<Real> view(Place& place) const {
    GemView<Real> placed = layout;
    placed.cells = place(cells);
    return placed;
  }

  double usual_acceleration = acceleration(20);
  double greatest_acceleration = 0;
  GemView<Real> layout{};
  std::vector<Row<Real, 8>> cells;
};

}  // namespace flopwise::avalanche
