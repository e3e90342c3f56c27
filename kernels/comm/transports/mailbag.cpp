#include "comm/transports/mailbag.hpp"

namespace flopwise::comm {
namespace {

std::vector<Mailbag::Piece> cut(const std::vector<Parcel>& parcels, std::size_t piece_bytes) {
  std::vector<Mailbag::Piece> pieces;
  for (const Parcel& parcel : parcels) {
    in_pieces(parcel.bytes, piece_bytes, [&](std::size_t offset, int bytes) {
      pieces.push_back({parcel.peer, parcel.tag, parcel.offset + offset, bytes});
    });
  }
  return pieces;
}

}  // namespace

Mailbag::Mailbag(const BoxLayout& layout, const Communicator& ranks, std::size_t piece_bytes)
    : ranks_(ranks.split(0)),
      outgoing_(cut(layout.outgoing, piece_bytes)),
      incoming_(cut(layout.incoming, piece_bytes)),
      requests_(outgoing_.size() + incoming_.size(), MPI_REQUEST_NULL) {}

void Mailbag::post_receives(std::byte* boxes) {
  for (std::size_t i = 0; i < incoming_.size(); ++i) {
    const Piece& piece = incoming_[i];
    MPI_Irecv(boxes + piece.offset, piece.bytes, MPI_BYTE, piece.peer, piece.tag,
              ranks_.handle().comm, &requests_[i]);
  }
}

void Mailbag::post_send(std::size_t piece, const std::byte* boxes) {
  const Piece& sent = outgoing_[piece];
  MPI_Isend(boxes + sent.offset, sent.bytes, MPI_BYTE, sent.peer, sent.tag, ranks_.handle().comm,
            &requests_[incoming_.size() + piece]);
}

void Mailbag::post_all(std::byte* boxes) {
  post_receives(boxes);
  for (std::size_t piece = 0; piece < outgoing_.size(); ++piece) post_send(piece, boxes);
}

const Mailbag::Piece* Mailbag::poll() {
  if (requests_.empty()) return nullptr;
  int index = MPI_UNDEFINED;
  int found = 0;
  MPI_Testany(static_cast<int>(requests_.size()), requests_.data(), &index, &found,
              MPI_STATUS_IGNORE);
  const bool arrived = index != MPI_UNDEFINED && static_cast<std::size_t>(index) < incoming_.size();
  return arrived ? &incoming_[index] : nullptr;
}

void Mailbag::wait() {
  if (requests_.empty()) return;
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
}

}  // namespace flopwise::comm
