#pragma once

#include "avalanche/physics/math.hpp"
#include "avalanche/setup.hpp"

namespace flopwise::avalanche {

// One electron, or one in each lane, in the units of units.hpp.
template <class M>
struct Electron {
  using Value = typename M::Value;
  using Word = typename M::Word;

  Value x, y, z, t;
  // What z and t are too coarse to hold. Alone, an FP32 clock at 10 µs would drop most flights.
  Value z_offset, t_offset;
  Value ux, uy, uz;
  // Kept apart from u², whose rounding would rival the 3e-5 that an elastic collision takes.
  Value energy_ev;
  // Here, unless the field is uniform. It is looked up while the collision is worked out.
  Value ax, ay, az;

  // Its random numbers depend on these three alone, and it draws its children's ids from them.
  Word id_low, id_high, step;
  Word cell;        // Of a mesh.
  Word event;       // Within the batch.
  Word collisions;  // Real ones, since it was last tallied.
  // Why it stopped: a Fate, or kFates plus a process that makes or takes an electron.
  Word outcome;
};

// Calls function(a.member, b.member) for each member.
template <class A, class B, class Function>
FLOPWISE_HD void for_each_member(A& a, B& b, Function function) {
  function(a.x, b.x);
  function(a.y, b.y);
  function(a.z, b.z);
  function(a.t, b.t);
  function(a.z_offset, b.z_offset);
  function(a.t_offset, b.t_offset);
  function(a.ux, b.ux);
  function(a.uy, b.uy);
  function(a.uz, b.uz);
  function(a.energy_ev, b.energy_ev);
  function(a.ax, b.ax);
  function(a.ay, b.ay);
  function(a.az, b.az);
  function(a.cell, b.cell);
  function(a.id_low, b.id_low);
  function(a.id_high, b.id_high);
  function(a.step, b.step);
  function(a.event, b.event);
  function(a.collisions, b.collisions);
  function(a.outcome, b.outcome);
}

template <class Real>
using Single = Electron<Scalar<Real>>;

template <class To, class From>
Single<To> converted(const Single<From>& from) {
  Single<To> to{};
  for_each_member(to, from, []<class T>(T& mine, auto theirs) { mine = static_cast<T>(theirs); });
  return to;
}

template <class M>
FLOPWISE_HD typename M::Word outcome_of(Fate fate) {
  return typename M::Word{} + static_cast<std::uint32_t>(fate);
}

}  // namespace flopwise::avalanche
