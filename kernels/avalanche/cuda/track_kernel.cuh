// A launch drains the queue, with an electron in each thread's registers.
//
// A full card is bound by instruction issue: Philox and the trial's arithmetic. The bins in use
// stay in L1, which serves them as fast as shared memory would. So all lanes run the branch-free
// trial for a stretch, and those that stopped wait for its end. Then they ionise or finish
// together, and idle lanes refill from the queue. Serving each stop at once would run that long,
// divergent code for one lane at a time.
//
// A display's watchdog ends a long launch, so each has a deadline. There a thread puts its electron
// back in its slot and keeps its ticket, and the next launch goes on from that.
#pragma once

#include "avalanche/cuda/queue.cuh"
#include "avalanche/physics/life.hpp"
#include "avalanche/physics/mesh.hpp"
#include "core/cuda.cuh"

namespace flopwise::avalanche {

inline constexpr int kBlockThreads = 128;  // A warp for each of an SM's schedulers.

inline constexpr int kWarp = 32;
inline constexpr int kStretch = 48;  // Trials between the times that a warp serves its lanes.

// As many as leave a thread the registers that it needs. A mesh's cell takes 24 numbers.
template <class Real, class Geometry>
inline constexpr int kBlocksPerSm = sizeof(Real) == 4                          ? 6
                                    : std::is_same_v<Geometry, MeshView<Real>> ? 4
                                                                               : 5;

__device__ inline unsigned long long clock_ns() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A small batch ends with its longest chain of trials, in a warp that is nearly empty. A draw does
// not depend on the electron's state, so the idle lanes make those of the next trials all at once.
template <class Real, class Geometry>
__device__ __forceinline__ void fly_with_help(Single<Real>& e, unsigned live_lanes,
                                              const Scene<Real, Geometry>& scene) {
  using M = Scalar<Real>;
  __shared__ Draw<M> draws[kBlockThreads];
  const int lane = threadIdx.x % kWarp;
  const bool live = (live_lanes >> lane & 1) != 0;
  const int each = kWarp / __popc(live_lanes);
  const int helped = __fns(live_lanes, 0, lane / each + 1) % kWarp;
  const Draw<M>* const own =
      draws + threadIdx.x - lane + each * __popc(live_lanes & ((1U << lane) - 1));
  auto held = scene.geometry.template hold<M>(e.cell);
  for (int done = 0; done < kStretch && __any_sync(~0U, live && e.outcome == 0); done += each) {
    Single<Real> later{};
    later.id_low = __shfl_sync(~0U, e.id_low, helped);
    later.id_high = __shfl_sync(~0U, e.id_high, helped);
    later.step = __shfl_sync(~0U, e.step, helped) + lane % each;
    draws[threadIdx.x] = draw_from<M>(random_words(later, Purpose::trial, scene.key));
    __syncwarp();
#pragma unroll 1
    for (int trial = 0; live && trial < each && e.outcome == 0; ++trial) {
      const Draw<M> draw = own[trial];
      collide(e, draw, fly(e, held, draw, scene), scene.tables);
    }
    __syncwarp();
  }
}

template <class Real, class Geometry>
__global__ void __launch_bounds__(kBlockThreads, (kBlocksPerSm<Real, Geometry>))
    track_kernel(const FLOPWISE_GRID_CONSTANT Scene<Real, Geometry> scene, Queue<Real> queue,
                 Tally* tallies, std::uint32_t max_gain, unsigned long long allowed_ns,
                 unsigned lanes) {
  using M = Scalar<Real>;
  __shared__ unsigned long long deadline_ns;
  __shared__ bool late;
  if (threadIdx.x == 0) {
    const unsigned long long now = clock_ns();
    const unsigned long long set = atomicCAS(&queue.state->deadline_ns, 0, now + allowed_ns);
    deadline_ns = set != 0 ? set : now + allowed_ns;
    late = now >= deadline_ns;
  }
  __syncthreads();
  const auto held_ticket = [&]() -> std::uint32_t& {
    return queue.held_tickets[blockIdx.x * kBlockThreads + threadIdx.x];
  };
  std::uint32_t slot = held_ticket();
  if (slot == Queue<Real>::kNoTicket) {
    // This block had to wait for room. If it took tickets, the next launch would wait for it.
    if (late) return;
    if (threadIdx.x % kWarp < lanes) slot = queue.take_ticket();
  }
  Single<Real> e{};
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

    const unsigned live_lanes = __ballot_sync(~0U, live);
    if (live_lanes == 0) {
      if (__any_sync(~0U, queue.drained())) return;
#if __CUDA_ARCH__ >= 700
      __nanosleep(2000);
#endif
    } else if (__popc(live_lanes) <= kWarp / 2) {
      fly_with_help(e, live_lanes, scene);
    } else if (live) {
      auto held = scene.geometry.template hold<M>(e.cell);
#pragma unroll 1
      for (int trial = 0; trial < kStretch && e.outcome == 0; ++trial) {
        const Draw<M> draw = draw_from<M>(random_words(e, Purpose::trial, scene.key));
        collide(e, draw, fly(e, held, draw, scene), scene.tables);
      }
    }
    if (__any_sync(~0U, clock_ns() >= deadline_ns)) break;
  }
  if (live) queue.write(slot, e);
  held_ticket() = slot;
}

}  // namespace flopwise::avalanche
