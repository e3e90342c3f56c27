#pragma once

#include <cstddef>
#include <memory>

#include "avalanche/tracker.hpp"
#include "tasks/runtime.hpp"

namespace flopwise::tasks {

// A tracker for runs of exactly `events` new events, which it cuts into a task for each batch. The
// events that are not set aside for cores beside a GPU form `batches` equal batches; 0 suits their
// number to the workers. Calibrates the runtime's model. It cannot resume electrons or keep their
// ends.
std::unique_ptr<avalanche::Tracker> make_avalanche_graph(Runtime& runtime,
                                                         const avalanche::Setup& setup,
                                                         Precision precision, std::size_t events,
                                                         std::size_t batches = 0);

}  // namespace flopwise::tasks
