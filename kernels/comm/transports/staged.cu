// Through the host, which works with any MPI and any GPUs. The PCIe link bounds it, so messages go
// in pieces: one comes down from the sender's GPU while the one before goes up to the receiver's.
// Within a node both copies use the same memory. Between nodes, MPI carries each piece.
#include <algorithm>
#include <string>

#include "comm/transports/channel.hpp"
#include "comm/transports/kinds.hpp"
#include "comm/transports/mailbag.hpp"
#include "core/cuda.cuh"
#include "core/portable.hpp"

namespace flopwise::comm {
namespace {

// Long enough to hide the few microseconds that each copy costs.
constexpr std::size_t kPieceBytes = 512 << 10;

// About four pieces, of 0.5 to 2 MiB. More would cost more calls, and fewer would overlap less.
std::size_t piece_bytes_of(const Channel& channel) {
  const std::size_t quarter = round_up(channel.parcel().bytes / 4, kPieceBytes);
  return std::clamp(quarter, kPieceBytes, 4 * kPieceBytes);
}

bool is_over(const Event& event) {
  const cudaError_t status = cudaEventQuery(event);
  if (status != cudaErrorNotReady) FLOPWISE_CUDA(status);
  return status == cudaSuccess;
}

class StagedExchange : public BoxedExchange<DeviceBuffer<std::byte>> {
 public:
  StagedExchange(const Pattern& pattern, const Communicator& ranks, const Communicator& node)
      : BoxedExchange(pattern, ranks),
        ranks_(ranks),
        channels_(layout(), ranks, node),
        bag_(channels_.rest, ranks, kPieceBytes),
        staging_(bag_.outgoing().empty() && bag_.incoming().empty() ? 0 : layout().bytes) {
    // Those for other nodes come first, since they have further to go.
    for (const Mailbag::Piece& piece : bag_.outgoing()) {
      downloads_.push_back({nullptr, piece.offset, static_cast<std::size_t>(piece.bytes)});
    }
    for (Channel& channel : channels_.outgoing) {
      pin(channel);
      in_pieces(channel.parcel().bytes, piece_bytes_of(channel),
                [&](std::size_t offset, std::size_t bytes) {
                  downloads_.push_back({&channel, channel.parcel().offset + offset, bytes});
                });
    }
    for (const Channel& channel : channels_.incoming) pin(channel);
    for (const Parcel& parcel : layout().incoming) incoming_bytes_ += parcel.bytes;
  }

  // No copy may outlive the memory.
  ~StagedExchange() override {
    if (!downloads_.empty()) cudaEventSynchronize(downloads_.back().done);
    cudaStreamSynchronize(uploads_);
  }

  std::string detour() const {
    if (!channels_.shared)
      return "a node's ranks cannot share System V memory, so MPI carries their messages";
    const bool all_pinned = pinned_.size() == channels_.outgoing.size() + channels_.incoming.size();
    return all_pinned ? "" : "the driver does not pin the memory that a node's ranks share";
  }

  void start(StreamHandle stream) override {
    // Last round's uploads read the memory that is about to be written.
    uploads_.synchronize();
    uploads_.wait_for(stream);
    bag_.post_receives(staging_.data());
    for (Channel& channel : channels_.incoming) channel.begin_receiving();
    for (Channel& channel : channels_.outgoing) channel.begin_sending(ranks_);
    for (const Download& piece : downloads_) {
      std::byte* const to =
          piece.channel == nullptr
              ? &staging_[piece.offset]
              : piece.channel->message() + (piece.offset - piece.channel->parcel().offset);
      FLOPWISE_CUDA(
          cudaMemcpyAsync(to, at(piece.offset), piece.bytes, cudaMemcpyDeviceToHost, stream));
      piece.done.record(stream);
    }
  }

  void finish(StreamHandle stream) override {
    std::size_t sent = 0;
    std::size_t received_bytes = 0;
    while (sent < downloads_.size() || received_bytes < incoming_bytes_) {
      for (; sent < downloads_.size() && is_over(downloads_[sent].done); ++sent) {
        const Download& piece = downloads_[sent];
        if (piece.channel == nullptr) {
          bag_.post_send(sent, staging_.data());
        } else {
          piece.channel->publish(piece.bytes);
        }
      }
      const std::size_t bytes = upload_arrivals();
      received_bytes += bytes;
      const bool only_waits = sent == downloads_.size() && received_bytes < incoming_bytes_;
      if (bytes == 0 && only_waits) ranks_.let_others_proceed();
    }
    bag_.wait();
    uploaded_.record(uploads_);
    FLOPWISE_CUDA(cudaStreamWaitEvent(stream, uploaded_));
  }

 private:
  struct Download {
    Channel* channel;  // Null for a piece of the bag's, which has the same index there.
    std::size_t offset;
    std::size_t bytes;
    Event done = Event();
  };

  // Memory that the driver will not pin is still copied right, only more slowly.
  void pin(const Channel& channel) {
    const std::span<std::byte> memory = channel.memory();
    if (cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterDefault) == cudaSuccess) {
      pinned_.emplace_back(memory.data());
    } else {
      cudaGetLastError();
    }
  }

  // Returns how many bytes.
  std::size_t upload_arrivals() {
    std::size_t total = 0;
    const auto upload = [&](std::size_t offset, const std::byte* from, std::size_t bytes) {
      FLOPWISE_CUDA(cudaMemcpyAsync(at(offset), from, bytes, cudaMemcpyHostToDevice, uploads_));
      total += bytes;
    };
    for (Channel& channel : channels_.incoming) {
      const std::span<const std::byte> part = channel.poll();
      if (part.empty()) continue;
      upload(channel.parcel().offset + (part.data() - channel.message()), part.data(), part.size());
    }
    if (const Mailbag::Piece* piece = bag_.poll()) {
      upload(piece->offset, &staging_[piece->offset], piece->bytes);
    }
    return total;
  }

  Communicator ranks_;
  Channels channels_;
  std::vector<CudaOwner<std::byte*, cudaHostUnregister>> pinned_;
  Mailbag bag_;
  PinnedBuffer<std::byte> staging_;  // The bag's.
  std::vector<Download> downloads_;
  std::size_t incoming_bytes_ = 0;
  Stream uploads_{Stream::Priority::high};
  Event uploaded_;
};

class StagedTransport : public Transport {
 public:
  StagedTransport(const Communicator& ranks, Communicator node)
      : Transport(ranks), node_(std::move(node)) {}

  std::string_view name() const override { return name_of(TransportKind::staged); }
  std::string detour() const override { return detour_; }
  std::unique_ptr<Exchange> make_exchange(const Pattern& pattern) override {
    auto exchange = std::make_unique<StagedExchange>(pattern, ranks(), node_);
    if (detour_.empty()) detour_ = ranks().first_reason(exchange->detour());
    return exchange;
  }

 private:
  Communicator node_;
  std::string detour_;
};

}  // namespace

std::unique_ptr<Transport> open_staged(const Communicator& ranks, const Communicator& node) {
  return std::make_unique<StagedTransport>(ranks, node);
}

}  // namespace flopwise::comm
