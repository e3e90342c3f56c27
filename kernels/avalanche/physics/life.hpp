// The rare moments of an electron's life: birth, ionisation and the end. These are scalar on every
// backend, since they come once in hundreds of trials.
#pragma once

#include "avalanche/physics/step.hpp"

namespace flopwise::avalanche {

// Returns the old value. On a CPU an event belongs to one thread.
template <class T>
FLOPWISE_HD T add_to(T& sum, std::type_identity_t<T> amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&sum, amount);
#else
  return std::exchange(sum, sum + amount);
#endif
}

template <class Real>
FLOPWISE_HD void launch(Single<Real>& e, Real energy_ev, std::uint32_t word) {
  const auto direction = direction_from<Scalar<Real>>(word);
  const Real speed = Scalar<Real>::sqrt(energy_ev);
  e.ux = speed * direction.x;
  e.uy = speed * direction.y;
  e.uz = speed * direction.z;
  e.energy_ev = energy_ev;
}

template <class Real>
FLOPWISE_HD void tally_birth(const Single<Real>& e, Tally& tally) {
  add_to(tally.descent_um, double{e.z} + e.z_offset);
  add_to(tally.lifetime_ticks, -(double{e.t} + e.t_offset));
}

// For an electron that the batch starts with.
template <class Real>
FLOPWISE_HD void tally_start(Single<Real>& e, Tally& tally) {
  e.collisions = 0;
  e.outcome = 0;
  add_to(tally.started, 1);
  add_to(tally.trials, 0ULL - e.step);
  tally_birth(e, tally);
}

// The first electron of the event with this number, which is `event` within its batch.
template <class Real, class Geometry>
FLOPWISE_HD Single<Real> primary(std::uint64_t number, std::uint32_t event,
                                 const Scene<Real, Geometry>& scene) {
  Single<Real> e{};
  e.id_low = static_cast<std::uint32_t>(number);
  e.id_high = static_cast<std::uint32_t>(number >> 32);
  e.event = event;
  const auto words = random_words(e, Purpose::birth, scene.key);
  const Slab<Real>& slab = scene.geometry.slab;
  e.x = slab.start_um[0] + (uniform<Scalar<Real>>(words[0]) - Real(0.5)) * slab.start_width_um;
  e.y = slab.start_um[1] + (uniform<Scalar<Real>>(words[1]) - Real(0.5)) * slab.start_width_um;
  e.z = slab.start_um[2];
  scene.geometry.enter(e);
  launch(e, Real(kStartEnergyEv), words[2]);
  return e;
}

// Names a new electron by two of its parent's random words. The top bit stays clear, so that an id
// never looks like an empty slot of the GPU's queue.
template <class Real>
FLOPWISE_HD void name_child(Single<Real>& child, const std::array<std::uint32_t, 4>& words) {
  child.id_low = words[0];
  child.id_high = words[1] >> 1;
  child.step = 0;
  child.collisions = 0;
}

template <class Real>
FLOPWISE_HD bool is_ionising(const Single<Real>& e, const TableView<Real>& tables) {
  return e.outcome >= kFates &&
         tables.secondaries[e.outcome - kFates].kind != ProcessKind::attachment;
}

// Opal and Beaty's share of the energy left after an ionisation, from `unit` in (0, 1).
template <class Real>
FLOPWISE_HD Real secondary_energy_ev(Real left_ev, Real width_ev, Real unit) {
  return width_ev * std::tan(unit * std::atan(left_ev / (2 * width_ev)));
}

// Frees the electron that `parent` stopped for, and lets the parent go on.
template <class Real, class Geometry>
FLOPWISE_HD Single<Real> ionise(Single<Real>& parent, const Scene<Real, Geometry>& scene) {
  using M = Scalar<Real>;
  const Secondary secondary = scene.tables.secondaries[parent.outcome - kFates];
  const auto words = random_words(parent, Purpose::ionisation, scene.key);
  parent.outcome = 0;
  auto energy_ev = static_cast<Real>(secondary.energy_ev);
  if (secondary.kind == ProcessKind::ionisation) {
    const Real left_ev = M::at_least(parent.energy_ev, std::numeric_limits<Real>::min());
    energy_ev = secondary_energy_ev(left_ev, energy_ev, uniform<M>(words[2]));
    parent.energy_ev = left_ev - energy_ev;
    const Real slowing = M::sqrt(parent.energy_ev / left_ev);
    parent.ux *= slowing;
    parent.uy *= slowing;
    parent.uz *= slowing;
  }
  Single<Real> child = parent;
  name_child(child, words);
  launch(child, energy_ev, words[3]);
  return child;
}

// False once the event has passed the limit of its gain.
template <class Real>
FLOPWISE_HD bool tally_ionisation(const Single<Real>& child, Tally& tally, std::uint32_t max_gain) {
  tally_birth(child, tally);
  return add_to(tally.ionisations, 1) + 1 < max_gain;
}

// Takes an electron back along its last flight to the plane that it crossed.
template <class Real>
FLOPWISE_HD void back_to_plane(Single<Real>& e, Real plane_um, Real acceleration_z, Real outwards) {
  using M = Scalar<Real>;
  const Real beyond_um = (e.z - plane_um) + e.z_offset;
  const Real crossing =
      outwards * M::sqrt(M::at_least(e.uz * e.uz - 2 * acceleration_z * beyond_um, 0));
  // The first form holds with no field too, and the second where it has turned round.
  const Real ticks = e.uz * outwards > 0             ? 2 * beyond_um / (e.uz + crossing)
                     : acceleration_z * outwards < 0 ? (e.uz - crossing) / acceleration_z
                                                     : 0;
  e.x -= e.ux * ticks;
  e.y -= e.uy * ticks;
  e.z = plane_um;
  e.z_offset = 0;
  e.t_offset -= ticks;
  e.uz = crossing;
  e.energy_ev -= 2 * acceleration_z * beyond_um;
}

// For an electron that has stopped and is not ionising. Leaves its Fate as its outcome.
template <class Real, class Geometry>
FLOPWISE_HD Fate finish(Single<Real>& e, const Scene<Real, Geometry>& scene, Tally& tally) {
  const Fate fate = e.outcome >= kFates ? Fate::attached : static_cast<Fate>(e.outcome);
  e.outcome = static_cast<std::uint32_t>(fate);
  const Slab<Real>& slab = scene.geometry.slab;
  if (fate == Fate::below || fate == Fate::above) {
    const bool below = fate == Fate::below;
    const Real plane_um = below ? slab.bottom_um : slab.top_um;
    back_to_plane(e, plane_um, scene.geometry.acceleration_of(e).z, Real(below ? -1 : 1));
  }
  const double ticks = double{e.t} + e.t_offset;
  add_to(tally.ended[e.outcome], 1);
  add_to(tally.collisions, e.collisions);
  add_to(tally.trials, e.step);
  add_to(tally.descent_um, -(double{e.z} + e.z_offset));
  add_to(tally.lifetime_ticks, ticks);
  if (fate == Fate::below) {
    add_to(tally.arrival_ticks, ticks);
    add_to(tally.arrival_ticks_squared, ticks * ticks);
    const Real x = e.x - slab.start_um[0];
    const Real y = e.y - slab.start_um[1];
    add_to(tally.arrival_radius_um_squared, x * x + y * y);
  }
  return fate;
}

}  // namespace flopwise::avalanche
