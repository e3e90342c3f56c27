// GPU transports that leave the boxes where they are: for one rank, and for a CUDA-aware MPI.
#include "comm/transports/kinds.hpp"
#include "comm/transports/mailbag.hpp"
#include "core/cuda.cuh"

namespace flopwise::comm {
namespace {

using DeviceExchange = BoxedExchange<DeviceBuffer<std::byte>>;

class LocalExchange : public DeviceExchange {
 public:
  using DeviceExchange::DeviceExchange;
  bool recordable() const override { return true; }
};

// It blocks the host in finish(), since MPI knows nothing of streams.
class CudaAwareExchange : public DeviceExchange {
 public:
  CudaAwareExchange(const Pattern& pattern, const Communicator& ranks)
      : DeviceExchange(pattern, ranks), bag_(layout(), ranks, kMostPerCall) {}

  void start(StreamHandle stream) override { filled_.record(stream); }

  void finish(StreamHandle /*stream*/) override {
    filled_.synchronize();
    bag_.post_all(at(0));
    bag_.wait();
  }

 private:
  Mailbag bag_;
  Event filled_;
};

}  // namespace

std::unique_ptr<Transport> open_local_gpu(const Communicator& ranks) {
  return std::make_unique<PlainTransport<LocalExchange>>(ranks, "local");
}

std::unique_ptr<Transport> open_cuda_aware_mpi(const Communicator& ranks) {
  return std::make_unique<PlainTransport<CudaAwareExchange>>(ranks, name_of(TransportKind::mpi));
}

}  // namespace flopwise::comm
