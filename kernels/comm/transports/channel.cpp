// The memory is System V's. Unlike a file in /dev/shm, it is not limited to a container's 64 MB,
// and it goes with the last process that has it mapped, even after a crash.
#include "comm/transports/channel.hpp"

#include <sys/shm.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <utility>

#include "core/portable.hpp"

namespace flopwise::comm {

// A page, so that the messages can be pinned without it.
struct alignas(4096) Channel::Header {
  std::uint64_t token;
  std::atomic<std::uint64_t> published_bytes;  // Of all rounds.
  alignas(64) std::atomic<std::int64_t> released_rounds;
};

namespace {

using Header = Channel::Header;

// What a sender tells the node.
struct Offer : End {
  int segment;
  // In another container, the same number may be some other segment's.
  std::uint64_t token;
};

std::size_t slot_bytes(const Message& message) { return round_up(message.bytes, alignof(Header)); }

// Null if it fails.
std::shared_ptr<Header> attach(int segment) {
  void* const memory = shmat(segment, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(memory) == -1) return nullptr;
  return {static_cast<Header*>(memory), shmdt};
}

}  // namespace

std::span<std::byte> Channel::memory() const {
  return {reinterpret_cast<std::byte*>(header_.get() + 1), 2 * slot_bytes(parcel_)};
}

std::byte* Channel::message() const { return memory().data() + round_ % 2 * slot_bytes(parcel_); }

void Channel::begin_sending(const Communicator& ranks) {
  ++round_;
  while (header_->released_rounds < round_ - 1) ranks.let_others_proceed();
}

void Channel::publish(std::size_t bytes) { header_->published_bytes += bytes; }

void Channel::begin_receiving() {
  header_->released_rounds = ++round_;
  polled_ = 0;
}

std::span<const std::byte> Channel::poll() {
  const std::size_t end =
      std::min<std::size_t>(header_->published_bytes - round_ * parcel_.bytes, parcel_.bytes);
  const std::size_t first = std::exchange(polled_, end);
  return {message() + first, end - first};
}

Channels::Channels(const BoxLayout& layout, const Communicator& ranks, const Communicator& node)
    : rest(layout) {
  const std::vector<int> members = node.gather_all(ranks.rank());
  const auto is_near = [&](const Parcel& parcel) {
    return std::ranges::count(members, parcel.peer) > 0;
  };
  std::random_device random;
  std::vector<Offer> mine;
  for (const Parcel& parcel : layout.outgoing) {
    if (!is_near(parcel)) continue;
    const int segment = shmget(IPC_PRIVATE, sizeof(Header) + 2 * slot_bytes(parcel), 0600);
    const std::shared_ptr<Header> header = attach(segment);
    // Linux lets the peer attach a segment that is marked for removal.
    shmctl(segment, IPC_RMID, nullptr);
    const std::uint64_t token = std::uniform_int_distribution<std::uint64_t>()(random);
    if (header) header->token = token;
    shared = shared && header;
    mine.push_back({{ranks.rank(), true, parcel}, segment, token});
    outgoing.emplace_back(parcel, header);
  }
  const std::vector<Offer> offers = node.concatenate(std::span<const Offer>(mine));
  for (const Parcel& parcel : layout.incoming) {
    if (!is_near(parcel)) continue;
    const End end{ranks.rank(), false, parcel};
    const Offer& offer = other_end(end, offers);
    const std::shared_ptr<Header> header = attach(offer.segment);
    shared = shared && header && header->token == offer.token;
    incoming.emplace_back(parcel, header);
  }
  shared = node.all(shared);
  if (shared) {
    std::erase_if(rest.outgoing, is_near);
    std::erase_if(rest.incoming, is_near);
  } else {
    outgoing.clear();
    incoming.clear();
  }
}

}  // namespace flopwise::comm
