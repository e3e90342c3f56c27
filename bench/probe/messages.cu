// Trial messages between ranks' GPUs: handed to MPI, and through each of flopwise's transports.
#include "comm/transport.hpp"
#include "core/error.hpp"
#include "probe/pair.cuh"

namespace flopwise::probe {
namespace {

constexpr int kBytes = 4 << 20;
constexpr int kRounds = 10;

void try_messages(const Pair& pair, bool same_node) {
  const DeviceBuffer<std::byte> outbox(kBytes);
  const DeviceBuffer<std::byte> inbox(kBytes);
  const PinnedBuffer<std::byte> host(kBytes);
  comm::write_payload(Backend::gpu, outbox.data(), kBytes, pair.own_seed(), nullptr);

  const auto measure = [&](const std::string& memory, auto&& send, auto&& receive) {
    if (pair.leads()) {
      announce("sending " + memory + " memory " + (same_node ? "within a node" : "between nodes"));
    }
    inbox.fill_bytes(0, nullptr);
    const double seconds = pair.one_way_seconds(kRounds, send, receive);
    const bool verified = pair.both(
        comm::wrong_bytes(Backend::gpu, inbox.data(), kBytes, pair.other_seed(), nullptr) == 0);
    if (!pair.leads()) return;
    report("message", {{"memory", memory},
                       {"same_node", same_node},
                       {"bytes", std::int64_t{kBytes}},
                       {"seconds", seconds},
                       {"verified", verified}});
  };
  measure(
      "host", [&] { pair.send_staged(outbox.data(), host); },
      [&] { pair.receive_staged(inbox.data(), host); });
  measure(
      "device", [&] { pair.send(outbox.data(), kBytes, MPI_BYTE); },
      [&] { pair.receive(inbox.data(), kBytes, MPI_BYTE); });
}

// Every rank sends to the next, around a ring.
bench::Fields try_ring(comm::Transport& transport) {
  const comm::Communicator& ranks = transport.ranks();
  const int next = (ranks.rank() + 1) % ranks.size();
  const int previous = (ranks.rank() + ranks.size() - 1) % ranks.size();
  const auto exchange = transport.make_exchange({{{next, 0, kBytes}}, {{previous, 0, kBytes}}});
  const Stream stream;
  int round = 0;
  const double seconds = best_seconds(kRounds, [&] {
    ranks.barrier();
    exchange->open(stream);
    comm::write_payload(Backend::gpu, exchange->outbox(0), kBytes,
                        comm::payload_seed(ranks.rank(), next, ++round), stream);
    exchange->start(stream);
    exchange->finish(stream);
    stream.synchronize();
  });
  const std::size_t wrong =
      comm::wrong_bytes(Backend::gpu, exchange->inbox(0), kBytes,
                        comm::payload_seed(previous, ranks.rank(), round), stream);
  return {{"used", std::string(transport.name())},
          {"detour", transport.detour()},
          {"bytes", std::int64_t{kBytes}},
          {"seconds", ranks.max(seconds)},
          {"verified", ranks.all(wrong == 0)}};
}

}  // namespace

void probe_mpi(const comm::Communicator& ranks) {
  for (const bool same_node : {true, false}) {
    if (const std::optional<Pair> pair = Pair::of(ranks, same_node)) try_messages(*pair, same_node);
  }
}

void probe_transports(const comm::Communicator& ranks) {
  using Kind = comm::TransportKind;
  // NCCL comes last, since it can take longer to start than the probe is given.
  for (const Kind kind : {Kind::staged, Kind::ipc, Kind::mpi, Kind::automatic, Kind::nccl}) {
    const std::string name(comm::name_of(kind));
    if (ranks.rank() == 0) announce("trying transport " + name);
    bench::Fields fields;
    try {
      fields = try_ring(*comm::open_transport(ranks, Backend::gpu, kind));
    } catch (const Unavailable& reason) {
      fields = {{"refusal", std::string(reason.what())}};
    }
    fields.emplace_back("name", name);
    if (ranks.rank() == 0) report("transport", fields);
  }
}

}  // namespace flopwise::probe
