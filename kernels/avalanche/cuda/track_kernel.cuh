// One launch follows a batch to its end, with an electron in each thread's registers.
//
// It is bound by instruction issue: Philox and the trial's arithmetic. The bins in use stay in L1,
// which serves them as fast as shared memory would. So all lanes run the branch-free trial for a
// stretch, and those that stopped wait for its end. Then they ionise or finish together, and idle
// lanes refill from the queue. Serving each stop at once would run that long, divergent code for
// one lane at a time.
#pragma once

#include "avalanche/cuda/queue.cuh"
#include "avalanche/physics/life.hpp"

namespace flopwise::avalanche {

inline constexpr int kBlockThreads = 256;
inline constexpr int kStretch = 16;  // Trials between the times that a warp serves its lanes.

template <class Real>
inline constexpr int kBlocksPerSm = sizeof(Real) == 4 ? 4 : 3;

template <class Real, class Geometry>
__global__ void __launch_bounds__(kBlockThreads, kBlocksPerSm<Real>)
    track_kernel(Scene<Real, Geometry> scene, Queue<Real> queue, Tally* tallies,
                 std::uint32_t max_gain) {
  using M = Scalar<Real>;
  Single<Real> e{};
  std::uint32_t slot = queue.take_ticket();
  bool live = false;
  for (;;) {
    if (live && e.outcome != 0) {
      Tally& tally = tallies[e.event];
      if (!is_ionising(e, scene.tables)) {
        if (finish(e, scene, tally) == Fate::too_fast) store_shared_value(queue.state->too_fast, 1);
        live = false;
      } else if (const std::uint32_t free = queue.reserve(); free < queue.capacity) {
        const Single<Real> child = ionise(e, scene);
        queue.write(free, child);
        if (!tally_ionisation(child, tally, max_gain)) store_shared_value(queue.state->runaway, 1);
      } else {
        live = false;  // It keeps its outcome, and ionises in a later launch.
      }
      if (!live) {
        queue.retire(slot, e);
        slot = queue.take_ticket();
      }
    }
    if (!live) live = queue.try_read(slot, e);

    if (!__any_sync(~0U, live)) {
      if (__any_sync(~0U, queue.drained())) return;
      __nanosleep(2000);
      continue;
    }
    if (live) {
#pragma unroll 1
      for (int trial = 0; trial < kStretch && e.outcome == 0; ++trial) {
        const Draw<M> draw = draw_from<M>(random_words(e, Purpose::trial, scene.key));
        collide(e, draw, fly(e, draw, scene), scene.tables);
      }
    }
    __syncwarp();
  }
}

}  // namespace flopwise::avalanche
