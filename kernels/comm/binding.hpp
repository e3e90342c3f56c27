// Which GPU and which cores a rank takes. These only decide, so they can be tested on any machine.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/cpu.hpp"

namespace flopwise::comm {

// Looks up an environment variable. Null where it is unset.
using Environment = std::function<const char*(const char*)>;

// Whether mpirun, srun or the like started this process as one of its ranks.
bool started_by_launcher(const Environment& environment);

struct LocalRank {
  int rank = 0;
  std::string variable;
};

// This rank's number on its node, as the launcher gives it. It is needed before MPI_Init, because
// a CUDA-aware MPI looks for the context there.
std::optional<LocalRank> local_rank(const Environment& environment);

// The GPU for a local rank: `wanted` in turn, or all `visible` in turn where none is named.
// Throws InputError for a wanted one that is not there.
int device_for(int local_rank, int visible, const std::vector<int>& wanted);

// Share `index` of `shares` of the cores. With more shares than cores, each gets one core.
std::vector<Core> core_share(const std::vector<Core>& cores, int index, int shares);

}  // namespace flopwise::comm
