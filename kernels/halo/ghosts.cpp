#include "halo/ghosts.hpp"

#include <algorithm>

namespace flopwise::halo {
namespace {

// Along one axis, cells in a row that the block at place `reader` needs from that at `owner`.
struct Run {
  int owner;
  int reader;
  std::int64_t in_owner;  // Where it starts, counted from each block's first cell.
  std::int64_t in_reader;
  std::int64_t cells;

  bool is_interior() const { return owner == reader && in_owner == in_reader; }
};

// The runs of every block along `axis`, its own cells among them.
std::vector<Run> runs_along(const Problem& problem, const Decomposition& decomposition, int axis,
                            int layers) {
  const std::int64_t cells = problem.cells[axis];
  const int parts = decomposition.grid[axis];
  const auto first_of = [&](int place) { return first_cell(cells, place, parts); };
  const std::int64_t reach = decomposition.exchanges[axis] ? layers : 0;
  const bool periodic = problem.boundaries[axis] == Boundary::periodic;
  std::vector<Run> runs;
  for (int reader = 0; reader < parts; ++reader) {
    std::int64_t next = first_of(reader) - reach;
    std::int64_t end = first_of(reader + 1) + reach;
    if (!periodic) {
      next = std::max<std::int64_t>(next, 0);
      end = std::min(end, cells);
    }
    while (next < end) {
      const std::int64_t cell = (next % cells + cells) % cells;
      const auto owner = static_cast<int>(((cell + 1) * parts - 1) / cells);
      const std::int64_t count = std::min(end - next, first_of(owner + 1) - cell);
      runs.push_back({owner, reader, cell - first_of(owner), next - first_of(reader), count});
      next += count;
    }
  }
  return runs;
}

// The boxes of which `rank` is the end `self`, by the rank at the end `peer`.
Parcels parcels_of(PerAxis<std::vector<Run>> runs, const ProcessGrid& grid, int rank,
                   int Run::*self, int Run::*peer, std::int64_t Run::*start) {
  for (int axis = 0; axis < 3; rank /= grid[axis++]) {
    std::erase_if(runs[axis], [&](const Run& run) { return run.*self != rank % grid[axis]; });
  }
  Parcels parcels;
  for (const Run& z : runs[2]) {
    for (const Run& y : runs[1]) {
      for (const Run& x : runs[0]) {
        if (x.is_interior() && y.is_interior() && z.is_interior()) continue;
        parcels[x.*peer + grid[0] * (y.*peer + grid[1] * z.*peer)].push_back(
            {{x.*start, y.*start, z.*start}, {x.cells, y.cells, z.cells}});
      }
    }
  }
  return parcels;
}

}  // namespace

GhostPlan ghost_plan(const Problem& problem, const Decomposition& decomposition, int rank,
                     int layers) {
  PerAxis<std::vector<Run>> runs;
  for (int axis = 0; axis < 3; ++axis) {
    runs[axis] = runs_along(problem, decomposition, axis, layers);
  }
  const ProcessGrid& grid = decomposition.grid;
  return {parcels_of(runs, grid, rank, &Run::owner, &Run::reader, &Run::in_owner),
          parcels_of(runs, grid, rank, &Run::reader, &Run::owner, &Run::in_reader)};
}

}  // namespace flopwise::halo
