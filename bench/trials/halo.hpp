// How the halo kernel is timed and checked, whatever steps it.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/case.hpp"
#include "halo/decaying_mode.hpp"
#include "halo/stencil.hpp"

namespace flopwise::halo {

class HaloTrial : public bench::Trial {
 public:
  // `make(block, inverse_capacity)` returns the rank's Diffusion.
  template <class Make>
  HaloTrial(const Problem& problem, const Decomposition& decomposition, int rank,
            const Settings& settings, Make&& make)
      : cells_(static_cast<double>(volume(problem.cells))),
        grid_(decomposition.grid),
        settings_(settings),
        block_(block_of(problem, decomposition, rank)),
        mode_(problem, decomposition, block_),
        diffusion_(
            make(block_, SeparableField::uniform(block_.cells, problem.most_inverse_capacity))) {}

  void reset() override { diffusion_->set_temperature(mode_.after(0)); }
  void run(std::int64_t iterations) override { diffusion_->advance(steps_ = iterations); }
  std::int64_t most_iterations() const override {
    return DecayingMode::kMostSteps / settings_.depth * settings_.depth;
  }
  Check check() override { return mode_.check(*diffusion_, steps_, settings_.precision); }

  bench::Work work() override {
    return {.items = cells_,
            .bytes = diffusion_->values_moved_per_cell() * cells_ *
                     static_cast<double>(size_of(settings_.precision))};
  }

  bench::Fields details() override {
    return {{"process_grid", fmt::format("{}", fmt::join(grid_, "x"))},
            {"overlap", settings_.overlap && settings_.depth == 1},
            {"cuda_graph", diffusion_->uses_graph()}};
  }

 private:
  double cells_;
  ProcessGrid grid_;
  Settings settings_;
  Block block_;
  DecayingMode mode_;
  std::unique_ptr<Diffusion> diffusion_;
  std::int64_t steps_ = 0;
};

// `edge` is that of one rank's cube, or of the whole one in strong scaling.
inline std::string definition_of(const Problem& problem, int edge, bool strong = false,
                                 std::string_view exchanged_axes = "xyz") {
  return fmt::format(
      "7-point heat diffusion over 3 arrays; {}^3 cells {}; {} boundaries; exchange along "
      "[{}]; spacing {}, {}, {}; checked against a decaying mode at least every {} steps",
      edge, strong ? "in all" : "per rank",
      problem.boundaries[0] == Boundary::periodic ? "periodic" : "fixed", exchanged_axes,
      problem.spacing[0], problem.spacing[1], problem.spacing[2], DecayingMode::kMostSteps);
}

inline bench::Facts facts_of(int edge) {
  constexpr std::int64_t kMostEdge = 10'000;  // Its three arrays would take 12 TB in FP32.
  return {bench::Size{edge, "cells along an edge", "cube", "", 3},
          {{"row_bytes", kRowBytes}},
          {{"most_size", kMostEdge}}};
}

}  // namespace flopwise::halo
