// The tuned trackers, behind one interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "avalanche/field/kept.hpp"
#include "avalanche/physics/mesh.hpp"
#include "avalanche/setup.hpp"
#include "core/backend.hpp"

namespace flopwise::avalanche {

// An electron of either precision, held without loss.
using Particle = Single<double>;

// A run of events. An event's counts depend on the seed and its number alone, so batches may be cut
// anywhere and given to any thread or rank.
struct Batch {
  std::uint64_t first_event = 0;
  std::size_t events = 0;
  // If there are any, these go on in place of new starting electrons. They are in order of event.
  std::span<const Particle> resumed = {};
  double until_ticks = kInfinity;  // Electrons are paused at this time.
  bool keep_ends = false;
};

class Tracker {
 public:
  virtual ~Tracker() = default;

  // Follows every electron to its end. Throws InputError if one leaves the cross-sections' range,
  // or if a gain runs away.
  virtual void track(const Batch& batch) = 0;
  // Of the last batch, by event.
  virtual std::vector<Tally> tallies() const = 0;
  // The same, where they lie in the backend's memory. Null if they are not in one place.
  virtual const Tally* tally_memory() const = 0;
  // With keep_ends, each electron of the last batch as it ended, in no set order.
  virtual std::vector<Particle> take_ends() = 0;
  // GPU: of all its launches so far, from the host's call to the end of the wait.
  virtual double longest_launch_seconds() const { return 0; }
  // Overwrites the tallies with nonsense.
  virtual void poison() = 0;
};

struct Engine {
  Backend backend = Backend::cpu;
  Precision precision = Precision::fp64;
  int threads = 0;  // CPU. 0 leaves it to OpenMP.
  // GPU: the electrons that it holds at once. 0 leaves it to the free memory. It changes no count.
  std::size_t queue_slots = 0;
  // GPU: a launch stops after this long, and another goes on. It changes no count either.
  double launch_seconds = 0.2;
};

std::unique_ptr<Tracker> make_tracker(const Setup& setup, const Engine& engine);

std::unique_ptr<Tracker> make_cpu_tracker(const Setup& setup, const Engine& engine);
std::unique_ptr<Tracker> make_gpu_tracker(const Setup& setup, const Engine& engine);

// Made on first use, and kept.
template <class Field, class Kind>
const Field& field_of(const Kind& detector) {
  return kept(detector, [&] { return Field(detector); });
}

// Makes the Implementation<Real, Geometry> that the precision and the geometry call for.
template <template <class, class> class Implementation>
std::unique_ptr<Tracker> make_for(const Setup& setup, const Engine& engine) {
  return with_real(engine.precision, [&]<class Real>() -> std::unique_ptr<Tracker> {
    if (const Gap* gap = std::get_if<Gap>(&setup.geometry)) {
      return std::make_unique<Implementation<Real, GapView<Real>>>(setup, engine,
                                                                   GapField<Real>(*gap));
    }
    if (const Gem* gem = std::get_if<Gem>(&setup.geometry)) {
      return std::make_unique<Implementation<Real, GemView<Real>>>(setup, engine,
                                                                   field_of<GemField<Real>>(*gem));
    }
    return std::make_unique<Implementation<Real, MeshView<Real>>>(
        setup, engine, field_of<MeshField<Real>>(std::get<MappedDetector>(setup.geometry)));
  });
}

}  // namespace flopwise::avalanche
