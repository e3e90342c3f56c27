// Fields and walls as the trackers see them. A geometry gives the acceleration at a point, which
// holds for the whole of the next flight, and the fate of an electron that a flight brings there.
#pragma once

#include <vector>

#include "avalanche/field/gem.hpp"
#include "avalanche/physics/electron.hpp"
#include "avalanche/units.hpp"

namespace flopwise::avalanche {

template <class Value>
struct Acceleration {
  Value x, y, z, magnitude;
};

// Where tracking starts and ends.
template <class Real>
struct Slab {
  Real bottom_um, start_um, top_um;
  Real start_width_um;  // Of the square that electrons start in.

  template <class M>
  FLOPWISE_HD typename M::Word fate(const Electron<M>& e, typename M::Word inside) const {
    return e.z <= bottom_um ? outcome_of<M>(Fate::below)
           : e.z >= top_um  ? outcome_of<M>(Fate::above)
                            : inside;
  }
};

template <class Real>
struct GapView {
  static constexpr bool kAlongZ = true;

  Slab<Real> slab;
  Real strength;

  template <class M>
  FLOPWISE_HD Acceleration<typename M::Value> acceleration_at(const Electron<M>&) const {
    const typename M::Value zero{};
    return {zero, zero, -strength - zero, strength - zero};
  }

  template <class M>
  FLOPWISE_HD typename M::Word fate(const Electron<M>& e) const {
    return slab.fate(e, outcome_of<M>(Fate::none));
  }
};

// The map covers a quarter of the hexagon around one hole. Each cell holds the seven coefficients
// of its trilinear potential's gradient: one 32-byte sector in FP32, where interpolating the field
// between nodes would take eight loads.
template <class Real>
struct GemView {
  static constexpr bool kAlongZ = false;

  Slab<Real> slab;
  const Row<Real, 8>* cells;  // The coefficients of x, y, z, xy, xz, yz and xyz.
  Real cells_per_um[3];
  std::uint32_t count[3];

  template <class Value>
  struct Offset {
    Value x, y;
  };

  // From the axis of the nearest hole.
  template <class M>
  static FLOPWISE_HD Offset<typename M::Value> from_hole(const Electron<M>& e) {
    using Value = typename M::Value;
    constexpr auto kHalfPitch = Real(gem::kPitchUm / 2);
    constexpr auto kRow = Real(gem::kRowUm);
    constexpr Real kRounder = Real(1.5) / std::numeric_limits<Real>::epsilon();
    const Value x = e.x - 2 * kHalfPitch * ((e.x * (1 / (2 * kHalfPitch)) + kRounder) - kRounder);
    const Value y = e.y - 2 * kRow * ((e.y * (1 / (2 * kRow)) + kRounder) - kRounder);
    const auto next_row = M::abs(x) * kHalfPitch + M::abs(y) * kRow > 2 * kHalfPitch * kHalfPitch;
    return {next_row ? x - M::flip(kHalfPitch - Value{}, x) : x,
            next_row ? y - M::flip(kRow - Value{}, y) : y};
  }

  template <class M>
  FLOPWISE_HD Acceleration<typename M::Value> acceleration_at(const Electron<M>& e) const {
    using Value = typename M::Value;
    const auto offset = from_hole(e);
    Value f[3] = {M::abs(offset.x), M::abs(offset.y), M::at_least(e.z - slab.bottom_um, Real(0))};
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
    return {M::flip(x, offset.x), M::flip(y, offset.y), z, M::sqrt(x * x + y * y + z * z)};
  }

  template <class M>
  FLOPWISE_HD typename M::Word fate(const Electron<M>& e) const {
    const auto offset = from_hole(e);
    const auto height = M::abs(e.z);
    const auto radius_squared = offset.x * offset.x + offset.y * offset.y;
    const auto in_kapton = height < Real(gem::kKaptonTopUm);
    const auto wall = in_kapton ? Real(gem::kWaistRadiusUm) + Real(gem::kConeSlope) * height
                                : Real(gem::kCopperRadiusUm) - typename M::Value{};
    const auto solid = in_kapton ? outcome_of<M>(Fate::kapton) : outcome_of<M>(Fate::copper);
    const auto hit = (height < Real(gem::kCopperTopUm)) & (radius_squared > wall * wall);
    return slab.fate(e, hit ? solid : outcome_of<M>(Fate::none));
  }
};

// Each of these owns what its view points to. `place` is as for Tables::view.
template <class Real>
struct GapField {
  explicit GapField(const Gap& gap)
      : usual_acceleration(acceleration(gap.field_kv_per_cm)),
        greatest_acceleration(usual_acceleration),
        gap_um(static_cast<Real>(gap.gap_um)) {}

  template <class Place>
  GapView<Real> view(Place&) const {
    return {{-gap_um, 0, gap_um, 0}, static_cast<Real>(usual_acceleration)};
  }

  double usual_acceleration;
  double greatest_acceleration;
  Real gap_um;
};

template <class Real>
struct GemField {
  explicit GemField(const gem::Potential& potential);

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

// Made on first use, and kept.
template <class Real>
const GemField<Real>& gem_field() {
  static const GemField<Real> field(gem::potential());
  return field;
}

}  // namespace flopwise::avalanche
