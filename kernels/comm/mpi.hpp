// MPI itself, for kernels/comm alone.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstddef>

#include "comm/communicator.hpp"

namespace flopwise::comm {

struct Communicator::Handle {
  explicit Handle(MPI_Comm owned) : comm(owned) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  MPI_Comm comm;
};

// MPI counts in int, so anything longer goes in pieces.
inline constexpr std::size_t kMostPerCall = std::size_t{1} << 30;

// Calls `function(offset, count)` for each piece of at most `piece` out of `total`.
template <class Function>
void in_pieces(std::size_t total, std::size_t piece, Function&& function) {
  for (std::size_t offset = 0; offset < total; offset += piece) {
    function(offset, static_cast<int>(std::min(piece, total - offset)));
  }
}

}  // namespace flopwise::comm
