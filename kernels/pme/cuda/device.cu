#include "pme/cuda/device.cuh"

#include <cub/device/device_scan.cuh>

#include "pme/pipeline.hpp"

namespace flopwise::pme {

void cuda::Device::exclusive_scan(const Buffer<int>& values) {
  const int count = static_cast<int>(values.size());
  std::size_t bytes = 0;
  FLOPWISE_CUDA(cub::DeviceScan::ExclusiveSum(nullptr, bytes, values.data(), count, stream()));
  if (scan_storage_.empty() || bytes > scan_storage_.back().size()) {
    scan_storage_.push_back(allocate<std::byte>(bytes));
  }
  FLOPWISE_CUDA(cub::DeviceScan::ExclusiveSum(scan_storage_.back().data(), bytes, values.data(),
                                              count, stream()));
}

StageSeconds cuda::Device::stage_seconds() {
  StageSeconds seconds{};
  const Event* previous = &*stages_began_;
  for (const auto& [stage, end] : stage_ends_) {
    seconds[static_cast<int>(stage)] += end.seconds_since(*previous);
    previous = &end;
  }
  stages_began_.reset();
  stage_ends_.clear();
  return seconds;
}

std::unique_ptr<Solver> make_cuda_solver(const Problem& problem) {
  return make_pipeline<cuda::Device>(problem);
}

}  // namespace flopwise::pme
