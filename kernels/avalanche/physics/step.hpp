// One trial of the null-collision method: draw, fly, collide. There is no branch but in a mesh, so
// the same code serves CPU lanes and a warp.
//
// The null rate is not one constant. From the speed u₀ at the start of a flight, the true rate
// stays under floor + slope·|u − u₀| (see tables.hpp), and |u − u₀| ≤ |a|·t. So floor + slope·|a|·t
// bounds it along the whole flight, and a time drawn from that rising rate costs one square root.
#pragma once

#include "avalanche/physics/geometry.hpp"
#include "avalanche/physics/tables.hpp"

namespace flopwise::avalanche {

// All that a step reads.
template <class Real, class Geometry>
struct Scene {
  TableView<Real> tables;
  Geometry geometry;
  PhiloxKey key;
  Real until_ticks;
};

// Keeps apart the random numbers of an electron's different needs.
enum class Purpose : std::uint32_t { trial, birth, ionisation, resampling };

template <class M>
FLOPWISE_HD auto random_words(const Electron<M>& e, Purpose purpose, const PhiloxKey& key) {
  return philox(e.step, typename M::Word{} + static_cast<std::uint32_t>(purpose), e.id_low,
                e.id_high, key);
}

template <class Value>
struct Direction {
  Value x, y, z;
};

// Isotropic, over the midpoints of a 65536 × 65536 grid in azimuth and cos θ.
template <class M>
FLOPWISE_HD Direction<typename M::Value> direction_from(typename M::Word word) {
  using Real = typename M::Real;
  constexpr Real kStep = 0x1p-15;
  const auto cos = M::to_value(word >> 16) * kStep + (kStep / 2 - 1);
  const auto around = M::circle(M::to_value(word & 0xffffU) * kStep + (kStep / 2 - 1));
  const auto sin = M::sqrt((1 - cos) * (1 + cos));
  return {sin * around.cos, sin * around.sin, cos};
}

template <class M>
struct Draw {
  typename M::Value depth;   // The integral of the bounding rate up to the trial.
  typename M::Value chance;  // Against the true rate's share of the bound.
  typename M::Word pick;     // Of the process.
  Direction<typename M::Value> direction;
};

template <class M>
FLOPWISE_HD Draw<M> draw_from(const std::array<typename M::Word, 4>& words) {
  return {M::minus_log(uniform<M>(words[0])), uniform<M>(words[1]), words[2],
          direction_from<M>(words[3])};
}

// Kahan's sum: `offset` carries what `sum` could not take.
template <class Value>
FLOPWISE_HD void advance(Value& sum, Value& offset, Value by) {
  const Value wanted = offset + by;
  const Value next = sum + wanted;
  offset = wanted - (next - sum);
  sum = next;
}

// Flies to the next trial and sets the outcome. Returns the rate that the true one has to pass for
// a real collision: infinity if there is to be none.
template <class M, class Real, class Geometry, class Held>
FLOPWISE_HD typename M::Value fly(Electron<M>& e, Held& held, const Draw<M>& draw,
                                  const Scene<Real, Geometry>& scene) {
  using Value = typename M::Value;
  const auto a = scene.geometry.acceleration_of(e);
  const auto bound = M::fetch(scene.tables.bounds, bin_of<M>(e.energy_ev));
  const Value floor = bound.at[0];
  const Value twice_depth = 2 * M::at_most(draw.depth, Real(kLongestDepth));
  const Value final_bound = M::sqrt(floor * floor + bound.at[1] * a.magnitude * twice_depth);
  const Value free_ticks = M::divide(twice_depth, floor + final_bound);
  const Value left_ticks = (scene.until_ticks - e.t) - e.t_offset;
  const auto paused = free_ticks >= left_ticks;
  const Value ticks = paused ? left_ticks : free_ticks;

  const Value half = Real(0.5) * ticks;
  const Value dz = (e.uz + a.z * half) * ticks;
  Value work = a.z * dz;
  if constexpr (Geometry::kAlongZ) {
    e.x += e.ux * ticks;
    e.y += e.uy * ticks;
  } else {
    const Value dx = (e.ux + a.x * half) * ticks;
    const Value dy = (e.uy + a.y * half) * ticks;
    work += a.x * dx + a.y * dy;
    e.x += dx;
    e.y += dy;
    e.ux += a.x * ticks;
    e.uy += a.y * ticks;
  }
  e.uz += a.z * ticks;
  e.energy_ev += 2 * work;
  advance(e.z, e.z_offset, dz);
  advance(e.t, e.t_offset, ticks);
  e.step += 1;

  const auto none = outcome_of<M>(Fate::none);
  const auto wall = scene.geometry.follow(e, held);
  const auto in_gas = e.energy_ev < scene.tables.highest_energy_ev
                          ? (paused ? outcome_of<M>(Fate::paused) : none)
                          : outcome_of<M>(Fate::too_fast);
  e.outcome = wall != none ? wall : in_gas;
  const auto tried = (e.outcome == none) & (draw.depth < Real(kLongestDepth));
  return tried ? draw.chance * final_bound : std::numeric_limits<Real>::infinity() - Value{};
}

template <class M, class Real>
FLOPWISE_HD typename M::Word pick_process(const TableView<Real>& tables, typename M::Word bin,
                                          typename M::Word pick) {
  const std::uint32_t low_bits = (1U << tables.column_bits) - 1;
  const auto column = pick & low_bits;
  const auto entry = M::fetch(tables.aliases, (bin << tables.column_bits) + column);
  return (pick | low_bits) < (entry & ~low_bits) ? column : entry & low_bits;
}

// Scatters isotropically in the centre-of-mass frame of a molecule at rest.
template <class M, class Real>
FLOPWISE_HD void collide(Electron<M>& e, const Draw<M>& draw, typename M::Value hurdle,
                         const TableView<Real>& tables) {
  using Value = typename M::Value;
  const auto bin = bin_of<M>(e.energy_ev);
  const auto real = M::fetch(tables.rates, bin).at[0] > hurdle;
  const auto process = pick_process<M>(tables, bin, draw.pick);
  const auto recoil = M::fetch(tables.recoils, process);
  const Value share = recoil.at[1];

  // A bin that straddles a threshold lets an electron lose a little more than it has.
  const Value kept = M::at_least(e.energy_ev - recoil.at[0], Real(0));
  const Value speed = M::sqrt(kept);
  const Value gx = speed * draw.direction.x;
  const Value gy = speed * draw.direction.y;
  const Value gz = speed * draw.direction.z;
  // The new velocity is g + share·(u − g), and this is its square.
  const Value turned = gx * e.ux + gy * e.uy + gz * e.uz - kept;
  const Value energy_ev = kept + share * (2 * turned + share * (e.energy_ev - kept - 2 * turned));

  e.ux = real ? gx + share * (e.ux - gx) : e.ux;
  e.uy = real ? gy + share * (e.uy - gy) : e.uy;
  e.uz = real ? gz + share * (e.uz - gz) : e.uz;
  e.energy_ev = real ? energy_ev : e.energy_ev;
  e.collisions = real ? e.collisions + 1 : e.collisions;
  e.outcome = (real & (process >= tables.first_to_stop)) ? process + kFates : e.outcome;
}

}  // namespace flopwise::avalanche
