// The policy of physics/math.hpp for CPU lanes. Words are as wide as the reals, so that a
// comparison of either selects among both.
#pragma once

#include <bit>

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

  static FLOPWISE_HD Value sqrt(Value x) { return square_root(x); }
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

  // A gather instruction pays only with the widest vectors.
  template <int Count>
  static FLOPWISE_HD Rows<Count> fetch(const Row<Real, Count>* table, Word index) {
    Rows<Count> rows;
    for (int k = 0; k < Count; ++k) {
#ifdef __AVX512F__
      const auto offsets = __m512i(index * Count);
      if constexpr (sizeof(Real) == 4) {
        rows.at[k] = _mm512_mask_i32gather_ps(Value{}, 0xffff, offsets, table->at + k, 4);
      } else {
        rows.at[k] = _mm512_mask_i64gather_pd(Value{}, 0xff, offsets, table->at + k, 8);
      }
#else
      rows.at[k] = from_lanes<Value>([&](int lane) { return table[index[lane]].at[k]; });
#endif
    }
    return rows;
  }

  static FLOPWISE_HD Word fetch(const std::uint32_t* table, Word index) {
#ifdef __AVX512F__
    if constexpr (sizeof(Real) == 4) {
      return Word(_mm512_mask_i32gather_epi32(__m512i{}, 0xffff, __m512i(index), table, 4));
    } else {
      const __m256i words = _mm512_mask_i64gather_epi32(__m256i{}, 0xff, __m512i(index), table, 4);
      return __builtin_convertvector(Lanes<std::uint32_t, kWidth>(words), Word);
    }
#else
    return from_lanes<Word>([&](int lane) { return table[index[lane]]; });
#endif
  }

  static FLOPWISE_HD bool any(Word words) { return mask_bits(words != 0) != 0; }

  template <class Mask, class Function, class... More>
  static FLOPWISE_HD bool revise(Mask wanted, Word& word, Function function, More... more) {
    const unsigned lanes = mask_bits(wanted);
    for (unsigned left = lanes; left != 0; left &= left - 1) {
      const int lane = std::countr_zero(left);
      word[lane] = function(word[lane], more[lane]...);
    }
    return lanes != 0;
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
