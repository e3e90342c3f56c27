// The largest of many threads' errors, for checks that run on the GPU.
#pragma once

#include "core/cuda.cuh"

namespace flopwise {

// Every thread of the warp must call it. `value` must not be negative or NaN: the bits of such
// doubles are ordered as integers are.
__device__ inline void raise_to(double* largest, double value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value = fmax(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  if (threadIdx.x % 32 == 0 && value > __ldcg(largest)) {
    atomicMax(reinterpret_cast<long long*>(largest), __double_as_longlong(value));
  }
}

class DeviceMaximum {
 public:
  // `launch(largest)` queues a kernel on `stream` that calls raise_to.
  template <class Launch>
  double find(cudaStream_t stream, Launch&& launch) const {
    largest_.fill_bytes(0, stream);
    launch(largest_.data());
    FLOPWISE_CUDA_LAUNCHED();
    return largest_.download().front();
  }

 private:
  DeviceBuffer<double> largest_{1};
};

}  // namespace flopwise
