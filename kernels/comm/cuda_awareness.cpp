#include "comm/cuda_awareness.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "comm/mpi.hpp"

namespace flopwise::comm {
namespace {

std::optional<bool> boolean_setting(const char* name) {
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  if (MPI_T_cvar_get_index(name, &index) != MPI_SUCCESS ||
      MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) != MPI_SUCCESS) {
    return std::nullopt;
  }
  std::uint64_t value = 0;  // Wide enough for a bool or an int, whichever this release uses.
  const bool read = count == 1 && MPI_T_cvar_read(handle, &value) == MPI_SUCCESS;
  MPI_T_cvar_handle_free(&handle);
  return read ? std::optional(value != 0) : std::nullopt;
}

}  // namespace

CudaAwareness query_cuda_awareness() {
  CudaAwareness awareness;
  // Looked up by name, because not every MPI has it.
  if (void* query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support")) {
    awareness.claimed = reinterpret_cast<int (*)()>(query)() != 0;
  }
  // Never finalized: some releases of Open MPI then crash in MPI_Finalize.
  static const bool tools_started = [] {
    int provided = 0;
    return MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided) == MPI_SUCCESS;
  }();
  if (tools_started) {
    awareness.built_in = boolean_setting("opal_built_with_cuda_support");
    awareness.switched_on = boolean_setting("opal_cuda_support");
    awareness.ipc_on = boolean_setting("btl_smcuda_use_cuda_ipc");
  }
  if (const char* verdict = std::getenv("FLOPWISE_CUDA_AWARE_MPI"); verdict && *verdict != '\0') {
    awareness.proven = std::string_view(verdict) == "1";
  }
  return awareness;
}

std::string objection_to(const CudaAwareness& awareness) {
  if (awareness.proven == true) return {};
  if (awareness.built_in == true && awareness.switched_on == false) {
    return "this MPI has CUDA support, but it is switched off; set OMPI_MCA_opal_cuda_support=1";
  }
  if (awareness.claimed != true) return "this MPI does not support CUDA memory";
  if (awareness.proven == false) return "this MPI claims CUDA support, but failed a trial transfer";
  return {};
}

}  // namespace flopwise::comm
