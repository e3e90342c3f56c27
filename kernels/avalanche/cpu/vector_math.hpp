// The policy of physics/math.hpp for CPU lanes. Words are as wide as the reals, so that a
// comparison of either selects among both.
#pragma once

#include "avalanche/physics/math.hpp"
#include "core/simd.hpp"

namespace flopwise::avalanche {

template <class RealType>
struct Vector {
  using Real = RealType;
  using Value = Lanes<Real>;
  using Bits = Lanes<BitsOf<Real>>;
  using Word = Bits;

  static constexpr int kWidth = kLanes<Real>;
  static constexpr BitsOf<Real> kSignBit = BitsOf<Real>{1} << (8 * sizeof(Real) - 1);

  static FLOPWISE_HD Value sqrt(Value x) {
#ifdef FLOPWISE_X86
    if constexpr (sizeof(Real) == 4) {
      return FLOPWISE_X86(sqrt_ps)(x);
    } else {
      return FLOPWISE_X86(sqrt_pd)(x);
    }
#else
    for (int i = 0; i < kWidth; ++i) x[i] = std::sqrt(x[i]);
    return x;
#endif
  }

  static FLOPWISE_HD Value divide(Value x, Value y) { return x / y; }
  static FLOPWISE_HD Value minus_log(Value x) { return series_minus_log<Vector>(x); }
  static FLOPWISE_HD Circle<Value> circle(Value turn) { return series_circle<Vector>(turn); }

  static FLOPWISE_HD Value abs(Value x) { return Value(Bits(x) & ~kSignBit); }
  static FLOPWISE_HD Value flip(Value x, Value sign) {
    return Value(Bits(x) ^ (Bits(sign) & kSignBit));
  }
  static FLOPWISE_HD Value at_least(Value x, Real limit) {
    return x > limit ? x : broadcast(limit);
  }
  static FLOPWISE_HD Value at_most(Value x, Real limit) { return x < limit ? x : broadcast(limit); }

  // For words below 2³¹.
  static FLOPWISE_HD Value to_value(Word word) {
    if constexpr (sizeof(Real) == 4) {
      return __builtin_convertvector(Lanes<std::int32_t>(word), Value);
    } else {
      return Value(word | same_bits<std::uint64_t>(0x1p52)) - 0x1p52;
    }
  }

  static FLOPWISE_HD Word truncate(Value x) {
    return __builtin_convertvector(__builtin_convertvector(x, Lanes<std::int32_t, kWidth>), Word);
  }

  template <int Count>
  struct Rows {
    Value at[Count];
  };

  template <int Count>
  static FLOPWISE_HD Rows<Count> fetch(const Row<Real, Count>* table, Word index) {
    Rows<Count> rows;
    for (int k = 0; k < Count; ++k) {
      rows.at[k] = from_lanes<Value>([&](int lane) { return table[index[lane]].at[k]; });
    }
    return rows;
  }

  static FLOPWISE_HD Word fetch(const std::uint32_t* table, Word index) {
    return from_lanes<Word>([&](int lane) { return table[index[lane]]; });
  }

  static FLOPWISE_HD bool any(Word words) {
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask(__m512i(words), __m512i(words)) != 0;
#elif defined(__AVX2__)
    return _mm256_testz_si256(__m256i(words), __m256i(words)) == 0;
#else
    const auto halves = Lanes<std::uint64_t>(words);
    return (halves[0] | halves[1]) != 0;
#endif
  }

 private:
  template <class Result, class Function>
  static FLOPWISE_HD Result from_lanes(Function element) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return Result{element(Lane)...};
    }
    (std::make_integer_sequence<int, kWidth>{});
  }
};

}  // namespace flopwise::avalanche
