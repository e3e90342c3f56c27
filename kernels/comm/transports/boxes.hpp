// What every transport's exchange starts from: the boxes of a pattern, laid out in one allocation.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <vector>

#include "comm/transport.hpp"

namespace flopwise::comm {

// A message to or from another rank, and where its box begins.
struct Parcel : Message {
  std::size_t index = 0;  // Among the pattern's sends or receives.
  std::size_t offset = 0;
};

// One end of a message, as its owner tells the other ranks.
struct End {
  int owner;
  bool sends;
  Parcel parcel;
};

// `Told` is an End, with whatever else a transport's peers need to know.
template <class Told>
const Told& other_end(const End& end, const std::vector<Told>& all) {
  for (const Told& other : all) {
    if (other.owner == end.parcel.peer && other.parcel.peer == end.owner &&
        other.sends != end.sends && other.parcel.tag == end.parcel.tag &&
        other.parcel.bytes == end.parcel.bytes) {
      return other;
    }
  }
  throw std::logic_error("a message has no counterpart on its peer");
}

struct BoxLayout {
  // Throws std::logic_error unless the messages that `rank` sends itself pair up.
  BoxLayout(const Pattern& pattern, int rank);

  std::vector<std::size_t> outbox_offsets;
  std::vector<std::size_t> inbox_offsets;
  // The messages that really travel, ordered by peer and tag, so both ends agree on the order.
  std::vector<Parcel> outgoing;
  std::vector<Parcel> incoming;
  // The inboxes come first, and end here.
  std::size_t inbox_bytes = 0;
  std::size_t bytes = 0;
};

// `Buffer` is HostBuffer<std::byte> or DeviceBuffer<std::byte>. As it stands it serves a rank that
// talks only to itself.
template <class Buffer>
class BoxedExchange : public Exchange {
 public:
  BoxedExchange(const Pattern& pattern, const Communicator& ranks)
      : layout_(pattern, ranks.rank()), boxes_(layout_.bytes) {
    for (const std::size_t offset : layout_.outbox_offsets) outboxes_.push_back(at(offset));
    for (const std::size_t offset : layout_.inbox_offsets) inboxes_.push_back(at(offset));
  }

  void start(StreamHandle /*stream*/) override {}
  void finish(StreamHandle /*stream*/) override {}

 protected:
  const BoxLayout& layout() const { return layout_; }
  std::byte* at(std::size_t offset) const { return boxes_.data() + offset; }

 private:
  BoxLayout layout_;
  Buffer boxes_;
};

// A transport that needs no state beyond its ranks.
template <class ExchangeType>
class PlainTransport : public Transport {
 public:
  PlainTransport(const Communicator& ranks, std::string_view name)
      : Transport(ranks), name_(name) {}

  std::string_view name() const override { return name_; }
  std::unique_ptr<Exchange> make_exchange(const Pattern& pattern) override {
    return std::make_unique<ExchangeType>(pattern, ranks());
  }

 private:
  std::string_view name_;
};

}  // namespace flopwise::comm
