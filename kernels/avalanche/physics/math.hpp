// The physics is written once, over a policy M that says what a number is:
//   M::Real   float or double          M::Value  one Real, or lanes of them
//   M::Word   32 random or index bits  M::Bits   the unsigned type of Value's size
// Scalar serves a GPU thread and a CPU's rare events. cpu/vector_math.hpp serves CPU lanes.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "core/random.hpp"

namespace flopwise::avalanche {

// A line of a table, aligned so that one wide load fetches it.
template <class T, int Count>
struct alignas(Count * sizeof(T)) Row {
  T at[Count];
};

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

template <class Real>
inline constexpr int kMantissaBits = std::numeric_limits<Real>::digits - 1;

template <class Value>
struct Circle {
  Value cos;
  Value sin;
};

// The sum of Term(k)·x^k for k from First to Last.
template <class Real, auto Term, int First, int Last, class Value>
FLOPWISE_HD Value series(Value x) {
  constexpr auto kCoefficient = static_cast<Real>(Term(First));
  if constexpr (First == Last) {
    return kCoefficient - Value{};
  } else {
    return kCoefficient + x * series<Real, Term, First + 1, Last>(x);
  }
}

constexpr double atanh_term(int k) { return 1.0 / (2 * k + 1); }
constexpr double sin_term(int k) { return k == 0 ? 1 : -sin_term(k - 1) / (2 * k * (2 * k + 1)); }
constexpr double cos_term(int k) { return sin_term(k) * (2 * k + 1); }

// −ln x for x in (0, 1), to rounding. It has no special cases, and so no branches.
template <class M>
FLOPWISE_HD typename M::Value series_minus_log(typename M::Value x) {
  using Real = typename M::Real;
  using Value = typename M::Value;
  using Bits = typename M::Bits;
  constexpr int kShift = kMantissaBits<Real>;
  // Doubling x this many times brings it within a factor √2 of 1.
  const Bits doublings =
      (same_bits<BitsOf<Real>>(std::numbers::sqrt2_v<Real>) - same_bits<Bits>(x)) >> kShift;
  const auto near_one = same_bits<Value>(same_bits<Bits>(x) + (doublings << kShift));
  const Value s = M::divide(1 - near_one, 1 + near_one);
  constexpr int kLast = sizeof(Real) == 4 ? 3 : 9;
  return M::to_value(typename M::Word(doublings)) * std::numbers::ln2_v<Real> +
         (s + s) * series<Real, atanh_term, 0, kLast>(s * s);
}

// A point of the unit circle, from `turn` in (−1, 1). Each half of that range covers one half of
// it.
template <class M>
FLOPWISE_HD Circle<typename M::Value> series_circle(typename M::Value turn) {
  using Real = typename M::Real;
  constexpr int kLast = sizeof(Real) == 4 ? 4 : 8;
  const auto half_angle = (M::abs(turn) - Real(0.5)) * (std::numbers::pi_v<Real> / 2);
  const auto square = half_angle * half_angle;
  const auto sin = half_angle * series<Real, sin_term, 0, kLast>(square);
  const auto cos = series<Real, cos_term, 0, kLast>(square);
  return {M::flip(1 - (sin + sin) * sin, turn), (sin + sin) * cos};
}

template <class RealType>
struct Scalar {
  using Real = RealType;
  using Value = Real;
  using Word = std::uint32_t;
  using Bits = BitsOf<Real>;

  // In FP32 a GPU has one instruction for each of these, good to about an ulp. In FP64 Newton's
  // steps bring that to full precision, without the branch for special cases that would split a
  // trial.
  static FLOPWISE_HD Real sqrt(Real x) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) {
      asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    } else {
      Real inverse = x + std::numeric_limits<Real>::min();
      asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(inverse));
      const Real rough = x * inverse;
      const Real better = mul_add(mul_add(-rough, rough, x), 0.5 * inverse, rough);
      x = mul_add(mul_add(-better, better, x), 0.5 * inverse, better);
    }
    return x;
#else
    return std::sqrt(x);
#endif
  }

  static FLOPWISE_HD Real divide(Real x, Real y) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) {
      asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(y));
      return x * y;
    } else {
      Real inverse = y;
      asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(inverse));
      const Real error = mul_add(-y, inverse, 1.0);
      return x * mul_add(inverse, mul_add(error, error, error), inverse);
    }
#else
    return x / y;
#endif
  }

  static FLOPWISE_HD Real minus_log(Real x) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) {
      asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
      return abs(x) * std::numbers::ln2_v<Real>;
    }
#endif
    return series_minus_log<Scalar>(x);
  }

  static FLOPWISE_HD Circle<Real> circle(Real turn) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) {
      return {__cosf(std::numbers::pi_v<Real> * turn), __sinf(std::numbers::pi_v<Real> * turn)};
    }
#endif
    return series_circle<Scalar>(turn);
  }

  static FLOPWISE_HD Real abs(Real x) { return std::fabs(x); }
  // x, negated where `sign` is negative.
  static FLOPWISE_HD Real flip(Real x, Real sign) { return sign < 0 ? -x : x; }
  // These give the limit for NaN, so that no index can leave its table.
  static FLOPWISE_HD Real at_least(Real x, Real limit) {
    if constexpr (sizeof(Real) == 4) return std::fmax(x, limit);
    return x > limit ? x : limit;  // A GPU has no instruction for fmax in FP64.
  }
  static FLOPWISE_HD Real at_most(Real x, Real limit) {
    if constexpr (sizeof(Real) == 4) return std::fmin(x, limit);
    return x < limit ? x : limit;
  }

  static FLOPWISE_HD Real to_value(Word word) { return static_cast<Real>(word); }
  static FLOPWISE_HD Word truncate(Real x) { return static_cast<Word>(x); }

  template <int Count>
  static FLOPWISE_HD Row<Real, Count> fetch(const Row<Real, Count>* table, Word index) {
    return table[index];
  }
  static FLOPWISE_HD Word fetch(const std::uint32_t* table, Word index) { return table[index]; }

  // For rare work: where `wanted`, `word` becomes function(word, more...). False if nowhere.
  template <class Function, class... More>
  static FLOPWISE_HD bool revise(bool wanted, Word& word, Function function, More... more) {
    if (wanted) word = function(word, more...);
    return wanted;
  }
};

template <class M>
FLOPWISE_HD typename M::Value uniform(typename M::Word word) {
  return open_unit<typename M::Real, typename M::Value>(typename M::Bits(word));
}

}  // namespace flopwise::avalanche
