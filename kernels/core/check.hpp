#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

#include "core/portable.hpp"

namespace flopwise {

// How far an answer is from an independent one, and how far it may be.
struct Check {
  double error = std::numeric_limits<double>::infinity();
  double limit = 0;
  std::array<char, 16> subject = {};  // Where a kernel checks several things. It travels by MPI.

  // False for NaN.
  bool passed() const { return error <= limit; }
};

// |a − b|, but infinity for NaN, which a running maximum would otherwise drop.
FLOPWISE_HD double deviation(double a, double b) {
  const double difference = ::fabs(a - b);
  return difference >= 0 ? difference : std::numeric_limits<double>::infinity();
}

// What a parallel loop found in an answer. It counts the items, since a loop that never ran would
// otherwise report a largest error of 0.
struct Inspection {
  double largest = 0;
  unsigned long long items = 0;

  // Infinity unless the loop saw exactly `expected` items.
  double error_over(std::size_t expected) const {
    return items == expected ? largest : std::numeric_limits<double>::infinity();
  }
};

}  // namespace flopwise
