// Two ranks that send a message back and forth between their GPUs.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "comm/mpi.hpp"
#include "comm/payload.hpp"
#include "core/cuda.cuh"
#include "probe/probes.hpp"

namespace flopwise::probe {

class Pair {
 public:
  // Collective. Rank 0 and the next rank on its node, or the first on another. Empty for the other
  // ranks, and where there is no such partner.
  static std::optional<Pair> of(const comm::Communicator& ranks, bool same_node) {
    const std::vector<int> nodes = ranks.gather_all(ranks.node().gather_all(ranks.rank()).front());
    int partner = 1;
    while (partner < ranks.size() && (nodes[partner] == 0) != same_node) ++partner;
    const bool member = partner < ranks.size() && (ranks.rank() == 0 || ranks.rank() == partner);
    const comm::Communicator group = ranks.split(member ? 1 : 0);
    return member ? std::optional(Pair(group)) : std::nullopt;
  }

  bool leads() const { return ranks_.rank() == 0; }
  bool both(bool value) const { return ranks_.all(value); }
  std::uint32_t own_seed() const { return comm::payload_seed(ranks_.rank(), other(), 0); }
  std::uint32_t other_seed() const { return comm::payload_seed(other(), ranks_.rank(), 0); }

  void send(const void* data, int count, MPI_Datatype type) const {
    MPI_Send(data, count, type, other(), 0, ranks_.handle().comm);
  }
  void receive(void* data, int count, MPI_Datatype type) const {
    MPI_Recv(data, count, type, other(), 0, ranks_.handle().comm, MPI_STATUS_IGNORE);
  }

  // What an application does whose MPI cannot take device memory.
  void send_staged(const void* data, const PinnedBuffer<std::byte>& host) const {
    FLOPWISE_CUDA(cudaMemcpy(host.data(), data, host.size(), cudaMemcpyDeviceToHost));
    send(host.data(), static_cast<int>(host.size()), MPI_BYTE);
  }
  void receive_staged(void* data, const PinnedBuffer<std::byte>& host) const {
    receive(host.data(), static_cast<int>(host.size()), MPI_BYTE);
    FLOPWISE_CUDA(cudaMemcpy(data, host.data(), host.size(), cudaMemcpyHostToDevice));
  }

  template <class Send, class Receive>
  double one_way_seconds(int rounds, Send&& send_one, Receive&& receive_one) const {
    // MPI knows nothing of the kernels that fill the buffers.
    FLOPWISE_CUDA(cudaDeviceSynchronize());
    ranks_.barrier();
    return 0.5 * best_seconds(rounds, [&] {
             if (leads()) send_one();
             receive_one();
             if (!leads()) send_one();
           });
  }

 private:
  explicit Pair(comm::Communicator ranks) : ranks_(std::move(ranks)) {}
  int other() const { return 1 - ranks_.rank(); }

  comm::Communicator ranks_;
};

}  // namespace flopwise::probe
