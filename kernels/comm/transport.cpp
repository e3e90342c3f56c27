#include "comm/transport.hpp"

#include <cstdlib>
#include <string>

#include "comm/cuda_awareness.hpp"
#include "comm/transports/kinds.hpp"
#include "comm/trial_guard.hpp"
#include "core/error.hpp"
#include "core/gpu.hpp"

namespace flopwise::comm {
namespace {

constexpr std::array<std::string_view, 5> kNames{"auto", "staged", "mpi", "ipc", "nccl"};

// Generous, because NCCL can take many seconds to start.
constexpr unsigned kTrialSeconds = 60;

// A trial that crashes or hangs cannot be survived, so the harness first makes it in a launch of
// its own.
[[maybe_unused]] bool failed_before(TransportKind kind) {
  const char* broken = std::getenv("FLOPWISE_BROKEN_TRANSPORTS");
  return broken != nullptr && std::string_view(broken).find(name_of(kind)) != std::string::npos;
}

std::unique_ptr<Transport> open_proven([[maybe_unused]] const Communicator& ranks,
                                       [[maybe_unused]] TransportKind kind) {
  if constexpr (kWithCuda) {
    if (ranks.size() == 1) return open_local_gpu(ranks);
    const std::string subject = "transport " + std::string(name_of(kind)) + " cannot work here";
    ranks.barrier();  // A rank that is merely late must not run the others' clocks down.
    const TrialGuard guard(subject, kTrialSeconds);
    try {
      std::unique_ptr<Transport> transport;
      if (!ranks.all(!failed_before(kind))) throw Unavailable("a trial transfer crashed or hung");
      if (kind == TransportKind::staged) {
        transport = open_staged(ranks, ranks.node());
      } else if (kind == TransportKind::ipc) {
        transport = open_ipc(ranks);
      } else if (kind == TransportKind::mpi) {
        const std::string objection = ranks.first_reason(objection_to(query_cuda_awareness()));
        if (!objection.empty()) throw Unavailable(objection);
        transport = open_cuda_aware_mpi(ranks);
      } else if constexpr (kWithNccl) {
        transport = open_nccl(ranks);
      } else {
        throw Unavailable("built without NCCL");
      }
      prove_on_gpu(*transport);
      return transport;
    } catch (const Unavailable& reason) {
      throw Unavailable(subject + ": " + reason.what());
    }
  }
  throw Unavailable(kNoCudaBuild);
}

bool suits(const Communicator& ranks, TransportKind kind) {
  if constexpr (kWithCuda) {
    // Ranks that take turns on one GPU lose a time slice at every wait on the device.
    const bool shared = ranks.count_distinct(gpu::current().uuid) < ranks.size();
    if (shared && !ranks.all(gpu::under_mps())) return false;
  }
  // A failed trial of MPI cannot be survived, so its claim is not enough to try it unasked.
  return kind != TransportKind::mpi ||
         (ranks.size() > 1 && ranks.all(query_cuda_awareness().proven == true));
}

std::unique_ptr<Transport> open_best(const Communicator& ranks) {
  for (const TransportKind kind : {TransportKind::ipc, TransportKind::mpi, TransportKind::nccl}) {
    if (!suits(ranks, kind)) continue;
    try {
      return open_proven(ranks, kind);
    } catch (const Unavailable&) {
      continue;
    }
  }
  return open_proven(ranks, TransportKind::staged);
}

}  // namespace

std::string_view name_of(TransportKind kind) { return kNames.at(static_cast<std::size_t>(kind)); }

TransportKind transport_named(std::string_view name) {
  for (std::size_t kind = 0; kind < kNames.size(); ++kind) {
    if (kNames[kind] == name) return static_cast<TransportKind>(kind);
  }
  throw InputError("unknown transport '" + std::string(name) +
                   "': choose auto, staged, mpi, ipc or nccl");
}

std::unique_ptr<Transport> open_transport(const Communicator& ranks, Backend backend,
                                          TransportKind kind) {
  if (backend == Backend::cpu) return open_host(ranks);
  return kind == TransportKind::automatic ? open_best(ranks) : open_proven(ranks, kind);
}

}  // namespace flopwise::comm
