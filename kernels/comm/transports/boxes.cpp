#include "comm/transports/boxes.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/portable.hpp"

namespace flopwise::comm {

BoxLayout::BoxLayout(const Pattern& pattern, int rank) {
  const auto place = [&](const Message& message, std::size_t index, std::vector<Parcel>& parcels) {
    if (message.peer != rank && message.bytes > 0) parcels.push_back({message, index, bytes});
    return std::exchange(bytes, bytes + round_up(message.bytes, std::size_t{256}));
  };
  for (const Message& receive : pattern.receives) {
    inbox_offsets.push_back(place(receive, inbox_offsets.size(), incoming));
  }
  inbox_bytes = bytes;
  for (const Message& send : pattern.sends) {
    if (send.peer != rank) {
      outbox_offsets.push_back(place(send, outbox_offsets.size(), outgoing));
      continue;
    }
    const auto match = std::ranges::find_if(pattern.receives, [&](const Message& receive) {
      return receive.peer == rank && receive.tag == send.tag && receive.bytes == send.bytes;
    });
    if (match == pattern.receives.end()) {
      throw std::logic_error("a rank sends itself a message that it does not receive");
    }
    outbox_offsets.push_back(inbox_offsets[match - pattern.receives.begin()]);
  }
  const auto order = [](const Parcel& parcel) { return std::pair(parcel.peer, parcel.tag); };
  std::ranges::sort(outgoing, {}, order);
  std::ranges::sort(incoming, {}, order);
}

}  // namespace flopwise::comm
