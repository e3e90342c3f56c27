#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <random>
#include <vector>

namespace {

// Raise this to 110, and `checksum` is 10% slower.
constexpr int kRounds = 100;

std::vector<std::uint32_t> shuffled(std::size_t count) {
  std::vector<std::uint32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  std::shuffle(values.begin(), values.end(), std::mt19937(1));
  return values;
}

void checksum(benchmark::State& state) {
  const auto values = shuffled(256);
  for (auto _ : state) {
    std::uint64_t sum = 1;
    for (int round = 0; round < kRounds; ++round) {
      for (const std::uint32_t value : values) sum = (sum ^ value) * 0x9e3779b97f4a7c15;
    }
    benchmark::DoNotOptimize(sum);
  }
}

void sort(benchmark::State& state) {
  const auto values = shuffled(state.range(0));
  for (auto _ : state) {
    auto copy = values;
    std::sort(copy.begin(), copy.end());
    benchmark::DoNotOptimize(copy.data());
  }
}

void count_keys(benchmark::State& state) {
  const auto values = shuffled(2048);
  for (auto _ : state) {
    std::map<std::uint32_t, int> counts;
    for (const std::uint32_t value : values) ++counts[value % 1000];
    benchmark::DoNotOptimize(counts.size());
  }
}

BENCHMARK(checksum);
BENCHMARK(sort)->Arg(4096)->Arg(32768);
BENCHMARK(count_keys);

}  // namespace
