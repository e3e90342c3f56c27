// What make_solver and make_dynamics choose between: pipeline.hpp and md/stepper.hpp, compiled once
// for each backend.
#pragma once

#include "pme/md/dynamics.hpp"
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

std::unique_ptr<md::Dynamics> make_cpu_dynamics(const Problem& problem, const md::Liquid& liquid,
                                                const md::Schedule& schedule);
std::unique_ptr<md::Dynamics> make_cuda_dynamics(const Problem& problem, const md::Liquid& liquid,
                                                 const md::Schedule& schedule);

}  // namespace flopwise::pme
