#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "comm/transport.hpp"
#include "core/backend.hpp"
#include "halo/decomposition.hpp"

namespace flopwise::halo {

inline constexpr int kMostDepth = 8;

struct Settings {
  Backend backend = Backend::cpu;
  Precision precision = Precision::fp64;
  bool overlap = true;  // Whether faces travel while the block is computed.
  bool graphs = true;   // Whether the GPU may replay steps as a CUDA graph.
  int depth = 1;        // The steps for each exchange and pass over memory. Above 1, no overlap.
};

// One rank's block of the problem. Fields given and returned cover that block alone.
class Diffusion {
 public:
  virtual ~Diffusion() = default;

  // Collective. Also poisons the array that the first step writes.
  virtual void set_temperature(const SeparableField& temperature) = 0;
  // Collective. Returns when the steps are done.
  virtual void advance(std::int64_t steps) = 0;

  // The largest difference from `expected`. Infinity for NaN, or if a cell went unseen.
  virtual double largest_deviation(const SeparableField& expected) = 0;
  // With x fastest.
  virtual std::vector<double> temperature() = 0;
  // Whether advance() replays a CUDA graph.
  virtual bool uses_graph() const = 0;
  // What a step reads from and writes to memory, over the block's cells.
  virtual double values_moved_per_cell() const { return 3; }
};

// Collective. The transport must be of the same backend, and outlive the result. Throws
// Unavailable for a depth above kMostDepth.
std::unique_ptr<Diffusion> make_diffusion(const Problem& problem, const Block& block,
                                          const SeparableField& inverse_capacity,
                                          const Settings& settings, comm::Transport& transport);

// The memory that a block of this size takes on its device.
std::size_t footprint_bytes(const Extent& cells, Precision precision, int depth = 1);

}  // namespace flopwise::halo
