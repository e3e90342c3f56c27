// GPU transports that leave the sending to MPI. Both block the host in finish(), since MPI knows
// nothing of streams.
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

// Works with any MPI. Messages go in pieces, so that the copy down, the send and the copy up of
// different pieces run at the same time.
class StagedExchange : public DeviceExchange {
 public:
  StagedExchange(const Pattern& pattern, const Communicator& ranks)
      : DeviceExchange(pattern, ranks),
        bag_(layout(), ranks, kPieceBytes),
        staging_(layout().bytes),
        downloaded_(bag_.outgoing().size()) {}

  void start(StreamHandle stream) override {
    // Last round's uploads read the staging memory that MPI is about to write.
    uploads_.synchronize();
    uploads_.wait_for(stream);
    bag_.post_receives(staging_.data());
    for (std::size_t i = 0; i < downloaded_.size(); ++i) {
      const Mailbag::Piece& piece = bag_.outgoing()[i];
      FLOPWISE_CUDA(cudaMemcpyAsync(&staging_[piece.offset], at(piece.offset), piece.bytes,
                                    cudaMemcpyDeviceToHost, stream));
      downloaded_[i].record(stream);
    }
  }

  void finish(StreamHandle stream) override {
    std::size_t sent = 0;
    std::size_t received = 0;
    while (sent < downloaded_.size() || received < bag_.incoming().size()) {
      if (sent < downloaded_.size() && is_over(downloaded_[sent])) {
        bag_.post_send(sent++, staging_.data());
      } else if (const Mailbag::Piece* piece = bag_.poll()) {
        FLOPWISE_CUDA(cudaMemcpyAsync(at(piece->offset), &staging_[piece->offset], piece->bytes,
                                      cudaMemcpyHostToDevice, uploads_));
        ++received;
      }
    }
    bag_.wait();
    uploaded_.record(uploads_);
    FLOPWISE_CUDA(cudaStreamWaitEvent(stream, uploaded_));
  }

 private:
  // Long enough to hide the few microseconds that each copy costs.
  static constexpr std::size_t kPieceBytes = 512 << 10;

  static bool is_over(const Event& event) {
    const cudaError_t status = cudaEventQuery(event);
    if (status != cudaErrorNotReady) FLOPWISE_CUDA(status);
    return status == cudaSuccess;
  }

  Mailbag bag_;
  PinnedBuffer<std::byte> staging_;
  std::vector<Event> downloaded_;
  Stream uploads_{Stream::Priority::high};
  Event uploaded_;
};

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

std::unique_ptr<Transport> open_staged(const Communicator& ranks) {
  return std::make_unique<PlainTransport<StagedExchange>>(ranks, name_of(TransportKind::staged));
}

std::unique_ptr<Transport> open_cuda_aware_mpi(const Communicator& ranks) {
  return std::make_unique<PlainTransport<CudaAwareExchange>>(ranks, name_of(TransportKind::mpi));
}

}  // namespace flopwise::comm
