#include <algorithm>
#include <chrono>

#include <random>
#include <thread>

#include "avalanche/check.hpp"
#include "avalanche/reference.hpp"
#include "halo/reference.hpp"
#include "support/world.hpp"
#include "tasks/avalanche_graph.hpp"
#include "tasks/halo_graph.hpp"

#define FLOPWISE_NEED_RUNTIME(use_gpus) \
  if (const auto reason = why_no_runtime(use_gpus); !reason.empty()) GTEST_SKIP() << reason

namespace flopwise::tasks {
namespace {

using Memory = std::span<void* const>;

std::unique_ptr<Runtime> start(std::string_view scheduler, bool use_gpus = false) {
  // More workers would only slow these small graphs down.
  const int threads = std::min(test::world().threads(), 5);
  return start_runtime({std::string(scheduler), true, use_gpus, threads});
}

double bytes_moved(const Usage& usage) {
  double bytes = 0;
  for (const Link& link : usage.links) bytes += link.bytes;
  return bytes;
}

// Uneven slabs of random fields, down to one plane each.
void expect_reference_diffusion(Runtime& runtime) {
  std::mt19937 random(7);
  const halo::Problem problem{.cells = {37, 9, 11}};
  halo::SeparableField start;
  halo::SeparableField inverse_capacity;
  for (int axis = 0; axis < 3; ++axis) {
    for (int cell = 0; cell < problem.cells[axis]; ++cell) {
      start.factors[axis].push_back(static_cast<double>(random() % 2001) / 1000 - 1);
      inverse_capacity.factors[axis].push_back(0.4 + static_cast<double>(random() % 390) / 1000);
    }
  }
  constexpr int kSteps = 9;
  const std::vector<double> want = reference_diffusion(problem, start, inverse_capacity, kSteps);
  for (const auto& [blocks, precision] :
       {std::pair{1, Precision::fp64}, {4, Precision::fp32}, {11, Precision::fp64}}) {
    const auto graph = make_halo_graph(runtime, problem, inverse_capacity, precision, blocks);
    graph->set_temperature(start);
    EXPECT_LT(graph->largest_deviation(start), 1e-7);
    runtime.take_usage();
    graph->advance(kSteps - 4);
    graph->advance(4);
    const Usage usage = runtime.take_usage();
    EXPECT_EQ(usage.cpu_tasks + usage.gpu_tasks, blocks * kSteps);
    EXPECT_GT(graph->largest_deviation(start), 0.1);
    const std::vector<double> got = graph->temperature();
    const double epsilon = precision == Precision::fp32 ? 0x1p-23 : 0x1p-52;
    ASSERT_EQ(got.size(), want.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      ASSERT_NEAR(got[i], want[i], 2 * epsilon * (kSteps + 1)) << blocks << " blocks, cell " << i;
    }
  }
}

const avalanche::Setup& thin_gap() {
  static const avalanche::Setup setup{avalanche::mix("ar"), avalanche::Gap{40, 20}};
  return setup;
}

class Scheduler : public testing::TestWithParam<std::string_view> {};

TEST_P(Scheduler, GivesThePlainAnswersOnCores) {
  FLOPWISE_NEED_RUNTIME(false);
  const auto runtime = start(GetParam());
  EXPECT_EQ(runtime->scheduler(), GetParam());
  expect_reference_diffusion(*runtime);

  const avalanche::Batch batch{.first_event = 1000, .events = 101};
  const auto plain = make_tracker(thin_gap(), {Backend::cpu, Precision::fp32});
  plain->track(batch);
  const auto graph = make_avalanche_graph(*runtime, thin_gap(), Precision::fp32, batch.events, 7);
  runtime->take_usage();
  graph->track(batch);
  const Usage usage = runtime->take_usage();
  EXPECT_EQ(usage.cpu_tasks, 7);
  EXPECT_EQ(usage.gpu_tasks, 0);
  EXPECT_EQ(bytes_moved(usage), 0);
  EXPECT_TRUE(std::ranges::equal(graph->tallies(), plain->tallies(), avalanche::same_counts));
  EXPECT_TRUE(avalanche::is_balanced(graph->tallies()));
  graph->poison();
  EXPECT_FALSE(avalanche::is_balanced(graph->tallies()));
}

TEST_P(Scheduler, SharesTheWorkWithAGpu) {
  FLOPWISE_NEED_RUNTIME(true);
  FLOPWISE_NEED_GPU();
  const auto runtime = start(GetParam(), true);
  expect_reference_diffusion(*runtime);

  constexpr std::size_t kEvents = 20'000;
  const auto graph = make_avalanche_graph(*runtime, thin_gap(), Precision::fp32, kEvents, 3);
  runtime->take_usage();
  graph->track({.events = kEvents});
  const Usage usage = runtime->take_usage();
  EXPECT_GE(usage.gpu_tasks, 3);
  EXPECT_GT(usage.cpu_tasks + usage.gpu_tasks, 3);
  EXPECT_TRUE(avalanche::compare(graph->tallies(), track_reference(thin_gap(), 0, 256)).passed());
  graph->poison();
  EXPECT_FALSE(avalanche::is_balanced(graph->tallies()));
}

INSTANTIATE_TEST_SUITE_P(Each, Scheduler, testing::ValuesIn(kSchedulers),
                         [](const auto& example) { return std::string(example.param); });

TEST(Runtime, CountsTheBytesThatReachAGpu) {
  FLOPWISE_NEED_RUNTIME(true);
  FLOPWISE_NEED_GPU();
  const auto runtime = start("eager", true);
  constexpr std::size_t kBytes = 1 << 20;
  const DataHandle from = runtime->allocate(kBytes);
  const DataHandle to = runtime->allocate(kBytes);
  const Task fill{{{from, Mode::write}}, [&](const Worker& worker, Memory memory) {
                    runtime->fill_bytes(worker, memory[0], 42, kBytes);
                  }};
  const Task copy{{{from, Mode::read}, {to, Mode::write}},
                  [&](const Worker& worker, Memory memory) {
                    runtime->copy_bytes(worker, memory[1], memory[0], kBytes);
                  }};
  runtime->take_usage();
  runtime->run({{runtime->workers_of(Backend::cpu).front(), fill},
                {runtime->workers_of(Backend::gpu).front(), copy}});
  for (const Link& link : runtime->take_usage().links) {
    EXPECT_EQ(link.bytes, link.from == "ram" && link.to == "gpu0" ? kBytes : 0) << link.from;
  }
  std::vector<std::byte> arrived(kBytes);
  runtime->read(to, arrived);
  EXPECT_EQ(std::ranges::count(arrived, std::byte{42}), kBytes);
  EXPECT_EQ(bytes_moved(runtime->take_usage()), kBytes);
}

TEST(Runtime, RefusesASchedulerThatStarPuWouldReplace) {
  FLOPWISE_NEED_RUNTIME(false);
  EXPECT_THROW(start("dmad"), std::runtime_error);
}

TEST(Runtime, HandsOnWhatATaskThrowsAndGoesOn) {
  FLOPWISE_NEED_RUNTIME(false);
  const auto runtime = start("lws");
  const Task failing{{}, [](const Worker&, Memory) { throw std::range_error("planted"); }};
  runtime->submit(failing);
  EXPECT_THROW(runtime->wait(), std::range_error);
  int runs = 0;
  const Task counting{{}, [&](const Worker&, Memory) { ++runs; }};
  runtime->submit(counting);
  runtime->wait();
  EXPECT_EQ(runs, 1);
}

TEST(Runtime, ModelsATaskOnEveryWorker) {
  FLOPWISE_NEED_RUNTIME(false);
  const auto runtime = start("dmda");
  const std::chrono::milliseconds pause{5};
  const Task task{{}, [&](const Worker&, Memory) { std::this_thread::sleep_for(pause); }, 1};
  for (const double seconds : runtime->calibrate(task)) EXPECT_GE(seconds, 0.005);
}

}  // namespace
}  // namespace flopwise::tasks
