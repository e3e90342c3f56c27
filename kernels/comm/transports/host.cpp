// Between CPU ranks: MPI on the boxes themselves.
#include "comm/transports/kinds.hpp"
#include "comm/transports/mailbag.hpp"
#include "core/host_buffer.hpp"

namespace flopwise::comm {
namespace {

class HostExchange : public BoxedExchange<HostBuffer<std::byte>> {
 public:
  HostExchange(const Pattern& pattern, const Communicator& ranks)
      : BoxedExchange(pattern, ranks), bag_(layout(), ranks, kMostPerCall) {}

  void start(StreamHandle /*stream*/) override { bag_.post_all(at(0)); }
  void finish(StreamHandle /*stream*/) override { bag_.wait(); }

 private:
  Mailbag bag_;
};

}  // namespace

std::unique_ptr<Transport> open_host(const Communicator& ranks) {
  return std::make_unique<PlainTransport<HostExchange>>(ranks, ranks.size() > 1 ? "host" : "local");
}

}  // namespace flopwise::comm
