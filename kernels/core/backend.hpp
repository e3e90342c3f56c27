#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "core/config.hpp"

struct CUstream_st;

namespace flopwise {

enum class Backend { cpu, gpu };
enum class Precision { fp32, fp64 };

inline constexpr std::array kBackends{Backend::cpu, Backend::gpu};
inline constexpr std::array kPrecisions{Precision::fp32, Precision::fp64};

// A cudaStream_t for code that does not include CUDA. Null on the CPU.
using StreamHandle = CUstream_st*;

constexpr std::string_view name_of(Backend backend) {
  return backend == Backend::cpu ? "cpu" : "gpu";
}

constexpr std::string_view name_of(Precision precision) {
  return precision == Precision::fp32 ? "fp32" : "fp64";
}

constexpr std::size_t size_of(Precision precision) {
  return precision == Precision::fp32 ? sizeof(float) : sizeof(double);
}

// Turns a run-time precision into a type: with_real(p, [&]<class Real>() { ... }).
template <class Function>
decltype(auto) with_real(Precision precision, Function&& function) {
  if (precision == Precision::fp32) return function.template operator()<float>();
  return function.template operator()<double>();
}

}  // namespace flopwise
