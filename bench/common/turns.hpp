// --turns: a case stays set up and is timed on request, so that two builds can alternate within
// milliseconds and meet the same noise.
#pragma once

#include "common/options.hpp"

namespace flopwise::bench {

// Serves rank 0's standard input to its end, and returns the exit status. Collective.
int take_turns(const Kernel& kernel, const Options& options, const comm::World& world);

}  // namespace flopwise::bench
