// The transports themselves. Each opener is collective, and throws Unavailable with the reason.
#pragma once

#include <memory>

#include "comm/transport.hpp"

namespace flopwise::comm {

std::unique_ptr<Transport> open_host(const Communicator& ranks);

// With kWithCuda only.
std::unique_ptr<Transport> open_local_gpu(const Communicator& ranks);
// `node` holds the ranks that can share memory with this one.
std::unique_ptr<Transport> open_staged(const Communicator& ranks, const Communicator& node);
std::unique_ptr<Transport> open_cuda_aware_mpi(const Communicator& ranks);
std::unique_ptr<Transport> open_ipc(const Communicator& ranks);

// With kWithNccl only.
std::unique_ptr<Transport> open_nccl(const Communicator& ranks);

// Sends device memory between the ranks, and throws Unavailable unless every byte arrives.
// With kWithCuda only.
void prove_on_gpu(Transport& transport);

}  // namespace flopwise::comm
