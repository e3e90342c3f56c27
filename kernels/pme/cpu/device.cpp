#include "pme/cpu/device.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "core/cpu.hpp"
#include "pme/pipeline.hpp"

namespace flopwise::pme {

void cpu::Device::require_memory(std::size_t bytes) {
  constexpr std::size_t kWorthAsking = std::size_t{64} << 20;
  if (bytes < kWorthAsking) return;
  const std::size_t available = flopwise::cpu::available_bytes();
  if (bytes <= available) return;
  throw std::runtime_error(
      fmt::format("out of memory: PME needs an array of {} MB, and {} MB are free",
                  bytes / 1'000'000, available / 1'000'000));
}

void cpu::Device::exclusive_scan(const Buffer<int>& values) const {
  int* const data = values.data();
  const int count = static_cast<int>(values.size());
  std::vector<int> before(ceil_div(count, kChunk));
  for_chunks(count, [&](int begin, int end) {
    before[begin / kChunk] = std::reduce(data + begin, data + end);
  });
  int total = 0;
  for (int& chunk : before) total += std::exchange(chunk, total);
  for_chunks(count, [&](int begin, int end) {
    int sum = before[begin / kChunk];
    for (int i = begin; i < end; ++i) sum += std::exchange(data[i], sum);
  });
}

std::unique_ptr<Solver> make_cpu_solver(const Problem& problem) {
  return make_pipeline<cpu::Device>(problem);
}

}  // namespace flopwise::pme
