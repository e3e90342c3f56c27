// Whether this MPI may be handed device memory.
#pragma once

#include <optional>
#include <string>

namespace flopwise::comm {

// An empty value means that nothing is known.
struct CudaAwareness {
  std::optional<bool> claimed;   // MPIX_Query_cuda_support(), which UCX can make wrong either way.
  std::optional<bool> built_in;  // Open MPI's opal_built_with_cuda_support.
  std::optional<bool> switched_on;  // Open MPI's opal_cuda_support.
  std::optional<bool> ipc_on;       // Open MPI's btl_smcuda_use_cuda_ipc.
  std::optional<bool> proven;  // FLOPWISE_CUDA_AWARE_MPI: what a trial in its own launch found.
};

// MPI must be running.
CudaAwareness query_cuda_awareness();

// Why device memory must not be tried. Empty if it may.
std::string objection_to(const CudaAwareness& awareness);

}  // namespace flopwise::comm
