// Messages between the ranks of a node, through memory that both ends have mapped. The sender's GPU
// writes it and the receiver's GPU reads it, so no CPU copies a byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "comm/transports/boxes.hpp"

namespace flopwise::comm {

// One end of one message. It has room for two rounds, so a sender waits only when it is two ahead.
class Channel {
 public:
  struct Header;  // What the two ends tell each other. The rounds' memory follows it.

  Channel(const Parcel& parcel, std::shared_ptr<Header> header)
      : parcel_(parcel), header_(std::move(header)) {}

  const Parcel& parcel() const { return parcel_; }
  // Of both rounds.
  std::span<std::byte> memory() const;
  // Where the present round's message lies.
  std::byte* message() const;

  // Waits until the receiver has done with the memory that this round takes.
  void begin_sending(const Communicator& ranks);
  // The next `bytes` of the message are written.
  void publish(std::size_t bytes);

  // Gives the last round's memory back, so nothing may still read it.
  void begin_receiving();
  // Without waiting: the part of the message that was published since the last call.
  std::span<const std::byte> poll();

 private:
  Parcel parcel_;
  std::shared_ptr<Header> header_;
  std::int64_t round_ = -1;
  std::size_t polled_ = 0;  // Bytes of this round.
};

struct Channels {
  // Collective over `node`, the part of `ranks` that may share memory. Where some cannot, as in
  // containers of their own, the node gets no channels.
  Channels(const BoxLayout& layout, const Communicator& ranks, const Communicator& node);

  std::vector<Channel> outgoing;
  std::vector<Channel> incoming;
  BoxLayout rest;      // With the messages that have no channel.
  bool shared = true;  // Whether the node got its channels.
};

}  // namespace flopwise::comm
