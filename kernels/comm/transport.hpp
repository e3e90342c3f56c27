// Bulk traffic between ranks, behind one interface for host and device memory.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "comm/communicator.hpp"
#include "core/backend.hpp"

namespace flopwise::comm {

struct Message {
  int peer = 0;           // May be this rank: its outbox is then its inbox, and nothing is copied.
  int tag = 0;            // 0 to 32767. Tells apart messages between the same two ranks.
  std::size_t bytes = 0;  // May be 0.
};

struct Pattern {
  std::vector<Message> sends;
  std::vector<Message> receives;
};

// One pattern of messages, repeated in rounds. Each round, on every rank that has a message:
//
//   open(stream);    work queued before this has finished reading the last round's inboxes
//   ...              fill the outboxes, by work on `stream`
//   start(stream);   the outboxes leave once that work is done. A sender that is two rounds ahead
//                    of its receiver may wait here.
//   ...              queue unrelated work here, on another stream, to overlap it
//   finish(stream);  later work on `stream` sees the inboxes. May block the host.
//
// A rank that only sends must call finish too, and ranks must finish their exchanges in the same
// order. The boxes belong to the exchange, never move, and are aligned to 256 bytes. An outbox may
// be another GPU's memory: write it once, and do not read or accumulate in it.
// Destroying an exchange is collective, like making it.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  // By position in the pattern's sends and receives.
  template <class T = std::byte>
  T* outbox(std::size_t index) const {
    return reinterpret_cast<T*>(outboxes_[index]);
  }
  template <class T = std::byte>
  const T* inbox(std::size_t index) const {
    return reinterpret_cast<const T*>(inboxes_[index]);
  }

  virtual void open(StreamHandle /*stream*/) {}
  virtual void start(StreamHandle stream) = 0;
  virtual void finish(StreamHandle stream) = 0;

  // Whether a round only queues work, so that a CUDA graph can record it. The same on all ranks.
  virtual bool recordable() const { return false; }

 protected:
  std::vector<std::byte*> outboxes_;
  std::vector<std::byte*> inboxes_;
};

enum class TransportKind { automatic, staged, mpi, ipc, nccl };

inline constexpr std::array kGpuTransports{TransportKind::staged, TransportKind::mpi,
                                           TransportKind::ipc, TransportKind::nccl};

std::string_view name_of(TransportKind kind);
// Throws InputError for an unknown name.
TransportKind transport_named(std::string_view name);

class Transport {
 public:
  explicit Transport(Communicator ranks) : ranks_(std::move(ranks)) {}
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  const Communicator& ranks() const { return ranks_; }

  // What result rows record: a kind's name, "host" for CPU ranks, or "local" for a single rank.
  virtual std::string_view name() const = 0;

  // Why some exchange so far took a slower path than the name promises. Empty if none did.
  virtual std::string detour() const { return {}; }

  // Collective over all the ranks, even those with an empty pattern. The transport must outlive it.
  virtual std::unique_ptr<Exchange> make_exchange(const Pattern& pattern) = 0;

 private:
  Communicator ranks_;
};

// Collective. The boxes of its exchanges are in the memory of `backend`; `kind` matters to GPUs
// only. Throws Unavailable, with the reason, if the kind that was asked for does not work here.
std::unique_ptr<Transport> open_transport(const Communicator& ranks, Backend backend,
                                          TransportKind kind = TransportKind::automatic);

}  // namespace flopwise::comm
