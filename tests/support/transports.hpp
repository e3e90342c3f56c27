#pragma once

#include <iostream>
#include <memory>

#include "comm/transport.hpp"
#include "core/error.hpp"
#include "support/world.hpp"

namespace flopwise::test {

// Calls `test(transport)` for each GPU transport that works here, and names each one tried.
// Staging works with any MPI, so it may not be refused.
template <class Test>
void for_each_gpu_transport(Test&& test) {
  for (const comm::TransportKind kind : comm::kGpuTransports) {
    std::unique_ptr<comm::Transport> transport;
    std::string note;
    try {
      transport = comm::open_transport(ranks(), Backend::gpu, kind);
      note = "over " + std::string(transport->name());
    } catch (const Unavailable& reason) {
      ASSERT_NE(kind, comm::TransportKind::staged) << reason.what();
      note = reason.what();
    }
    if (ranks().rank() == 0) std::cout << "[ transport] " << note << std::endl;
    SCOPED_TRACE(note);
    if (transport) test(*transport);
    if (ranks().size() == 1) return;
  }
}

}  // namespace flopwise::test
