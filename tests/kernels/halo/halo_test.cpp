#include <omp.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <set>

#include "halo/decaying_mode.hpp"
#include "halo/ghosts.hpp"
#include "halo/reference.hpp"
#include "halo/stencil.hpp"
#include "support/transports.hpp"

namespace flopwise::halo {
namespace {

using test::ranks;

struct Example {
  Problem problem;
  Decomposition decomposition;
  SeparableField temperature;
  SeparableField inverse_capacity;
  Settings settings;
  int steps = 0;
};

// The same on every rank for one seed.
Example random_example(unsigned seed, Backend backend, int rank_count,
                       const std::optional<Extent>& cells = {}) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  Example example;
  ProcessGrid& grid = example.decomposition.grid = balanced_grid(rank_count, 1 + below(3));
  std::ranges::shuffle(grid, random);
  for (int axis = 0; axis < 3; ++axis) {
    // Down to one cell a rank, and along x past a GPU block's width.
    const int spread = below(4) == 0 ? 2 : axis == 0 ? 300 : 14;
    example.problem.cells[axis] = cells ? (*cells)[axis] : grid[axis] + below(spread);
    example.problem.boundaries[axis] = below(2) == 0 ? Boundary::fixed : Boundary::periodic;
    for (int cell = 0; cell < example.problem.cells[axis]; ++cell) {
      example.temperature.factors[axis].push_back(below(2001) / 1000.0 - 1);
      example.inverse_capacity.factors[axis].push_back(0.4 + below(390) / 1000.0);
    }
  }
  example.settings = {backend, kPrecisions[below(2)], below(3) > 0, below(3) > 0};
  example.steps = below(3) == 0 ? 33 + below(4) : 1 + below(5);
  return example;
}

std::vector<double> solve(const Example& example, const Block& block, comm::Transport& transport) {
  const auto diffusion = make_diffusion(
      example.problem, block, block.part_of(example.inverse_capacity), example.settings, transport);
  // A first run, to show that nothing of it outlives set_temperature.
  diffusion->set_temperature(block.part_of(example.inverse_capacity));
  diffusion->advance(1);
  diffusion->set_temperature(block.part_of(example.temperature));
  diffusion->advance(example.steps);
  return diffusion->temperature();
}

std::vector<double> solve_alone(const Example& example) {
  const auto transport = comm::open_transport({}, example.settings.backend);
  return solve(example, block_of(example.problem, {}, 0), *transport);
}

void expect_reference_answers(Backend backend) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Example example = random_example(seed, backend, 1);
    const std::vector<double> got = solve_alone(example);
    const std::vector<double> want = reference_diffusion(example.problem, example.temperature,
                                                         example.inverse_capacity, example.steps);
    const double epsilon = example.settings.precision == Precision::fp32 ? 0x1p-23 : 0x1p-52;
    ASSERT_EQ(got.size(), want.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      ASSERT_NEAR(got[i], want[i], 2 * epsilon * (example.steps + 1)) << "seed " << seed;
    }
  }
}

void expect_bits_of_one_rank(Backend backend, comm::Transport& transport, unsigned examples) {
  for (unsigned seed = 100; seed < 100 + examples; ++seed) {
    const Example example = random_example(seed, backend, ranks().size());
    const Block block = block_of(example.problem, example.decomposition, ranks().rank());
    const std::vector<double> part = solve(example, block, transport);
    const std::vector<double> whole = solve_alone(example);
    const Extent& cells = example.problem.cells;
    auto next = part.begin();
    for (std::int64_t z = block.first[2]; z < block.first[2] + block.cells[2]; ++z) {
      for (std::int64_t y = block.first[1]; y < block.first[1] + block.cells[1]; ++y) {
        const auto row = whole.begin() + (z * cells[1] + y) * cells[0] + block.first[0];
        ASSERT_TRUE(std::equal(row, row + block.cells[0], next)) << "seed " << seed;
        next += block.cells[0];
      }
    }
  }
}

TEST(Halo, MatchesTheReference) { expect_reference_answers(Backend::cpu); }

TEST(Halo, GpuMatchesTheReference) {
  FLOPWISE_NEED_GPU();
  expect_reference_answers(Backend::gpu);
}

TEST(HaloRanks, MatchOneRankBitForBit) {
  expect_bits_of_one_rank(Backend::cpu, *comm::open_transport(ranks(), Backend::cpu), 60);
}

TEST(HaloRanks, GpuMatchesOneRankBitForBitOverEveryTransport) {
  FLOPWISE_NEED_GPU();
  test::for_each_gpu_transport(
      [](comm::Transport& transport) { expect_bits_of_one_rank(Backend::gpu, transport, 12); });
}

// Compares the bits, so that -0 is not 0.
bool same_bits(const std::vector<double>& a, const std::vector<double>& b) {
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  return std::ranges::equal(a, b, {}, bits, bits);
}

void expect_bits_of_plain_steps(Example example, int depth, comm::Transport& transport) {
  const Block block = block_of(example.problem, example.decomposition, transport.ranks().rank());
  const std::vector<double> plain = solve(example, block, transport);
  example.settings.depth = depth;
  EXPECT_TRUE(same_bits(solve(example, block, transport), plain))
      << testing::PrintToString(example.problem.cells) << " cells on "
      << testing::PrintToString(example.decomposition.grid) << " ranks, depth " << depth << ", "
      << example.steps << " steps";
}

void expect_every_depth_to_match(Backend backend, comm::Transport& transport, unsigned examples) {
  for (unsigned seed = 200; seed < 200 + examples; ++seed) {
    Example example = random_example(seed, backend, ranks().size());
    if (seed % 5 == 0) example.decomposition.exchanges[seed % 3] = false;
    const int depth = 2 + static_cast<int>(seed % (kMostDepth - 1));
    example.steps = depth + static_cast<int>(seed % 11);
    expect_bits_of_plain_steps(example, depth, transport);
  }
}

TEST(HaloRanks, DepthMatchesPlainStepsBitForBit) {
  expect_every_depth_to_match(Backend::cpu, *comm::open_transport(ranks(), Backend::cpu), 56);
}

TEST(HaloRanks, GpuDepthMatchesPlainStepsBitForBitOverEveryTransport) {
  FLOPWISE_NEED_GPU();
  test::for_each_gpu_transport([](comm::Transport& transport) {
    expect_every_depth_to_match(Backend::gpu, transport, ranks().size() == 1 ? 56 : 14);
  });
}

TEST(Halo, GpuDepthMatchesPlainStepsAcrossTilesAndSlabs) {
  FLOPWISE_NEED_GPU();
  const auto transport = comm::open_transport({}, Backend::gpu);
  for (const Extent& cells : {Extent{171, 131, 67}, Extent{112, 80, 3}, Extent{20, 9, 700}}) {
    for (int depth = 2; depth <= kMostDepth; ++depth) {
      Example example = random_example(depth, Backend::gpu, 1, cells);
      example.steps = 2 * depth + 1;
      for (const Precision precision : kPrecisions) {
        example.settings.precision = precision;
        expect_bits_of_plain_steps(example, depth, *transport);
      }
    }
  }
}

TEST(Halo, DepthMatchesPlainStepsAcrossTilesAndThreads) {
  const auto transport = comm::open_transport({}, Backend::cpu);
  const int usual_threads = omp_get_max_threads();
  // Several tiles along x and y; several slabs along z; and more threads than planes.
  for (const Extent& cells : {Extent{1030, 70, 5}, Extent{20, 9, 200}, Extent{32, 3, 2}}) {
    for (const int depth : {2, 5, kMostDepth}) {
      omp_set_num_threads(depth == 2 ? 1 : 3);
      Example example = random_example(depth, Backend::cpu, 1, cells);
      example.steps = depth + 1;
      for (const Precision precision : kPrecisions) {
        example.settings.precision = precision;
        expect_bits_of_plain_steps(example, depth, *transport);
      }
    }
  }
  omp_set_num_threads(usual_threads);
}

void expect_depth_to_forget_a_field_of_nan(Backend backend) {
  const Problem problem{.cells = {21, 5, 4}};
  const auto transport = comm::open_transport({}, backend);
  const Block block = block_of(problem, {}, 0);
  const DecayingMode mode(problem, {}, block);
  const auto diffusion = make_diffusion(
      problem, block, SeparableField::uniform(block.cells, problem.most_inverse_capacity),
      {.backend = backend, .depth = 4}, *transport);
  diffusion->set_temperature(SeparableField::uniform(block.cells, std::nan("")));
  diffusion->advance(8);
  EXPECT_FALSE(mode.check(*diffusion, 8, Precision::fp64).passed());
  diffusion->set_temperature(mode.after(0));
  diffusion->advance(8);
  EXPECT_TRUE(mode.check(*diffusion, 8, Precision::fp64).passed());
}

TEST(Halo, DepthForgetsAFieldOfNan) { expect_depth_to_forget_a_field_of_nan(Backend::cpu); }

TEST(Halo, GpuDepthForgetsAFieldOfNan) {
  FLOPWISE_NEED_GPU();
  expect_depth_to_forget_a_field_of_nan(Backend::gpu);
}

// The cell of the whole box that each value of a message stands for.
std::vector<Extent> cells_in(const std::vector<Box>& boxes, const Block& block, const Extent& all) {
  std::vector<Extent> cells;
  for (const Box& box : boxes) {
    for (std::int64_t index = 0; index < volume(box.cells); ++index) {
      Extent& cell = cells.emplace_back();
      for (std::int64_t axis = 0, rest = index; axis < 3; rest /= box.cells[axis++]) {
        const std::int64_t at = block.first[axis] + box.first[axis] + rest % box.cells[axis];
        cell[axis] = (at % all[axis] + all[axis]) % all[axis];
      }
    }
  }
  return cells;
}

TEST(Halo, EveryGhostCellComesFromItsOwnerOnGridsOfThinBlocks) {
  const Problem problem{.cells = {7, 5, 9},
                        .boundaries = {Boundary::periodic, Boundary::fixed, Boundary::periodic}};
  const Decomposition decomposition{.grid = {3, 2, 4}};
  for (const std::int64_t depth : {2, kMostDepth}) {
    std::vector<GhostPlan> plans(24);
    for (int rank = 0; rank < 24; ++rank) {
      plans[rank] = ghost_plan(problem, decomposition, rank, static_cast<int>(depth));
    }
    for (int rank = 0; rank < 24; ++rank) {
      const Block block = block_of(problem, decomposition, rank);
      std::int64_t ghosts = 0;
      for (const auto& [peer, boxes] : plans[rank].receives) {
        const std::vector<Extent> wanted = cells_in(boxes, block, problem.cells);
        ASSERT_EQ(wanted, cells_in(plans[peer].sends.at(rank),
                                   block_of(problem, decomposition, peer), problem.cells));
        ghosts += std::ssize(wanted);
      }
      const std::int64_t rows = std::min(block.cells[1] + depth, problem.cells[1]);
      EXPECT_EQ(ghosts + volume(block.cells),
                (block.cells[0] + 2 * depth) * rows * (block.cells[2] + 2 * depth));
      EXPECT_EQ(plans[rank].sends.size(), plans[rank].receives.size());
    }
  }
}

TEST(Halo, RefusesDepthsThatItLacks) {
  const Problem problem{.cells = {4, 4, 4}};
  const auto transport = comm::open_transport({}, Backend::cpu);
  const auto make = [&](const Settings& settings) {
    make_diffusion(problem, block_of(problem, {}, 0), SeparableField::uniform(problem.cells, 0.5),
                   settings, *transport);
  };
  EXPECT_THROW(make({.depth = 0}), Unavailable);
  EXPECT_THROW(make({.depth = kMostDepth + 1}), Unavailable);
}

// A run of the decaying mode, with members in which to plant a fault.
struct ModeRun {
  Problem problem{.cells = {64, 40, std::int64_t{64} * ranks().size()},
                  .boundaries = {Boundary::periodic, Boundary::fixed, Boundary::periodic}};
  Decomposition decomposition{.grid = {1, 1, ranks().size()}};
  Settings settings{.precision = Precision::fp32};
  Block block = block_of(problem, decomposition, ranks().rank());
  double inverse_capacity = problem.most_inverse_capacity;

  bool passes(std::int64_t steps, std::int64_t claimed_steps) const {
    const DecayingMode mode(problem, decomposition, block);
    const auto transport = comm::open_transport(ranks(), settings.backend);
    const auto diffusion =
        make_diffusion(problem, block, SeparableField::uniform(block.cells, inverse_capacity),
                       settings, *transport);
    diffusion->set_temperature(mode.after(0));
    diffusion->advance(steps);
    return ranks().all(mode.check(*diffusion, claimed_steps, settings.precision).passed());
  }
};

void expect_check_to_tell_right_from_wrong(Backend backend) {
  constexpr std::int64_t kMost = DecayingMode::kMostSteps;
  for (const Precision precision : kPrecisions) {
    const ModeRun right{.settings = {backend, precision}};
    EXPECT_TRUE(right.passes(1, 1));
    EXPECT_TRUE(right.passes(kMost, kMost));
    EXPECT_FALSE(right.passes(kMost - 1, kMost)) << "a lost step";

    ModeRun wrong = right;
    wrong.block.neighbours[4] = wrong.block.neighbours[5] = kNoNeighbour;
    EXPECT_FALSE(wrong.passes(1, 1)) << "no exchange";
    if (ranks().size() > 1) {
      wrong.block.neighbours[4] = wrong.block.neighbours[5] = ranks().rank();
      EXPECT_FALSE(wrong.passes(1, 1)) << "the wrong neighbour";
    }
    wrong = right;
    wrong.inverse_capacity = std::numeric_limits<double>::quiet_NaN();
    EXPECT_FALSE(wrong.passes(1, 1)) << "NaN";
  }
}

TEST(HaloRanks, CheckCatchesPlantedFaults) { expect_check_to_tell_right_from_wrong(Backend::cpu); }

TEST(Halo, GpuCheckCatchesPlantedFaults) {
  FLOPWISE_NEED_GPU();
  expect_check_to_tell_right_from_wrong(Backend::gpu);
}

void expect_check_to_catch_faults_at_depth(Backend backend) {
  ModeRun run{.settings = {.backend = backend, .precision = Precision::fp32, .depth = 4}};
  EXPECT_TRUE(run.passes(8, 8));
  EXPECT_FALSE(run.passes(7, 8)) << "a lost step";
  run.block.decomposition.exchanges[2] = false;
  EXPECT_FALSE(run.passes(4, 4)) << "no exchange";
}

TEST(HaloRanks, CheckCatchesPlantedFaultsAtDepth) {
  expect_check_to_catch_faults_at_depth(Backend::cpu);
}

TEST(Halo, GpuCheckCatchesPlantedFaultsAtDepth) {
  FLOPWISE_NEED_GPU();
  expect_check_to_catch_faults_at_depth(Backend::gpu);
}

TEST(HaloRanks, BaselineWithoutExchangeIsCheckedToo) {
  ModeRun run{.decomposition = {.grid = {1, 1, ranks().size()}, .exchanges = {true, false, false}}};
  EXPECT_EQ(std::ranges::count(run.block.neighbours, kNoNeighbour), 4);
  EXPECT_TRUE(run.passes(5, 5));
  EXPECT_FALSE(run.passes(4, 5));
}

TEST(Halo, GridsAreEvenAndSplitZFirst) {
  EXPECT_EQ(balanced_grid(2), (ProcessGrid{1, 1, 2}));
  EXPECT_EQ(balanced_grid(12), (ProcessGrid{2, 2, 3}));
  EXPECT_EQ(balanced_grid(12, 2), (ProcessGrid{1, 3, 4}));
  EXPECT_EQ(balanced_grid(12, 1), (ProcessGrid{1, 1, 12}));
  EXPECT_EQ(balanced_grid(2197), (ProcessGrid{13, 13, 13}));
}

TEST(Halo, BlocksTileTheBoxAndAgreeOnNeighbours) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const int count = 1 + static_cast<int>(seed % 36);
    const Example example = random_example(seed, Backend::cpu, count);
    std::int64_t cells = 0;
    std::set<Extent> corners;
    for (int rank = 0; rank < count; ++rank) {
      const Block block = block_of(example.problem, example.decomposition, rank);
      cells += volume(block.cells);
      corners.insert(block.first);
      for (int face = 0; face < kFaces; ++face) {
        if (block.neighbours[face] == kNoNeighbour) continue;
        const Block other =
            block_of(example.problem, example.decomposition, block.neighbours[face]);
        ASSERT_EQ(other.neighbours[face ^ 1], rank) << "seed " << seed;
      }
    }
    ASSERT_EQ(cells, volume(example.problem.cells)) << "seed " << seed;
    ASSERT_EQ(corners.size(), static_cast<std::size_t>(count)) << "seed " << seed;
  }
}

TEST(Halo, RefusesMoreRanksThanCells) {
  EXPECT_THROW(block_of({.cells = {4, 4, 2}}, {.grid = {1, 1, 3}}, 0), Unavailable);
}

TEST(Halo, IndexesPastTwoToThe31) {
  EXPECT_EQ(Shape::of<float>({2048, 2048, 2048}).index(2047, 2047, 2047), (1LL << 33) - 1);
}

}  // namespace
}  // namespace flopwise::halo
