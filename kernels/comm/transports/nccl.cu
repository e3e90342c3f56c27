// NCCL's grouped sends and receives, queued on the caller's stream. NCCL has no tags, and matches
// the messages between two ranks in the order that BoxLayout gives both of them.
#include <nccl.h>

#include <cstdlib>
#include <exception>
#include <string>

#include "comm/transports/boxes.hpp"
#include "comm/transports/kinds.hpp"
#include "core/cuda.cuh"
#include "core/error.hpp"
#include "core/gpu.hpp"

#define FLOPWISE_NCCL(call) check_nccl((call), #call, __LINE__)

namespace flopwise::comm {
namespace {

void check_nccl(ncclResult_t status, const char* call, int line) {
  if (status != ncclSuccess) throw_gpu_error(ncclGetErrorString(status), call, __FILE__, line);
}

class NcclExchange : public BoxedExchange<DeviceBuffer<std::byte>> {
 public:
  NcclExchange(const Pattern& pattern, const Communicator& ranks, ncclComm_t nccl)
      : BoxedExchange(pattern, ranks), nccl_(nccl) {}

  // A send waits for its receive, so queuing in start() would need ranks to agree on that order
  // too.
  void finish(StreamHandle stream) override {
    FLOPWISE_NCCL(ncclGroupStart());
    for (const Parcel& parcel : layout().outgoing) {
      FLOPWISE_NCCL(
          ncclSend(at(parcel.offset), parcel.bytes, ncclChar, parcel.peer, nccl_, stream));
    }
    for (const Parcel& parcel : layout().incoming) {
      FLOPWISE_NCCL(
          ncclRecv(at(parcel.offset), parcel.bytes, ncclChar, parcel.peer, nccl_, stream));
    }
    FLOPWISE_NCCL(ncclGroupEnd());
  }

 private:
  ncclComm_t nccl_;
};

class NcclTransport : public Transport {
 public:
  explicit NcclTransport(const Communicator& ranks) : Transport(ranks) {
    ncclUniqueId id{};
    refuse_on(ranks.rank() == 0 ? ncclGetUniqueId(&id) : ncclSuccess);
    ranks.broadcast_bytes(&id, sizeof id, 0);
    refuse_on(ncclCommInitRank(&nccl_, ranks.size(), id, ranks.rank()));
  }

  ~NcclTransport() override {
    if (std::uncaught_exceptions() == 0) ncclCommDestroy(nccl_);
  }

  std::string_view name() const override { return name_of(TransportKind::nccl); }
  std::unique_ptr<Exchange> make_exchange(const Pattern& pattern) override {
    return std::make_unique<NcclExchange>(pattern, ranks(), nccl_);
  }

 private:
  void refuse_on(ncclResult_t status) const {
    const std::string reason =
        ranks().first_reason(status == ncclSuccess ? "" : ncclGetErrorString(status));
    if (!reason.empty()) throw Unavailable("NCCL does not start: " + reason);
  }

  ncclComm_t nccl_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> open_nccl(const Communicator& ranks) {
  const char* host_id = std::getenv("NCCL_HOSTID");
  if (ranks.count_distinct(gpu::current().uuid + (host_id != nullptr ? host_id : "")) <
      ranks.size()) {
    throw Unavailable("NCCL needs a GPU for each rank, and these ranks share one");
  }
  return std::make_unique<NcclTransport>(ranks);
}

}  // namespace flopwise::comm
