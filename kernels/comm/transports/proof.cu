#include <string>

#include "comm/payload.hpp"
#include "comm/transports/kinds.hpp"
#include "core/cuda.cuh"
#include "core/error.hpp"

namespace flopwise::comm {

void prove_on_gpu(Transport& transport) {
  // MPI takes different paths for short and long messages, and either can be broken alone.
  constexpr std::size_t kSizes[] = {64, 256 << 10};
  // Every pair on a node, and enough beyond it, without growing with a large job.
  constexpr int kMostPeers = 16;

  const Communicator& ranks = transport.ranks();
  const int me = ranks.rank();
  Pattern pattern;
  for (int shift = 1; shift < std::min(ranks.size(), kMostPeers + 1); ++shift) {
    for (int tag = 0; tag < 2; ++tag) {
      pattern.sends.push_back({(me + shift) % ranks.size(), tag, kSizes[tag]});
      pattern.receives.push_back({(me + ranks.size() - shift) % ranks.size(), tag, kSizes[tag]});
    }
  }
  const auto exchange = transport.make_exchange(pattern);
  const Stream stream;
  std::string fault;
  // Twice, since the second round is the first to reuse a box.
  for (int round = 0; round < 2; ++round) {
    exchange->open(stream);
    for (std::size_t i = 0; i < pattern.sends.size(); ++i) {
      const Message& send = pattern.sends[i];
      write_payload(Backend::gpu, exchange->outbox(i), send.bytes,
                    payload_seed(me, send.peer, round), stream);
    }
    exchange->start(stream);
    exchange->finish(stream);
    for (std::size_t i = 0; i < pattern.receives.size(); ++i) {
      const Message& receive = pattern.receives[i];
      if (wrong_bytes(Backend::gpu, exchange->inbox(i), receive.bytes,
                      payload_seed(receive.peer, me, round), stream) > 0) {
        fault = "a trial message from rank " + std::to_string(receive.peer) + " reached rank " +
                std::to_string(me) + " with wrong bytes";
      }
    }
  }
  fault = ranks.first_reason(fault);
  if (!fault.empty()) throw Unavailable(fault);
}

}  // namespace flopwise::comm
