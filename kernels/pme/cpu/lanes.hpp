// Atoms in CPU lanes: from quads in memory to a vector for each component, and back.
#pragma once

#include <array>
#include <utility>

#include "core/simd.hpp"
#include "pme/geometry.hpp"

namespace flopwise::pme::cpu {

/// A vector holds at least one quad.
template <class Real>
inline constexpr int kAtomLanes = std::max(4, kLanes<Real>);
template <class Real>
using Wide = Lanes<Real, kAtomLanes<Real>>;
template <class Real>
using QuadLanes = Lanes<Real, 4>;

/// In every group of four lanes, picks lanes A to D of the eight that `a` and `b` have there.
template <int A, int B, int C, int D, class Vector>
FLOPWISE_HD Vector pick(Vector a, Vector b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    constexpr std::array kPicks{A, B, C, D};
    return __builtin_shufflevector(
        a, b, (Lane / 4 * 4 + kPicks[Lane % 4] % 4 + kPicks[Lane % 4] / 4 * kLanesOf<Vector>)...);
  }
  (std::make_integer_sequence<int, kLanesOf<Vector>>{});
}

/// Transposes each group of four lanes, by the shuffles that x86 has one instruction for.
template <class Vector>
FLOPWISE_HD std::array<Vector, 4> transposed(const std::array<Vector, 4>& v) {
  const auto halves = [](Vector a, Vector b) {
    return std::pair{pick<0, 1, 4, 5>(a, b), pick<2, 3, 6, 7>(a, b)};
  };
  if constexpr (sizeof(ElementOf<Vector>) == 4) {
    const auto [x, y] = halves(pick<0, 4, 1, 5>(v[0], v[1]), pick<0, 4, 1, 5>(v[2], v[3]));
    const auto [z, w] = halves(pick<2, 6, 3, 7>(v[0], v[1]), pick<2, 6, 3, 7>(v[2], v[3]));
    return {x, y, z, w};
  } else {
    const auto [x, z] = halves(pick<0, 4, 2, 6>(v[0], v[1]), pick<0, 4, 2, 6>(v[2], v[3]));
    const auto [y, w] = halves(pick<1, 5, 3, 7>(v[0], v[1]), pick<1, 5, 3, 7>(v[2], v[3]));
    return {x, y, z, w};
  }
}

/// Quads `first`, `first + 4` and so on, side by side.
template <int Count, class QuadAt>
FLOPWISE_HD auto side_by_side(int first, QuadAt quad_at) {
  if constexpr (Count == 4) {
    return quad_at(first);
  } else {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return __builtin_shufflevector(side_by_side<Count / 2>(first, quad_at),
                                     side_by_side<Count / 2>(first + Count / 2, quad_at), Lane...);
    }
    (std::make_integer_sequence<int, Count>{});
  }
}

/// The four components of `quad_at(lane)`, each across the lanes.
template <class Real, class QuadAt>
FLOPWISE_HD std::array<Wide<Real>, 4> from_quads(QuadAt quad_at) {
  constexpr int kCount = kAtomLanes<Real>;
  return transposed<Wide<Real>>({side_by_side<kCount>(0, quad_at), side_by_side<kCount>(1, quad_at),
                                 side_by_side<kCount>(2, quad_at),
                                 side_by_side<kCount>(3, quad_at)});
}

/// A byte in each lane, as the integers that comparisons of `Real` give.
template <class Real>
FLOPWISE_HD auto from_bytes(const std::uint8_t* bytes) {
  using Whole = decltype(Wide<Real>{} < Wide<Real>{});
#if defined(__AVX2__) && !defined(__AVX512F__)
  // g++ 12 would take them one by one.
  if constexpr (sizeof(Real) == 4) return Whole(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
#endif
  return __builtin_convertvector(load<std::uint8_t, kAtomLanes<Real>>(bytes), Whole);
}

/// Calls `visit(lane, quad)` for each lane. The fourth component is 0.
template <class Real, class Visit>
FLOPWISE_HD void for_quads(const Vec3<Wide<Real>>& v, Visit visit) {
  const std::array<Wide<Real>, 4> rows = transposed<Wide<Real>>({v.x, v.y, v.z, Wide<Real>{}});
  [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    (visit(Lane, __builtin_shufflevector(rows[Lane % 4], rows[Lane % 4], Lane / 4 * 4,
                                         Lane / 4 * 4 + 1, Lane / 4 * 4 + 2, Lane / 4 * 4 + 3)),
     ...);
  }
  (std::make_integer_sequence<int, kAtomLanes<Real>>{});
}

/// Several vectors that go through a formula in step. A CPU looks too few instructions ahead to
/// overlap one long polynomial with the next, unless they are interleaved for it.
template <class Vector, int Count>
struct InStep {
  using Real = ElementOf<Vector>;
  Vector parts[Count];

  template <class Function>
  static FLOPWISE_HD InStep of(Function part) {
    return [&]<int... K>(std::integer_sequence<int, K...>) { return InStep{{part(K)...}}; }
    (std::make_integer_sequence<int, Count>{});
  }
  FLOPWISE_HD const Vector& operator[](int k) const { return parts[k]; }
  FLOPWISE_HD Vector least() const {
    Vector found = parts[0];
    for (const Vector& part : parts) found = part < found ? part : found;
    return found;
  }

  friend FLOPWISE_HD InStep operator+(const InStep& a, Real b) {
    return of([&](int k) { return a[k] + b; });
  }
  friend FLOPWISE_HD InStep operator-(const InStep& a, const InStep& b) {
    return of([&](int k) { return a[k] - b[k]; });
  }
  friend FLOPWISE_HD InStep operator*(const InStep& a, const InStep& b) {
    return of([&](int k) { return a[k] * b[k]; });
  }
  friend FLOPWISE_HD InStep operator*(Real a, const InStep& b) {
    return of([&](int k) { return a * b[k]; });
  }
};

/// 1/√x to the last bit or two.
template <class Vector>
FLOPWISE_HD Vector inverse_root(Vector x) {
  using Real = ElementOf<Vector>;
  [[maybe_unused]] const auto refine = [x](Vector y) {
    return y + Real{0.5} * y * (Real{1} - x * y * y);
  };
#if defined(__AVX512F__)
  // The forms without a mask make g++ 12 warn about a vector that they leave undefined.
  if constexpr (sizeof(Real) == 4) {
    return refine(_mm512_maskz_rsqrt14_ps(0xffff, x));
  } else {
    return refine(refine(_mm512_maskz_rsqrt14_pd(0xff, x)));
  }
#else
#if defined(FLOPWISE_X86)
  if constexpr (sizeof(Real) == 4) return refine(FLOPWISE_X86(rsqrt_ps)(x));
#endif
  return Real{1} / square_root(x);
#endif
}

}  // namespace flopwise::pme::cpu
