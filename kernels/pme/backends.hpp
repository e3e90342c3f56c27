// What make_solver chooses between: pipeline.hpp, compiled once for each backend.
#pragma once

#include "pme/solver.hpp"

namespace flopwise::pme {

struct Problem {
  const System& system;
  Parameters parameters;
  Method method;
  comm::Transport& transport;
};

std::unique_ptr<Solver> make_cpu_solver(const Problem& problem);
std::unique_ptr<Solver> make_cuda_solver(const Problem& problem);

}  // namespace flopwise::pme
