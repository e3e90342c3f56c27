// The CPU and the memory that this process may use.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace flopwise {

struct CpuInfo {
  std::string model;
  int cores = 0;
  int hardware_threads = 0;
  int packages = 0;
  int numa_nodes = 0;
  std::size_t cache_bytes = 0;  // The last level, summed over the node.
  std::size_t memory_bytes = 0;
};

// The hardware threads of one core, by the operating system's numbers.
using Core = std::vector<int>;

namespace cpu {

const CpuInfo& describe();

// The cores that this process was allowed at its start, with neighbours next to each other.
const std::vector<Core>& allowed_cores();

// The cores' worth of time that a container grants. Infinity without a quota.
double core_quota();

// What can be allocated without swapping or passing a container's limit.
std::size_t available_bytes();

// Runs OpenMP with `threads` threads, kept to `cores`. With a thread for each core, all but the
// main one are pinned, so that each stays beside the memory that it first touched.
void start_threads(const std::vector<Core>& cores, int threads);

}  // namespace cpu
}  // namespace flopwise
