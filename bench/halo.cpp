#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/case.hpp"
#include "common/sweep.hpp"
#include "core/portable.hpp"
#include "trials/halo.hpp"

namespace flopwise {
namespace {

using bench::Suite;

// A case, but for its precision and backend.
struct Variant {
  int edge = 512;  // Of one rank's cube, or of the whole one in strong scaling.
  Suite suite = Suite::full;
  bool strong = false;
  bool periodic = false;
  std::string_view exchanged_axes = "xyz";
  int dimensions = 3;
  bool overlap = true;
  bool graphs = true;
  std::optional<comm::TransportKind> transport = {};
  std::int64_t cubes = 1;  // That one rank has, along z.
  int depth = 1;
};

std::vector<std::string> options_of(const Variant& variant, int ranks) {
  std::vector<std::string> options;
  if (variant.strong) options.emplace_back("scaling:strong");
  if (variant.periodic) options.emplace_back("boundary:periodic");
  if (variant.exchanged_axes.size() < 3) {
    options.push_back(fmt::format(
        "exchange:{}", variant.exchanged_axes.empty() ? "none" : variant.exchanged_axes));
  }
  if (variant.dimensions < 3) {
    options.push_back(
        fmt::format("grid:{}", fmt::join(halo::balanced_grid(ranks, variant.dimensions), "x")));
  }
  if (!variant.overlap) options.emplace_back("overlap:off");
  if (!variant.graphs) options.emplace_back("graphs:off");
  if (variant.depth > 1) options.push_back(fmt::format("depth:{}", variant.depth));
  return bench::Sweep{variant.cubes}.marked(options);
}

bench::Case make_case(const Variant& variant, int ranks, Backend backend, Precision precision) {
  halo::Decomposition decomposition{.grid = halo::balanced_grid(ranks, variant.dimensions)};
  halo::Problem problem;
  halo::Extent largest_block{};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t parts = decomposition.grid[axis];
    problem.cells[axis] = variant.edge * (variant.strong ? 1 : parts);
    if (axis == 2) problem.cells[axis] *= variant.cubes;
    problem.boundaries[axis] = variant.periodic ? halo::Boundary::periodic : halo::Boundary::fixed;
    decomposition.exchanges[axis] = std::ranges::count(variant.exchanged_axes, "xyz"[axis]) > 0;
    largest_block[axis] = ceil_div(problem.cells[axis], parts);
  }
  const halo::Settings settings{backend, precision, variant.overlap, variant.graphs, variant.depth};
  const std::size_t bytes = halo::footprint_bytes(largest_block, precision, variant.depth);

  bench::Case spec{.workload = std::to_string(variant.edge),
                   .precision = precision,
                   .backend = backend,
                   .options = options_of(variant, ranks),
                   .transport = variant.transport,
                   .suite = variant.suite,
                   .unit = "cells",
                   .ceiling = "triad",
                   .weak_scaling = !variant.strong,
                   .definition = halo::definition_of(problem, variant.edge, variant.strong,
                                                     variant.exchanged_axes),
                   .facts = halo::facts_of(variant.edge),
                   .make = [=](bench::Context& context) {
                     const auto make = [&](const halo::Block& block,
                                           const halo::SeparableField& inverse_capacity) {
                       return halo::make_diffusion(problem, block, inverse_capacity, settings,
                                                   context.transport());
                     };
                     return std::make_unique<halo::HaloTrial>(problem, decomposition,
                                                              context.ranks.rank(), settings, make);
                   }};
  spec.metered = variant.edge >= 512 && spec.options.empty() && !variant.transport;
  (backend == Backend::gpu ? spec.footprint.device_bytes : spec.footprint.host_bytes) = bytes;
  if (variant.cubes > 1) spec.definition += fmt::format("; {} such cubes along z", variant.cubes);
  if (variant.depth > 1) {
    spec.definition += fmt::format("; {} steps for each exchange", variant.depth);
    spec.iteration_multiple = variant.depth;
  }
  const bool communicates = !variant.exchanged_axes.empty() && (variant.periodic || ranks > 1);
  if (communicates && variant.edge == 512 && !variant.strong) {
    spec.baseline = options_of({.exchanged_axes = "", .depth = variant.depth}, ranks);
  }
  return spec;
}

std::vector<Variant> variants(int ranks, Backend backend) {
  const bool gpu = backend == Backend::gpu;
  const Suite quick_on_gpu = gpu ? Suite::quick : Suite::full;
  std::vector<Variant> list{{.edge = 128, .suite = Suite::smoke},
                            {.suite = Suite::quick},
                            {.suite = quick_on_gpu, .exchanged_axes = ""},
                            {.suite = quick_on_gpu, .periodic = true},
                            {.periodic = true, .exchanged_axes = "x"},
                            {.periodic = true, .exchanged_axes = "y"},
                            {.periodic = true, .exchanged_axes = "z"},
                            {.periodic = true, .overlap = false},
                            {.strong = true},
                            {.periodic = true, .depth = 4}};
  for (const int depth : {2, 3, 4, 8}) {
    list.push_back({.edge = 128, .depth = depth});
    list.push_back({.depth = depth});
    // Only as the baseline of a case that communicates.
    if (ranks > 1 || depth == 4) list.push_back({.exchanged_axes = "", .depth = depth});
  }
  for (const int dimensions : {1, 2}) {
    if (halo::balanced_grid(ranks, dimensions) != halo::balanced_grid(ranks, dimensions + 1)) {
      list.push_back({.dimensions = dimensions});
    }
  }
  if (gpu && ranks > 1) {
    for (const comm::TransportKind kind : comm::kGpuTransports) list.push_back({.transport = kind});
  }
  if (gpu && ranks == 1) {
    list.push_back({.edge = 128, .graphs = false});
    list.push_back({.edge = 1300});  // Past 2³¹ cells.
  }
  return list;
}

// Each has a baseline, which gives the share spent communicating.
void add_sweep(std::vector<bench::Case>& list, std::int64_t cubes, int ranks, Backend backend,
               Precision precision) {
  const int weak_edge = backend == Backend::gpu ? 512 : 256;
  for (Variant variant : {Variant{.strong = true}, Variant{.edge = weak_edge, .cubes = cubes}}) {
    list.push_back(make_case(variant, ranks, backend, precision));
    if (ranks == 1) continue;
    variant.exchanged_axes = "";
    list.back().baseline = options_of(variant, ranks);
    list.push_back(make_case(variant, ranks, backend, precision));
  }
}

std::vector<bench::Case> cases(const bench::Sweep& sweep, int ranks) {
  std::vector<bench::Case> list;
  for (const Backend backend : kBackends) {
    for (const Precision precision : kPrecisions) {
      if (sweep.wanted()) {
        add_sweep(list, sweep.times, ranks, backend, precision);
        continue;
      }
      for (const Variant& variant : variants(ranks, backend)) {
        list.push_back(make_case(variant, ranks, backend, precision));
      }
    }
  }
  return list;
}

}  // namespace
}  // namespace flopwise

int main(int argc, char** argv) {
  flopwise::bench::Sweep sweep;
  const auto cases = [&](int ranks) { return flopwise::cases(sweep, ranks); };
  return flopwise::bench::run(
      argc, argv, {.name = "halo", .revision = 3, .flags = {sweep.flag()}, .cases = cases});
}
