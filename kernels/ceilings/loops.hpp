// The arithmetic of the ceilings, and the two backends' makers.
#pragma once

#include "ceilings/ceiling.hpp"
#include "core/portable.hpp"

namespace flopwise::ceilings {

// Small whole numbers, so that the sum is exact. The periods are primes, so that no stride of a
// faulty loop lands on the same values.
inline constexpr int kTriadScale = 3;
FLOPWISE_HD int triad_b(std::size_t index) { return static_cast<std::uint32_t>(index) % 8191 + 1; }
FLOPWISE_HD int triad_c(std::size_t index) { return static_cast<std::uint32_t>(index) % 4093 + 1; }
FLOPWISE_HD int triad_a(std::size_t index) { return triad_b(index) + kTriadScale * triad_c(index); }

// Enough chains to cover an FMA's latency on two pipes, and few enough for 16 registers.
inline constexpr int kChains = 12;
inline constexpr int kRounds = 8192;

// `one` must be 1, but the compiler must not know it: the result then counts the operations.
template <class Value>
FLOPWISE_HD Value run_chains(Value one) {
  Value chains[kChains];
  chains[0] = one;
  for (int i = 1; i < kChains; ++i) chains[i] = chains[i - 1] + one;
#ifdef __CUDA_ARCH__
#pragma unroll 64
#endif
  for (int round = 0; round < kRounds; ++round) {
    for (Value& chain : chains) chain = mul_add(chain, one, one);
  }
  for (int i = 1; i < kChains; ++i) chains[0] += chains[i];
  return chains[0];
}

inline constexpr int kChainsResult = kChains * kRounds + kChains * (kChains + 1) / 2;

namespace on_cpu {
std::unique_ptr<Ceiling> make_triad(Precision precision, std::size_t array_bytes);
std::unique_ptr<Ceiling> make_fma(Precision precision);
std::unique_ptr<Ceiling> make_launch(Precision precision);
}  // namespace on_cpu

namespace on_gpu {
std::unique_ptr<Ceiling> make_triad(Precision precision, std::size_t array_bytes);
std::unique_ptr<Ceiling> make_fma(Precision precision);
std::unique_ptr<Ceiling> make_launch(Precision precision);
std::unique_ptr<Ceiling> make_host_link(Direction direction, std::size_t bytes);
}  // namespace on_gpu

template <template <class> class Loop, class... Arguments>
std::unique_ptr<Ceiling> make_in(Precision precision, Arguments... arguments) {
  return with_real(precision, [&]<class Real>() -> std::unique_ptr<Ceiling> {
    return std::make_unique<Loop<Real>>(arguments...);
  });
}

}  // namespace flopwise::ceilings
