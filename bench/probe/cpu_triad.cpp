#include <stdexcept>
#include <vector>

#include "probe/probes.hpp"

namespace flopwise::probe {

double cpu_triad_seconds(std::size_t size) {
  std::vector<double> a(size);
  const std::vector<double> b(size, 1.0);
  const std::vector<double> c(size, 2.0);
  const auto seconds = [&](bool threaded) {
    return best_seconds(3, [&] {
#pragma omp parallel for simd schedule(static) if (parallel : threaded)
      for (std::size_t i = 0; i < size; ++i) a[i] = b[i] + 3 * c[i];
    });
  };
  const double best = std::min(seconds(false), seconds(true));
  if (a.back() != 7) throw std::runtime_error("the CPU's triad is wrong");
  return best;
}

}  // namespace flopwise::probe
