#pragma once

#include <cmath>
#include <limits>

#include "core/portable.hpp"

namespace flopwise {

// How far an answer is from an independent one, and how far it may be.
struct Check {
  double error = std::numeric_limits<double>::infinity();
  double limit = 0;

  // False for NaN.
  bool passed() const { return error <= limit; }
};

// |a − b|, but infinity for NaN, which a running maximum would otherwise drop.
FLOPWISE_HD double deviation(double a, double b) {
  const double difference = ::fabs(a - b);
  return difference >= 0 ? difference : std::numeric_limits<double>::infinity();
}

}  // namespace flopwise
