// The probes report facts and judge nothing. Each fact is printed as soon as it is known, and each
// risky step is announced first, so that what was learnt survives a crash or a hang.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "comm/world.hpp"
#include "common/output.hpp"
#include "core/stopwatch.hpp"

namespace flopwise::probe {

void report(const std::string& fact, bench::Fields fields);

// The probe's next fact says that the step was survived.
inline void announce(const std::string& step) { report("trying", {{"step", step}}); }

// The best of `rounds`, after one more that pays for connections and loading code.
template <class Round>
double best_seconds(int rounds, Round&& round) {
  round();
  double best = std::numeric_limits<double>::infinity();
  for (int i = 0; i < rounds; ++i) {
    const Stopwatch stopwatch;
    round();
    best = std::min(best, stopwatch.seconds());
  }
  return best;
}

// a = b + 3c over `size` doubles, on one thread or on all, whichever is faster.
double cpu_triad_seconds(std::size_t size);

// Collective: where each rank is, which GPU it took, and what MPI says of itself.
void probe_ranks(const comm::World& world);

// The rest are defined only with kWithCuda. These two run in one process:
void probe_gpus();
void probe_peers();

// And these on two ranks or more, each with its GPU selected:
void probe_mpi(const comm::Communicator& ranks);
void probe_packed_faces(const comm::Communicator& ranks);
void probe_strided_faces(const comm::Communicator& ranks);
void probe_transports(const comm::Communicator& ranks);

}  // namespace flopwise::probe
