#pragma once

#include <cstddef>
#include <vector>

#include "comm/mpi.hpp"
#include "comm/transports/boxes.hpp"

namespace flopwise::comm {

// The MPI requests of one exchange, with its messages cut into pieces.
class Mailbag {
 public:
  struct Piece {
    int peer;
    int tag;
    std::size_t offset;
    int bytes;
  };

  // Collective: each bag has a communicator of its own, so the tags of two exchanges cannot meet.
  Mailbag(const BoxLayout& layout, const Communicator& ranks, std::size_t piece_bytes);

  const std::vector<Piece>& outgoing() const { return outgoing_; }
  const std::vector<Piece>& incoming() const { return incoming_; }

  // `boxes` is the memory that the layout describes.
  void post_receives(std::byte* boxes);
  // Pieces must be posted in order: MPI then matches them in order.
  void post_send(std::size_t piece, const std::byte* boxes);
  void post_all(std::byte* boxes);

  // Without waiting: an incoming piece that has just arrived, or null.
  const Piece* poll();
  void wait();

 private:
  Communicator ranks_;
  std::vector<Piece> outgoing_;
  std::vector<Piece> incoming_;
  std::vector<MPI_Request> requests_;  // The receives, then the sends.
};

}  // namespace flopwise::comm
