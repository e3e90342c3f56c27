// Sums that come out the same in whatever order their terms arrive.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "core/portable.hpp"

namespace flopwise::pme {

/// A force in e²/Å² or a charge in e, in steps of kFixedStep. It holds up to ±8 million.
using Fixed = std::int64_t;
inline constexpr double kFixedStep = 0x1p-40;

/// `Sum` is what terms are accumulated in: `Real` itself, or Fixed.
template <class Sum, class Real>
FLOPWISE_HD Sum to_sum(Real value) {
  if constexpr (std::is_same_v<Sum, Fixed>) {
    return std::llrint(value * static_cast<Real>(1 / kFixedStep));
  } else {
    return value;
  }
}

template <class Real, class Sum>
FLOPWISE_HD Real from_sum(Sum sum) {
  return static_cast<Real>(sum) * static_cast<Real>(std::is_same_v<Sum, Fixed> ? kFixedStep : 1);
}

/// Returns what was there before. On the CPU, for integers only.
template <class T>
FLOPWISE_HD T atomic_add(T* to, T value) {
#ifdef __CUDA_ARCH__
  using Word = std::conditional_t<std::is_same_v<T, std::int64_t>, unsigned long long, T>;
  return static_cast<T>(atomicAdd(reinterpret_cast<Word*>(to), static_cast<Word>(value)));
#else
  if constexpr (std::is_integral_v<T>) return __atomic_fetch_add(to, value, __ATOMIC_RELAXED);
  __builtin_trap();
#endif
}

/// A sum of FP64 energies from many threads, held as integers: up to 2⁵² in steps of 2⁻⁵⁰.
/// Use an array of kTallies and add them up, or the threads queue for one address.
struct alignas(64) Tally {
  std::int64_t coarse;
  std::int64_t fine;
  std::int64_t unrepresentable;

  FLOPWISE_HD void add(double value) {
    if (!(std::fabs(value) < 0x1p40)) {
      atomic_add(&unrepresentable, std::int64_t{1});
      return;
    }
    const double steps = std::rint(value * 0x1p10);
    atomic_add<std::int64_t>(&coarse, std::llrint(steps));
    atomic_add<std::int64_t>(&fine, std::llrint((value - steps * 0x1p-10) * 0x1p50));
  }
};
inline constexpr int kTallies = 32;
/// About the most terms that a thread adds in plain FP64 on their way to a tally.
inline constexpr int kTermsPerSum = 64;

/// NaN if any term was, or if the tallies are poisoned.
inline double total(std::span<const Tally> tallies) {
  std::int64_t coarse = 0;
  double fine = 0;
  for (const Tally& tally : tallies) {
    if (tally.unrepresentable != 0) return std::numeric_limits<double>::quiet_NaN();
    coarse += tally.coarse;
    fine += static_cast<double>(tally.fine);
  }
  return static_cast<double>(coarse) * 0x1p-10 + fine * 0x1p-50;
}

}  // namespace flopwise::pme
