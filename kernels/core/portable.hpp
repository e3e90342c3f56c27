// What lets one function serve a GPU thread, a CPU scalar and CPU lanes (core/simd.hpp).
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define FLOPWISE_HD __host__ __device__ __forceinline__
#else
#define FLOPWISE_HD inline __attribute__((always_inline))
#endif

// Unrolls the next loop whole, so that the arrays that it indexes stay in registers.
#if defined(__CUDA_ARCH__)
#define FLOPWISE_UNROLL _Pragma("unroll")
#define FLOPWISE_NO_UNROLL _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define FLOPWISE_UNROLL
#define FLOPWISE_NO_UNROLL
#else
#define FLOPWISE_UNROLL _Pragma("GCC unroll 32")
#define FLOPWISE_NO_UNROLL
#endif

namespace flopwise {

// a·b + c. It is one rounding wherever the hardware has FMA, whatever the compiler would contract,
// so scalar and vector code give the same bits.
FLOPWISE_HD float mul_add(float a, float b, float c) {
#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return ::fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

FLOPWISE_HD double mul_add(double a, double b, double c) {
#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return ::fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class Integer>
FLOPWISE_HD constexpr Integer ceil_div(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Integer>
FLOPWISE_HD constexpr Integer round_up(Integer value, Integer multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace flopwise
