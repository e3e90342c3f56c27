// The electrons of one launch, as a queue that the kernel both feeds and drains.
//
// Slots are handed out by ticket and used once. A slot starts as all ones, which no 8 bytes of an
// electron are, so a reader knows word by word when it is filled. That takes no fence; a fence
// would empty the L1 cache, and the tables with it, at every birth.
#pragma once

#include <cuda/atomic>

#include "avalanche/physics/electron.hpp"

namespace flopwise::avalanche {

struct QueueState {
  // Slots asked for, in the low half, and electrons done with, in the high half. They share a word
  // so that the last electron to finish sees both at one instant.
  alignas(128) unsigned long long counts;
  alignas(128) std::uint32_t tickets;
  alignas(128) std::uint32_t drained;
  std::uint32_t too_fast;
  std::uint32_t runaway;
  // When the launch must end, by the GPU's clock. The first block to start sets it.
  unsigned long long deadline_ns;
};

template <class T>
__device__ T load_shared_value(T& value) {
  return cuda::atomic_ref<T, cuda::thread_scope_device>(value).load(cuda::memory_order_relaxed);
}

template <class T>
__device__ void store_shared_value(T& value, std::type_identity_t<T> to) {
  cuda::atomic_ref<T, cuda::thread_scope_device>(value).store(to, cuda::memory_order_relaxed);
}

template <class Real>
struct Queue {
  using Words = std::array<unsigned long long, sizeof(Single<Real>) / 8>;
  static constexpr unsigned long long kEmpty = ~0ULL;
  static constexpr std::uint32_t kNoTicket = ~0U;

  Single<Real>* slots;
  std::uint32_t capacity;
  QueueState* state;
  std::uint32_t* held_tickets;  // By thread, from a launch that ran out of time to the next.

  __device__ std::uint32_t take_ticket() const { return atomicAdd(&state->tickets, 1); }

  // False if the slot is not filled yet.
  __device__ bool try_read(std::uint32_t slot, Single<Real>& e) const {
    if (slot >= capacity) return false;
    auto* from = reinterpret_cast<unsigned long long*>(slots + slot);
    Words words;
    words.back() = load_shared_value(from[words.size() - 1]);
    if (words.back() == kEmpty) return false;
    bool whole = true;
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      words[i] = load_shared_value(from[i]);
      whole &= words[i] != kEmpty;
    }
    if (whole) e = same_bits<Single<Real>>(words);
    return whole;
  }

  // At or past the capacity if the queue is full.
  __device__ std::uint32_t reserve() const {
    return static_cast<std::uint32_t>(atomicAdd(&state->counts, 1));
  }

  __device__ void write(std::uint32_t slot, const Single<Real>& e) const {
    auto* to = reinterpret_cast<unsigned long long*>(slots + slot);
    const auto words = same_bits<Words>(e);
    for (std::size_t i = 0; i < words.size(); ++i) store_shared_value(to[i], words[i]);
  }

  // Leaves the electron's last state in its own slot.
  __device__ void retire(std::uint32_t slot, const Single<Real>& e) const {
    write(slot, e);
    const unsigned long long counts = atomicAdd(&state->counts, 1ULL << 32);
    const std::uint32_t filled = min(static_cast<std::uint32_t>(counts), capacity);
    if ((counts >> 32) + 1 == filled) store_shared_value(state->drained, 1);
  }

  __device__ bool drained() const { return load_shared_value(state->drained) != 0; }
};

}  // namespace flopwise::avalanche
