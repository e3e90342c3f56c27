// 16 bytes of an array: the widest load or store that one GPU thread can make.
#pragma once

#include <cuda_runtime.h>

namespace flopwise {

template <class T>
struct alignas(16) Chunk {
  static constexpr int kSize = 16 / sizeof(T);

  __device__ T& operator[](int i) { return values[i]; }
  __device__ T operator[](int i) const { return values[i]; }

  T values[kSize];
};

// For memory that the kernel does not write.
template <class T>
__device__ Chunk<T> load_chunk(const T* from) {
  const float4 bits = __ldg(reinterpret_cast<const float4*>(from));
  return reinterpret_cast<const Chunk<T>&>(bits);
}

template <class T>
__device__ void store_chunk(T* to, const Chunk<T>& chunk) {
  *reinterpret_cast<Chunk<T>*>(to) = chunk;
}

}  // namespace flopwise
