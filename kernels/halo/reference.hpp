#pragma once

#include <vector>

#include "halo/problem.hpp"

namespace flopwise::halo {

// The plain version, in FP64 on one thread: the temperature after `steps`, with x fastest.
std::vector<double> reference_diffusion(const Problem& problem, const SeparableField& temperature,
                                        const SeparableField& inverse_capacity, int steps);

}  // namespace flopwise::halo
