// How molecular dynamics is timed and checked. An iteration is one step, with its share of upkeep.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "pme/md/audit.hpp"
#include "trials/pme_fields.hpp"

namespace flopwise::pme::md {

/// One trajectory goes on from repetition to repetition, so that its drift shows ever more clearly.
class DynamicsTrial final : public bench::Trial {
 public:
  DynamicsTrial(bench::Context& context, const Liquid& start, const Parameters& parameters,
                const Method& method)
      : ranks_(context.ranks),
        atoms_(start.atoms()),
        parameters_(parameters),
        precision_(method.precision),
        dynamics_(make_dynamics(start, parameters, method, context.transport())) {
    begin_audit(kLeastCellAtoms, kStepsToPart);
  }

  void reset() override {
    if (steps_ >= audited_steps_) {
      if (!is_judged_) check();
      dynamics_->scale_velocities(std::sqrt(kKelvin / dynamics_->liquid().kelvin()));
      begin_audit(atoms_, kLongestSteps);
    }
    dynamics_->poison();
  }

  void run(std::int64_t iterations) override {
    dynamics_->run(iterations);
    steps_ += iterations;
    is_judged_ = false;
  }

  std::int64_t most_iterations() const override { return kLongestSteps; }

  Check check() override {
    const Snapshot now = dynamics_->snapshot();
    const double energy = dynamics_->potential_energy();
    is_judged_ = true;
    if (!audit_) return {0, 1};
    // A failure stands, though a new audit has begun since.
    if (!found_ || found_->worst().passed()) found_ = audit_->judge(now, energy, steps_);
    return found_->worst();
  }

  bench::Work work() override {
    const Findings found = found_.value_or(Findings{});
    constexpr double kSecondsPerDay = 86'400;
    return {.items = static_cast<double>(atoms_),
            .figures = {{"temperature_kelvin", found.kelvin},
                        {"energy_drift_kj_per_mol_ps_atom", found.drift_kj_per_mol_ps_atom},
                        {"energy_drift_noise_kj_per_mol_ps_atom",
                         found.drift_noise_kj_per_mol_ps_atom}},
            .rates = {{"ns_per_day", 1e-6 * kStepFs * kSecondsPerDay}}};
  }

  bench::Fields details() override {
    bench::Fields fields = holdings_fields(dynamics_->holdings(), ranks_);
    fields.insert(fields.end(), {{"atoms", std::int64_t{atoms_}},
                                 {"force_error", found_.value_or(Findings{}).force_error},
                                 {"upkeep_interval", std::int64_t{kListInterval}}});
    const StageSeconds seconds = usual_stage_seconds(
        [&] {
          steps_ += kListInterval;
          return dynamics_->profile();
        },
        ranks_);
    for (std::size_t k = 0; k < seconds.size(); ++k) {
      fields.emplace_back(fmt::format("stage_{}_seconds", kStageNames[k]),
                          seconds[k] / kListInterval);
    }
    return fields;
  }

 private:
  /// 100 ps. What the water has warmed or cooled by then is undone, outside the timing.
  static constexpr std::int64_t kLongestSteps = 50'000;

  /// After this many, the copies of the relaxed cell no longer move together.
  static constexpr std::int64_t kStepsToPart = 250;

  void begin_audit(int independent_atoms, std::int64_t steps) {
    const Snapshot start = dynamics_->snapshot();
    const double energy = dynamics_->potential_energy();
    if (ranks_.rank() == 0)
      audit_.emplace(start, energy, parameters_, precision_, independent_atoms);
    steps_ = 0;
    audited_steps_ = steps;
  }

  const comm::Communicator& ranks_;
  int atoms_;
  Parameters parameters_;
  Precision precision_;
  std::unique_ptr<Dynamics> dynamics_;
  std::optional<Audit> audit_;      ///< On rank 0.
  std::int64_t steps_ = 0;          ///< Since it began.
  std::int64_t audited_steps_ = 0;  ///< After which the next one begins.
  bool is_judged_ = true;
  std::optional<Findings> found_;
};

}  // namespace flopwise::pme::md
