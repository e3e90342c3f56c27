// How PME of atoms at rest is timed and checked. An iteration is one evaluation, with its share of
// the upkeep.
#pragma once

#include <fmt/format.h>

#include "core/stopwatch.hpp"
#include "pme/expectation.hpp"
#include "trials/pme_fields.hpp"

namespace flopwise::pme {

/// Evaluations between two sortings and list builds: 20 fs at the usual time step.
inline constexpr int kUpkeepInterval = 10;

/// What the cases of one workload and one choice of parameters share. The reference can take longer
/// than the timing, so it is kept from case to case.
struct Inputs {
  std::string key;
  std::shared_ptr<const System> system;
  std::optional<Expectation> expectation;  // On rank 0.
};

class ElectrostaticsTrial final : public bench::Trial {
 public:
  ElectrostaticsTrial(bench::Context& context, const Inputs& inputs, const Parameters& parameters,
                      const Method& method, Output output)
      : ranks_(context.ranks),
        inputs_(inputs),
        method_(method),
        output_(output),
        solver_(make_solver(*inputs.system, parameters, method, context.transport())) {}

  void reset() override {
    // The atoms never move, so upkeep that did nothing would otherwise pass.
    solver_->discard_sorting();
    if (has_energy()) solver_->discard_list();
    solver_->poison();
  }

  void run(std::int64_t iterations) override { repeat(output_, iterations); }

  Check check() override {
    const std::vector<Vec> forces = solver_->forces();
    const std::optional<Energy> energy =
        has_energy() ? std::optional(solver_->energy()) : std::nullopt;
    if (!inputs_.expectation) return {0, 1};
    verdict_ = inputs_.expectation->judge(forces, energy, method_);
    return verdict_.check;
  }

  bench::Work work() override { return {.items = static_cast<double>(inputs_.system->atoms())}; }

  bench::Fields details() override {
    bench::Fields fields = holdings_fields(solver_->holdings(), ranks_);
    fields.insert(fields.end(), {{"atoms", std::int64_t{inputs_.system->atoms()}},
                                 {"force_error", verdict_.force_error},
                                 {"upkeep_interval", std::int64_t{kUpkeepInterval}}});
    if (has_energy()) fields.emplace_back("energy_error", verdict_.energy_error);
    const double evaluation_seconds = add_stages(fields);
    if (!has_energy()) {
      fields.emplace_back("reciprocal_seconds", time_reciprocal(evaluation_seconds));
    }
    return fields;
  }

 private:
  // The cases that compute forces alone are OpenMM's, whose figures also leave out the list build.
  bool has_energy() const { return output_ == Output::energy_and_forces; }

  void repeat(Output output, std::int64_t evaluations) {
    for (std::int64_t step = 0; step < evaluations; ++step) {
      if (step % kUpkeepInterval == 0) {
        solver_->sort();
        if (has_energy()) solver_->build_list();
      }
      solver_->evaluate(output);
    }
    solver_->synchronize();
  }

  /// Each stage's share of an evaluation. Returns their sum.
  double add_stages(bench::Fields& fields) {
    const StageSeconds usual =
        usual_stage_seconds([&] { return solver_->profile(output_); }, ranks_);
    double sum = 0;
    for (std::size_t k = 0; static_cast<Stage>(k) != Stage::integrate; ++k) {
      const auto stage = static_cast<Stage>(k);
      double seconds = usual[k];
      if (stage == Stage::list_build && !has_energy()) seconds = 0;
      if (stage == Stage::sort || stage == Stage::list_build) seconds /= kUpkeepInterval;
      fields.emplace_back(fmt::format("stage_{}_seconds", kStageNames[k]), seconds);
      sum += seconds;
    }
    return sum;
  }

  double time_reciprocal(double evaluation_seconds) {
    constexpr double kSampleSeconds = 0.05;
    const auto evaluations =
        kUpkeepInterval * (1 + std::llround(kSampleSeconds / kUpkeepInterval / evaluation_seconds));
    repeat(Output::reciprocal_forces, 1);
    std::vector<double> samples(5);
    for (double& seconds : samples) {
      reset();
      ranks_.barrier();
      const Stopwatch watch;
      repeat(Output::reciprocal_forces, evaluations);
      seconds = ranks_.max(watch.seconds()) / static_cast<double>(evaluations);
      require_right_reciprocal_forces();
    }
    return median(samples);
  }

  void require_right_reciprocal_forces() {
    const std::vector<Vec> forces = solver_->forces();
    if (!inputs_.expectation) return;
    const Check result = inputs_.expectation->judge_reciprocal(forces, method_);
    if (result.passed()) return;
    throw std::runtime_error(
        fmt::format("wrong answer from reciprocal space alone: error {:.3g}, limit {:.3g}",
                    result.error, result.limit));
  }

  const comm::Communicator& ranks_;
  const Inputs& inputs_;
  Method method_;
  Output output_;
  std::unique_ptr<Solver> solver_;
  Verdict verdict_;
};

}  // namespace flopwise::pme
