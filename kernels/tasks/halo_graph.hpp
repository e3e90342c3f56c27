#pragma once

#include <memory>

#include "halo/diffusion.hpp"
#include "tasks/runtime.hpp"

namespace flopwise::tasks {

// The whole of `problem`, which must have fixed boundaries, as `blocks` slabs along z with a task
// for each slab and step. 0 blocks suits them to the workers. Calibrates the runtime's model.
std::unique_ptr<halo::Diffusion> make_halo_graph(Runtime& runtime, const halo::Problem& problem,
                                                 const halo::SeparableField& inverse_capacity,
                                                 Precision precision, int blocks = 0);

}  // namespace flopwise::tasks
