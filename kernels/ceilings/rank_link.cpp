// Ping-pong between two ranks. Each hop packs the message that came in into the one that goes out,
// as a halo exchange packs a face; with IPC that kernel is the transfer. It also changes every
// word, so the last message is right only if every byte of every hop was.
#include "ceilings/ceiling.hpp"
#include "comm/payload.hpp"
#include "core/gpu.hpp"

namespace flopwise::ceilings {
namespace {

class RankLink : public Ceiling {
 public:
  RankLink(Backend backend, comm::Transport& transport, RankPair pair, std::size_t bytes)
      : backend_(backend), bytes_(bytes), rank_(transport.ranks().rank()), pair_(pair) {
    out_ = transport.make_exchange(one_way(pair.first, pair.second));
    back_ = transport.make_exchange(one_way(pair.second, pair.first));
    if constexpr (kWithCuda) {
      if (backend == Backend::gpu) stream_ = gpu::make_stream();
    }
  }

  void reset() override {
    if (!takes_part()) return;
    hop(*back_, pair_.second, [&](std::byte* outbox) {
      comm::write_payload(backend_, outbox, bytes_, 0, stream_.get());
    });
    synchronize();
  }

  void run(std::int64_t iterations) override {
    if (!takes_part()) return;
    for (std::int64_t iteration = 0; iteration < iterations; ++iteration) {
      relay(*back_, *out_, pair_.first);
      relay(*out_, *back_, pair_.second);
    }
    synchronize();
  }

  double error(std::int64_t iterations) override {
    if (rank_ != pair_.first) return 0;
    const auto hops = static_cast<std::uint32_t>(2 * iterations);
    return static_cast<double>(
        comm::wrong_bytes(backend_, back_->inbox(0), bytes_, hops, stream_.get()));
  }

  double items() const override { return takes_part() ? 1 : 0; }

 private:
  bool takes_part() const { return rank_ == pair_.first || rank_ == pair_.second; }

  comm::Pattern one_way(int from, int to) const {
    comm::Pattern pattern;
    if (rank_ == from) pattern.sends.push_back({to, 0, bytes_});
    if (rank_ == to) pattern.receives.push_back({from, 0, bytes_});
    return pattern;
  }

  template <class Fill>
  void hop(comm::Exchange& exchange, int sender, Fill&& fill) {
    exchange.open(stream_.get());
    if (rank_ == sender) fill(exchange.outbox(0));
    exchange.start(stream_.get());
    exchange.finish(stream_.get());
  }

  void relay(const comm::Exchange& from, comm::Exchange& to, int sender) {
    hop(to, sender, [&](std::byte* outbox) {
      comm::relay_payload(backend_, outbox, from.inbox(0), bytes_, stream_.get());
    });
  }

  void synchronize() const {
    if constexpr (kWithCuda) {
      if (stream_) gpu::synchronize(stream_.get());
    }
  }

  Backend backend_;
  std::size_t bytes_;
  int rank_;
  RankPair pair_;
  std::unique_ptr<comm::Exchange> out_;
  std::unique_ptr<comm::Exchange> back_;
  std::shared_ptr<CUstream_st> stream_;
};

}  // namespace

std::unique_ptr<Ceiling> make_rank_link(Backend backend, comm::Transport& transport, RankPair pair,
                                        std::size_t bytes) {
  return std::make_unique<RankLink>(backend, transport, pair, bytes);
}

}  // namespace flopwise::ceilings
