// CUDA IPC: a rank's outbox is its peer's inbox, so the kernel that packs a message delivers it.
//
// Each message has two flags, one at either end. The receiver raises the sender's when the inbox
// is free, the sender raises the receiver's when it is full, and each end lowers its own after
// waiting for it. Streams do this themselves: the host never waits, and no kernel spins, which on
// a shared GPU would burn the time slice that the peer needs. The values never change, so a CUDA
// graph can replay them.
//
// A stream's write of a flag follows a system-wide fence, so the message reaches the peer first. A
// device that may still reorder what it received says that it can flush remote writes, and there
// the wait for a full inbox also flushes.
#include <cuda.h>

#include <algorithm>
#include <exception>
#include <map>
#include <stdexcept>
#include <string>

#include "comm/transports/boxes.hpp"
#include "comm/transports/kinds.hpp"
#include "core/cuda.cuh"
#include "core/error.hpp"

namespace flopwise::comm {
namespace {

class FlagScript {
 public:
  void write(std::byte* flag, unsigned value) {
    CUstreamBatchMemOpParams& step = steps_.emplace_back();
    step.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    step.writeValue.address = reinterpret_cast<CUdeviceptr>(flag);
    step.writeValue.value = value;
  }

  void wait_and_lower(std::byte* flag, bool flush = false) {
    CUstreamBatchMemOpParams& step = steps_.emplace_back();
    step.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
    step.waitValue.address = reinterpret_cast<CUdeviceptr>(flag);
    step.waitValue.value = 1;
    step.waitValue.flags = CU_STREAM_WAIT_VALUE_EQ | (flush ? CU_STREAM_WAIT_VALUE_FLUSH : 0);
    write(flag, 0);
  }

  void enqueue(cudaStream_t stream) {
    static const auto run_batch =
        reinterpret_cast<decltype(&cuStreamBatchMemOp)>(driver_function("cuStreamBatchMemOp_v2"));
    constexpr std::size_t kMostPerBatch = 255;
    for (std::size_t first = 0; first < steps_.size(); first += kMostPerBatch) {
      const auto count = static_cast<unsigned>(std::min(kMostPerBatch, steps_.size() - first));
      if (const CUresult status = run_batch(stream, count, &steps_[first], 0)) {
        throw std::runtime_error("cuStreamBatchMemOp failed with error " + std::to_string(status));
      }
    }
  }

 private:
  std::vector<CUstreamBatchMemOpParams> steps_;
};

struct FlaggedEnd : End {
  std::size_t flag_offset;
};

class IpcExchange : public Exchange {
 public:
  IpcExchange(const Pattern& pattern, const Communicator& ranks) : ranks_(ranks) {
    const BoxLayout layout(pattern, ranks.rank());
    std::vector<FlaggedEnd> mine;
    std::size_t bytes = layout.inbox_bytes;
    // Receives first: open() must raise the peers' flags before it waits for its own.
    for (const bool sends : {false, true}) {
      for (const Parcel& parcel : sends ? layout.outgoing : layout.incoming) {
        mine.push_back({{ranks.rank(), sends, parcel}, bytes});
        bytes += kFlagBytes;
      }
    }
    memory_ = DeviceBuffer<std::byte>(bytes + kFlagBytes);
    memory_.fill_bytes(0, nullptr);
    FLOPWISE_CUDA(cudaDeviceSynchronize());
    map_peers(mine);

    for (const std::size_t offset : layout.inbox_offsets) inboxes_.push_back(own(offset));
    for (const std::size_t offset : layout.outbox_offsets) {
      outboxes_.push_back(own(std::min(offset, layout.inbox_bytes)));
    }
    const std::vector<FlaggedEnd> all = ranks.concatenate(std::span<const FlaggedEnd>(mine));
    for (const FlaggedEnd& end : mine) connect(end, other_end(end, all));
  }

  ~IpcExchange() override {
    if (std::uncaught_exceptions() > 0) return;
    // No rank may free memory that another still writes to or has mapped.
    cudaDeviceSynchronize();
    peers_.clear();
    ranks_.barrier();
  }

  void open(StreamHandle stream) override { opening_.enqueue(stream); }
  void start(StreamHandle stream) override { starting_.enqueue(stream); }
  void finish(StreamHandle stream) override { finishing_.enqueue(stream); }
  bool recordable() const override { return true; }

 private:
  static constexpr std::size_t kFlagBytes = 128;

  std::byte* own(std::size_t offset) const { return memory_.data() + offset; }

  void map_peers(const std::vector<FlaggedEnd>& mine) {
    cudaIpcMemHandle_t handle{};
    cudaError_t status = cudaIpcGetMemHandle(&handle, memory_.data());
    const std::vector<cudaIpcMemHandle_t> handles = ranks_.gather_all(handle);
    refuse_on(status, "cannot share its memory");
    for (const FlaggedEnd& end : mine) {
      if (status != cudaSuccess || peers_.contains(end.parcel.peer)) continue;
      void* mapped = nullptr;
      status =
          cudaIpcOpenMemHandle(&mapped, handles[end.parcel.peer], cudaIpcMemLazyEnablePeerAccess);
      peers_[end.parcel.peer].reset(static_cast<std::byte*>(mapped));
    }
    refuse_on(status,
              "cannot map a peer's memory; the GPUs may lack peer access, or be hidden from each "
              "other, as Slurm's --gpus-per-task does");
  }

  void refuse_on(cudaError_t status, const std::string& what) const {
    cudaGetLastError();
    const std::string reason = ranks_.first_reason(
        status == cudaSuccess ? ""
                              : "rank " + std::to_string(ranks_.rank()) + " " + what + " (" +
                                    cudaGetErrorString(status) + ")");
    if (!reason.empty()) throw Unavailable(reason);
  }

  void connect(const FlaggedEnd& end, const FlaggedEnd& other) {
    std::byte* const peer = peers_.at(other.owner).get();
    if (end.sends) {
      outboxes_[end.parcel.index] = peer + other.parcel.offset;
      opening_.wait_and_lower(own(end.flag_offset));
      starting_.write(peer + other.flag_offset, 1);
    } else {
      opening_.write(peer + other.flag_offset, 1);
      finishing_.wait_and_lower(own(end.flag_offset),
                                device_attribute(cudaDevAttrCanFlushRemoteWrites) != 0);
    }
  }

  Communicator ranks_;
  DeviceBuffer<std::byte> memory_;  // The inboxes, then the flags.
  std::map<int, CudaOwner<std::byte*, cudaIpcCloseMemHandle>> peers_;
  FlagScript opening_;
  FlagScript starting_;
  FlagScript finishing_;
};

}  // namespace

std::unique_ptr<Transport> open_ipc(const Communicator& ranks) {
  if (ranks.node().size() != ranks.size()) {
    throw Unavailable("the ranks are on several nodes, and CUDA IPC works within one");
  }
  return std::make_unique<PlainTransport<IpcExchange>>(ranks, name_of(TransportKind::ipc));
}

}  // namespace flopwise::comm
