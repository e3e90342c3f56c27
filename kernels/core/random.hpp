// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11): random words as a pure function of a counter
// and a key, the same on a GPU thread, a CPU scalar and CPU lanes.
//
// A Word is std::uint32_t, Lanes<std::uint32_t>, or Lanes<std::uint64_t> with 32 bits used in each,
// which lines up with Lanes<double>.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/portable.hpp"
#ifndef __CUDACC__
#include "core/simd.hpp"
#endif

namespace flopwise {

// The keys of all ten rounds, so that a kernel reads them as constants.
struct PhiloxKey {
  static constexpr int kRounds = 10;

  constexpr explicit PhiloxKey(std::uint64_t seed = 0) {
    for (std::uint32_t round = 0; round < kRounds; ++round) {
      low[round] = static_cast<std::uint32_t>(seed) + round * 0x9E3779B9U;
      high[round] = static_cast<std::uint32_t>(seed >> 32) + round * 0xBB67AE85U;
    }
  }

  std::uint32_t low[kRounds] = {};
  std::uint32_t high[kRounds] = {};
};

// std::bit_cast, for device code too.
template <class To, class From>
FLOPWISE_HD To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

namespace philox_detail {

template <class Word>
struct Product {
  Word high;
  Word low;
};

FLOPWISE_HD Product<std::uint32_t> multiply(std::uint32_t word, std::uint32_t factor) {
  const std::uint64_t product = std::uint64_t{word} * factor;
  return {static_cast<std::uint32_t>(product >> 32), static_cast<std::uint32_t>(product)};
}

#ifndef __CUDACC__
using Narrow = Lanes<std::uint32_t>;
using Wide = Lanes<std::uint64_t>;

// Ignores the upper half of each lane, and leaves rubbish in that of `low`.
FLOPWISE_HD Product<Wide> multiply(Wide words, std::uint32_t factor) {
#if defined(__AVX512F__)
  // The masked form, because GCC 12 warns about the plain one's own header.
  const auto product = Wide(_mm512_maskz_mul_epu32(0xff, __m512i(words), __m512i(Wide{} + factor)));
#elif defined(FLOPWISE_X86)
  using Native = Lanes<long long>;
  const auto product = Wide(FLOPWISE_X86(mul_epu32)(Native(words), Native(Wide{} + factor)));
#else
  const Wide product = (words & 0xffffffffU) * factor;
#endif
  return {product >> 32, product};
}

template <std::size_t... Lane>
FLOPWISE_HD Narrow alternate(Narrow even, Narrow odd, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(even, odd, (Lane + Lane % 2 * sizeof...(Lane))...);
}

FLOPWISE_HD Product<Narrow> multiply(Narrow words, std::uint32_t factor) {
  const auto even = Narrow(multiply(Wide(words), factor).high);
  const auto odd = Narrow(multiply(Wide(words) >> 32, factor).low);
  return {alternate(even, odd, std::make_index_sequence<kLanes<std::uint32_t>>{}), words * factor};
}
#endif

}  // namespace philox_detail

template <class Word>
FLOPWISE_HD std::array<Word, 4> philox(Word c0, Word c1, Word c2, Word c3, const PhiloxKey& key) {
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < PhiloxKey::kRounds; ++round) {
    const auto first = philox_detail::multiply(c0, 0xD2511F53U);
    const auto second = philox_detail::multiply(c2, 0xCD9E8D57U);
    c0 = second.high ^ (c1 ^ key.low[round]);
    c1 = second.low;
    c2 = first.high ^ (c3 ^ key.high[round]);
    c3 = first.low;
  }
  constexpr std::uint32_t kUsed = 0xffffffffU;
  return {c0 & kUsed, c1 & kUsed, c2 & kUsed, c3 & kUsed};
}

// Uniform over the midpoints of 2²³ (float) or 2³² (double) equal parts of (0, 1). It is never 0 or
// 1, which at a GPU's rates would come up many times a second. Value is Real, or lanes of it, and
// Bits is the unsigned type of Value's size.
template <class Real, class Value = Real, class Bits>
FLOPWISE_HD Value open_unit(Bits word) {
  if constexpr (sizeof(Real) == 4) {
    return same_bits<Value>((word >> 9) | 0x3f800000U) - (1 - 0x1p-24F);
  } else {
    return same_bits<Value>((word << 20) | 0x3ff0000000000000U) - (1 - 0x1p-33);
  }
}

}  // namespace flopwise
