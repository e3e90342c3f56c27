// CPU lanes: GCC vectors of the widest size that the build targets. Host code only.
//
// Arithmetic, comparisons, `mask ? a : b`, indexing and __builtin_convertvector work on them as
// they are. This file adds what has no operator. Argument-dependent lookup does not see vector
// types, so include it before any template that is to call these functions.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "core/portable.hpp"

// Names the x86 intrinsic of the build's width: FLOPWISE_X86(add_ps) is _mm256_add_ps with AVX2.
#if defined(__AVX512F__)
#define FLOPWISE_VECTOR_BYTES 64
#define FLOPWISE_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define FLOPWISE_VECTOR_BYTES 32
#define FLOPWISE_X86(name) _mm256_##name
#else
#define FLOPWISE_VECTOR_BYTES 16
#if defined(__SSE2__)
#define FLOPWISE_X86(name) _mm_##name
#endif
#endif

namespace flopwise {

inline constexpr int kVectorBytes = FLOPWISE_VECTOR_BYTES;

template <class T>
inline constexpr int kLanes = kVectorBytes / static_cast<int>(sizeof(T));

template <class T, int Count>
struct VectorOf {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
};

template <class T, int Count = kLanes<T>>
using Lanes = typename VectorOf<T, Count>::type;

// The element type of a vector.
template <class Vector>
using ElementOf = std::remove_cvref_t<decltype(std::declval<Vector>()[0])>;

template <class Vector>
inline constexpr int kLanesOf = sizeof(Vector) / sizeof(ElementOf<Vector>);

template <class T, int Count = kLanes<T>>
FLOPWISE_HD Lanes<T, Count> broadcast(T value) {
  return value - Lanes<T, Count>{};
}

// Loads and stores need no alignment.
template <class T, int Count = kLanes<T>>
FLOPWISE_HD Lanes<T, Count> load(const T* from) {
  Lanes<T, Count> lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

template <class Vector>
FLOPWISE_HD void store(ElementOf<Vector>* to, Vector lanes) {
  std::memcpy(to, &lanes, sizeof lanes);
}

// A store that bypasses the cache, and so saves reading the line first. `to` must be aligned to
// the vector, and other threads see the data only after stream_fence().
template <class T>
FLOPWISE_HD void stream(T* to, Lanes<T> lanes) {
#ifdef FLOPWISE_X86
  if constexpr (std::is_same_v<T, float>) {
    FLOPWISE_X86(stream_ps)(to, lanes);
  } else {
    FLOPWISE_X86(stream_pd)(to, lanes);
  }
#else
  store(to, lanes);
#endif
}

FLOPWISE_HD void stream_fence() {
#ifdef FLOPWISE_X86
  _mm_sfence();
#endif
}

template <class Vector, class = ElementOf<Vector>>
FLOPWISE_HD Vector mul_add(Vector a, Vector b, Vector c) {
#if defined(FLOPWISE_X86) && defined(__FMA__)
  if constexpr (std::is_same_v<Vector, Lanes<float>>) return FLOPWISE_X86(fmadd_ps)(a, b, c);
  if constexpr (std::is_same_v<Vector, Lanes<double>>) return FLOPWISE_X86(fmadd_pd)(a, b, c);
#endif
  Vector result{};
  for (int i = 0; i < kLanesOf<Vector>; ++i) result[i] = mul_add(a[i], b[i], c[i]);
  return result;
}

template <class Vector, class = ElementOf<Vector>>
FLOPWISE_HD Vector square_root(Vector lanes) {
#if defined(__AVX512F__)
  // The masked forms, because GCC 12 warns about the plain ones' own headers.
  if constexpr (std::is_same_v<Vector, Lanes<float>>) return _mm512_maskz_sqrt_ps(0xffff, lanes);
  if constexpr (std::is_same_v<Vector, Lanes<double>>) return _mm512_maskz_sqrt_pd(0xff, lanes);
#elif defined(FLOPWISE_X86)
  if constexpr (std::is_same_v<Vector, Lanes<float>>) return FLOPWISE_X86(sqrt_ps)(lanes);
  if constexpr (std::is_same_v<Vector, Lanes<double>>) return FLOPWISE_X86(sqrt_pd)(lanes);
#endif
  for (int i = 0; i < kLanesOf<Vector>; ++i) lanes[i] = std::sqrt(lanes[i]);
  return lanes;
}

// Bit i is set where lane i of a comparison's result is true.
template <class Mask>
FLOPWISE_HD unsigned mask_bits(Mask mask) {
  [[maybe_unused]] constexpr bool kNarrow = sizeof(ElementOf<Mask>) == 4;
  if constexpr (sizeof(Mask) == kVectorBytes && sizeof(ElementOf<Mask>) >= 4) {
#if defined(__AVX512F__)
    const auto bits = reinterpret_cast<__m512i>(mask);
    return kNarrow ? _mm512_test_epi32_mask(bits, bits) : _mm512_test_epi64_mask(bits, bits);
#elif defined(FLOPWISE_X86)
    return kNarrow ? FLOPWISE_X86(movemask_ps)(reinterpret_cast<Lanes<float>>(mask))
                   : FLOPWISE_X86(movemask_pd)(reinterpret_cast<Lanes<double>>(mask));
#endif
  }
  unsigned bits = 0;
  for (int i = 0; i < kLanesOf<Mask>; ++i) bits |= (mask[i] != 0 ? 1U : 0U) << i;
  return bits;
}

template <class Vector>
FLOPWISE_HD ElementOf<Vector> sum_of_lanes(Vector lanes) {
  if constexpr (kLanesOf<Vector> == 2) {
    return lanes[0] + lanes[1];
  } else {
    Lanes<ElementOf<Vector>, kLanesOf<Vector> / 2> halves[2];
    std::memcpy(halves, &lanes, sizeof lanes);
    return sum_of_lanes(halves[0] + halves[1]);
  }
}

}  // namespace flopwise
