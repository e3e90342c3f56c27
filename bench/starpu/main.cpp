// The kernels as task graphs, under each of StarPU's schedulers. docs/starpu.md describes the
// cases.
#include <fmt/format.h>

#include <map>

#include "tasks/avalanche_graph.hpp"
#include "tasks/halo_graph.hpp"
#include "trials/avalanche.hpp"
#include "trials/halo.hpp"

namespace flopwise::tasks {
namespace {

// The overhead of a task weighs most where the task is quickest.
constexpr Precision kPrecision = Precision::fp32;
constexpr std::string_view kSweptScheduler = "dmda";

enum class Workers { cpu, gpu, hybrid };

using MakeTrial = std::function<std::unique_ptr<bench::Trial>(Runtime&, const bench::Context&)>;

// A kernel's own trial, on a runtime that lasts as long as it does.
class TaskTrial final : public bench::Trial {
 public:
  TaskTrial(const RuntimeOptions& options, const MakeTrial& make, const bench::Context& context)
      : runtime_(start_runtime(options)), trial_(make(*runtime_, context)) {}

  void reset() override {
    trial_->reset();
    runtime_->take_usage();
  }
  void run(std::int64_t iterations) override { trial_->run(iterations_ = iterations); }
  std::int64_t most_iterations() const override { return trial_->most_iterations(); }
  Check check() override {
    usage_ = runtime_->take_usage();  // Before the check moves anything.
    return trial_->check();
  }

  bench::Work work() override {
    const auto iterations = static_cast<double>(iterations_);
    const auto tasks = static_cast<double>(usage_.cpu_tasks + usage_.gpu_tasks);
    std::map<std::string, double> figures{
        {"tasks_per_iteration", tasks / iterations},
        {"cpu_task_share", static_cast<double>(usage_.cpu_tasks) / tasks},
        {"gpu_task_share", static_cast<double>(usage_.gpu_tasks) / tasks},
        {"ram_to_gpu_bytes", 0},
        {"gpu_to_ram_bytes", 0},
        {"gpu_to_gpu_bytes", 0}};
    for (const Link& link : usage_.links) {
      const double bytes = link.bytes / iterations;
      figures[fmt::format("link_{}_to_{}_bytes", link.from, link.to)] += bytes;
      figures[fmt::format("{:.3}_to_{:.3}_bytes", link.from, link.to)] += bytes;
    }
    bench::Work work = trial_->work();
    work.figures.assign(figures.begin(), figures.end());
    return work;
  }

  bench::Fields details() override {
    const auto cores = std::ssize(runtime_->workers_of(Backend::cpu));
    const auto gpus = std::ssize(runtime_->workers_of(Backend::gpu));
    return {{"starpu", runtime_->version()},
            {"scheduler", runtime_->scheduler()},
            {"cpu_workers", std::int64_t{cores}},
            {"threads", std::int64_t{cores + gpus}},
            {"gpus", std::int64_t{gpus}}};
  }

 private:
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<bench::Trial> trial_;
  std::int64_t iterations_ = 0;
  Usage usage_;
};

// Completes `spec`, which describes the plain case, as that case under `scheduler`. `cut` is the
// option that sets the number of tasks, if any.
bench::Case on_runtime(bench::Case spec, Workers workers, std::string_view scheduler,
                       const std::string& cut, std::size_t bytes, MakeTrial make) {
  spec.precision = kPrecision;
  spec.backend = workers == Workers::cpu ? Backend::cpu : Backend::gpu;
  spec.hybrid = workers == Workers::hybrid;
  if (spec.hybrid) spec.ceiling.clear();
  spec.baseline = spec.options;
  spec.options.push_back(fmt::format("scheduler:{}", scheduler));
  if (!cut.empty()) spec.options.push_back(cut);
  spec.definition +=
      fmt::format("; as StarPU tasks, {}", cut.empty() ? "cut to suit the workers" : cut);
  spec.process = scheduler;
  spec.footprint = {workers == Workers::gpu ? 0 : bytes, workers == Workers::cpu ? 0 : bytes};
  spec.make = [workers, scheduler, make = std::move(make)](bench::Context& context) {
    const RuntimeOptions options{.scheduler = std::string(scheduler),
                                 .use_cpus = workers != Workers::gpu,
                                 .use_gpus = workers != Workers::cpu,
                                 .threads = context.world.threads(),
                                 .devices = context.devices};
    return std::make_unique<TaskTrial>(options, make, context);
  };
  return spec;
}

bench::Case halo_case(int edge, Workers workers, std::string_view scheduler, int blocks = 0) {
  const halo::Problem problem{.cells = {edge, edge, edge}};
  const auto make = [=](Runtime& runtime, const bench::Context& context) {
    const auto graph = [&](const halo::Block& /*whole*/,
                           const halo::SeparableField& inverse_capacity) {
      return make_halo_graph(runtime, problem, inverse_capacity, kPrecision, blocks);
    };
    return std::make_unique<halo::HaloTrial>(problem, halo::Decomposition{}, 0,
                                             halo::Settings{context.backend, kPrecision}, graph);
  };
  return on_runtime({.kernel = "halo",
                     .workload = std::to_string(edge),
                     .unit = "cells",
                     .ceiling = "triad",
                     .definition = halo::definition_of(problem, edge),
                     .facts = halo::facts_of(edge)},
                    workers, scheduler, blocks > 0 ? fmt::format("blocks:{}", blocks) : "",
                    halo::footprint_bytes(problem.cells, kPrecision), make);
}

bench::Case avalanche_case(const std::shared_ptr<avalanche::Workload>& workload, Workers workers,
                           std::string_view scheduler, std::size_t batches = 0) {
  const std::size_t electrons = workers == Workers::cpu ? 10'000 : 1'000'000;
  const auto make = [=](Runtime& runtime, const bench::Context& context) {
    return std::make_unique<avalanche::AvalancheTrial>(
        *workload, electrons,
        make_avalanche_graph(runtime, workload->setup, kPrecision, electrons, batches),
        context.ranks);
  };
  return on_runtime({.kernel = "avalanche",
                     .workload = workload->name,
                     .options = {fmt::format("electrons:{}", electrons)},
                     .unit = "collisions",
                     .ceiling = "fma",
                     .definition = definition_of(workload->setup, electrons),
                     .facts = avalanche::facts_of(*workload, electrons)},
                    workers, scheduler, batches > 0 ? fmt::format("batches:{}", batches) : "",
                    2 * electrons * sizeof(avalanche::Tally), make);
}

// One process drives all of a node's workers, so there are no cases for several ranks.
std::vector<bench::Case> cases(int ranks) {
  std::vector<bench::Case> list;
  if (ranks > 1) return list;
  const auto gem = std::make_shared<avalanche::Workload>(
      avalanche::Workload{"gem", {avalanche::mix(avalanche::kGemGas), avalanche::Gem{}}});
  for (const std::string_view scheduler : kSchedulers) {
    list.push_back(halo_case(512, Workers::gpu, scheduler));
    list.push_back(avalanche_case(gem, Workers::hybrid, scheduler));
    list.push_back(halo_case(512, Workers::cpu, scheduler));
    list.push_back(avalanche_case(gem, Workers::cpu, scheduler));
    // What it costs to place tasks with no regard to their data, and what dmda makes of the same.
    if (scheduler == "eager" || scheduler == "dmda") {
      list.push_back(halo_case(128, Workers::hybrid, scheduler));
    }
    if (scheduler != kSweptScheduler) continue;
    for (const int blocks : {16, 64, 256})
      list.push_back(halo_case(512, Workers::gpu, scheduler, blocks));
    for (const int batches : {4, 16})
      list.push_back(avalanche_case(gem, Workers::hybrid, scheduler, batches));
    for (const int blocks : {8, 32, 128})
      list.push_back(halo_case(128, Workers::cpu, scheduler, blocks));
  }
  return list;
}

}  // namespace
}  // namespace flopwise::tasks

int main(int argc, char** argv) {
  return flopwise::bench::run(argc, argv,
                              {.name = "starpu", .revision = 4, .cases = flopwise::tasks::cases});
}
