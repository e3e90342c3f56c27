#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

namespace flopwise::avalanche {

// With its standard error.
struct Estimate {
  double value = 0;
  double error = 0;
};

// The mean of independent samples.
class Mean {
 public:
  void add(double sample) {
    const double step = sample - mean_;
    mean_ += step / ++count_;
    squares_ += step * (sample - mean_);
  }

  // Of these samples about their own mean.
  double variance() const { return squares_ / std::max(count_, 1.0); }
  Estimate estimate() const { return {mean_, std::sqrt(variance() / std::max(count_ - 1, 1.0))}; }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

using OnProgress = std::function<void(double fraction)>;

}  // namespace flopwise::avalanche
