// What the machine can reach, measured by the simplest loops whose results can still be checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "comm/transport.hpp"
#include "core/backend.hpp"
#include "core/check.hpp"

namespace flopwise::ceilings {

class Ceiling {
 public:
  // Counters of type float stay exact up to here.
  static constexpr std::int64_t kMostIterations = std::int64_t{1} << 20;

  virtual ~Ceiling() = default;

  // Poisons the output.
  virtual void reset() = 0;
  // Returns when the work is done.
  virtual void run(std::int64_t iterations) = 0;
  // Judges the output of one run of `iterations`. Every answer is exact, so the error is 0 or
  // wrong.
  virtual double error(std::int64_t iterations) = 0;
  // This rank's elements, multiply-adds, launches or messages in one iteration.
  virtual double items() const = 0;

  // Right and wrong answers differ by at least 1.
  Check check(std::int64_t iterations) { return {error(iterations), 0.5}; }
};

// a = b + s·c over three arrays of `array_bytes`, which must be a multiple of 4 KiB.
std::unique_ptr<Ceiling> make_triad(Backend backend, Precision precision, std::size_t array_bytes);

// Independent chains of fused multiply-adds in registers.
std::unique_ptr<Ceiling> make_fma(Backend backend, Precision precision);

// Kernel launches, or OpenMP parallel regions, that each add 1 to a counter.
std::unique_ptr<Ceiling> make_launch(Backend backend, Precision precision);

enum class Direction { host_to_device, device_to_host };

// Copies between pinned host memory and the GPU, each waited for. `bytes` is a multiple of 4.
std::unique_ptr<Ceiling> make_host_link(Direction direction, std::size_t bytes);

struct RankPair {
  int first = 0;
  int second = 1;
};

// A message that goes to and fro between two ranks, while the others idle. Making, resetting and
// running it are collective. `bytes` is a multiple of 4.
std::unique_ptr<Ceiling> make_rank_link(Backend backend, comm::Transport& transport, RankPair pair,
                                        std::size_t bytes);

}  // namespace flopwise::ceilings
