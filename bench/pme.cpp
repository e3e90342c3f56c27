// The PME cases, and `eval pme`.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "common/case.hpp"
#include "common/sweep.hpp"
#include "core/error.hpp"
#include "pme/clusters.hpp"
#include "pme/converge.hpp"
#include "pme/workloads.hpp"
#include "trials/dynamics.hpp"
#include "trials/electrostatics.hpp"

namespace flopwise::bench {
namespace {

using pme::Inputs;
using pme::kUpkeepInterval;
using pme::Output;
using pme::Workload;

struct Flags {
  std::string system;
  std::string label = "system";
  std::int64_t water_atoms = 0;
  double tolerance = std::numeric_limits<double>::quiet_NaN();
  double cutoff_angstrom = std::numeric_limits<double>::quiet_NaN();
  std::int64_t order = std::numeric_limits<std::int64_t>::min();
  Sweep sweep;
};

std::optional<double> given(double flag) {
  return std::isnan(flag) ? std::nullopt : std::optional(flag);
}

const Inputs& inputs_for(const Workload& workload, const pme::Parameters& parameters, int rank) {
  static Inputs inputs;
  const std::string key = fmt::format("{}/{}", workload.name, parameters.order);
  if (inputs.key != key) {
    if (!inputs.key.starts_with(workload.name + '/')) inputs = {{}, workload.make(), {}};
    if (rank == 0) inputs.expectation.emplace(*inputs.system, parameters);
    inputs.key = key;
  }
  return inputs;
}

/// Rank 0 relaxes it, since CPUs that round differently would end up with different water.
const pme::md::Liquid& liquid_for(const Workload& workload, const comm::Communicator& ranks) {
  static std::string key;
  static pme::md::Liquid liquid;
  if (key != workload.description) {
    liquid = {workload.box, {}};
    if (ranks.rank() == 0) {
      liquid =
          pme::md::relaxed_water(workload.atoms / pme::md::kSites, liquid.edges(), pme::kWaterSeed);
    }
    ranks.broadcast(liquid.molecules);
    key = workload.description;
  }
  return liquid;
}

enum class Variant { plain, order5, deterministic, dedicated, dynamics };

Facts facts_of(const Workload& workload, const pme::Parameters& parameters,
               const pme::Method& method, Output output) {
  const auto [a, b, c] = parameters.grid;
  return {Size{workload.atoms, "atoms", workload.family},
          {{"length_angstrom", workload.box.a.x},
           {"grid", std::vector{double(a), double(b), double(c)}},
           {"order", std::int64_t{parameters.order}},
           {"cutoff_angstrom", parameters.cutoff_angstrom},
           {"skin_angstrom", parameters.skin_angstrom},
           {"with_energy", output == Output::energy_and_forces},
           {"deterministic", method.deterministic},
           {"cluster_atoms", std::int64_t{pme::kClusterSize}},
           {"list_entry_bytes", std::int64_t{sizeof(pme::Entry) + sizeof(std::uint8_t)}}},
          {{"most_size", std::int64_t{pme::kMaxAtoms}}, {"most_grid_points", pme::kMaxGridPoints}}};
}

std::string settings_in_words(const pme::Parameters& parameters) {
  return fmt::format("order {}, grid {} x {} x {}, cutoff {:.4g} A, alpha {:.5f}/A, skin {:.3g} A",
                     parameters.order, parameters.grid.x, parameters.grid.y, parameters.grid.z,
                     parameters.cutoff_angstrom, parameters.alpha_per_angstrom,
                     parameters.skin_angstrom);
}

void make_it_move(Case& spec, const Workload& workload, const pme::Parameters& parameters,
                  const pme::Method& method, int ranks) {
  namespace md = pme::md;
  spec.options = {"step:md"};
  spec.iteration_multiple = md::kListInterval;
  spec.definition = fmt::format(
      "Dynamics of {}, relaxed to {} K; rigid, with Lennard-Jones, {} fs a step at constant "
      "energy; "
      "{}; listed every {} steps; forces checked against FP64 on {} atoms, within rounding; drift "
      "under {} kJ/mol/ps an atom, beyond the energy's jitter",
      workload.description, md::kKelvin, md::kStepFs, settings_in_words(parameters),
      md::kListInterval, pme::Expectation::kSampledAtoms, md::kDriftTolerance);
  spec.facts.size = Size{workload.atoms, "atoms", "moving water"};
  const std::size_t molecule_bytes = method.precision == Precision::fp32
                                         ? sizeof(md::Molecule<float>)
                                         : sizeof(md::Molecule<double>);
  spec.facts.parameters.insert(
      spec.facts.parameters.end(),
      {{"step_fs", md::kStepFs},
       {"sort_interval", std::int64_t{md::kSortInterval}},
       {"molecule_bytes", static_cast<std::int64_t>(molecule_bytes)},
       {"border_angstrom", md::kArmAngstrom + md::kSpareAngstrom},
       {"spare_planes", std::int64_t{md::spare_planes(parameters, workload.box)}}});
  spec.make = [=](Context& context) -> std::unique_ptr<Trial> {
    try {
      md::validate(parameters, workload.box, ranks);
    } catch (const InputError& error) {
      throw Unavailable(error.what());
    }
    return std::make_unique<md::DynamicsTrial>(context, liquid_for(workload, context.ranks),
                                               parameters, method);
  };
}

Case make_case(const Workload& workload, Variant variant, pme::Method method, Suite suite,
               int ranks) {
  const bool as_openmm = variant == Variant::order5;
  const bool moves = variant == Variant::dynamics;
  pme::Parameters parameters = as_openmm ? workload.openmm_parameters : workload.parameters;
  if (moves) {
    parameters =
        pme::md::with_list_buffer(parameters, workload.box, workload.atoms / pme::md::kSites);
  }
  method.long_run = true;
  method.deterministic = variant == Variant::deterministic;
  method.split = variant == Variant::dedicated ? pme::Split::dedicated : pme::Split::slab;
  const Output output = as_openmm || moves ? Output::forces : Output::energy_and_forces;

  Case result;
  result.workload = workload.name;
  result.precision = method.precision;
  result.backend = method.backend;
  if (as_openmm) result.options = {"order:5"};
  if (method.deterministic) result.options = {"variant:deterministic"};
  if (method.split == pme::Split::dedicated) result.options = {"split:dedicated"};
  result.suite = suite;
  result.metered = variant == Variant::plain || moves;
  result.unit = "atoms";
  result.iteration_multiple = kUpkeepInterval;
  result.definition = fmt::format(
      "Smooth PME of {}; {}; {} every {} evaluations; checked against FP64 on {} atoms, within "
      "rounding",
      workload.description, settings_in_words(parameters),
      as_openmm ? "forces; sorted" : "energy and forces; sorted and listed", kUpkeepInterval,
      pme::Expectation::kSampledAtoms);
  result.facts = facts_of(workload, parameters, method, output);

  // Every rank holds the system and all the forces, and rank 0 the reference's grids too.
  const auto solver_bytes = static_cast<std::size_t>(
      pme::estimated_bytes(workload.atoms, workload.box, parameters, method, ranks) +
      (moves ? 40.0 * static_cast<double>(size_of(method.precision)) * workload.atoms / ranks : 0));
  const auto check_bytes = static_cast<std::size_t>((moves ? 600.0 : 200.0) * workload.atoms +
                                                    16 * parameters.grid_points());
  result.footprint = method.backend == Backend::gpu ? Footprint{check_bytes, solver_bytes}
                                                    : Footprint{check_bytes + solver_bytes, 0};
  result.footprint_cause = pme::grid_in_words(parameters);
  result.make = [=](Context& context) -> std::unique_ptr<Trial> {
    try {
      pme::validate(parameters, workload.box, ranks);
      if (workload.tolerance && !as_openmm) {
        pme::validate_tolerance(*workload.tolerance, pme::least_tolerance(method.precision));
      }
    } catch (const InputError& error) {
      throw Unavailable(error.what());  // It does suit FP64 on one rank.
    }
    const Inputs& inputs = inputs_for(workload, parameters, context.ranks.rank());
    return std::make_unique<pme::ElectrostaticsTrial>(context, inputs, parameters, method, output);
  };
  pme::validate(parameters, workload.box, 1);
  if (moves) make_it_move(result, workload, parameters, method, ranks);
  return result;
}

class CaseList {
 public:
  explicit CaseList(int ranks) : ranks_(ranks) {}

  /// In both precisions, on each backend that is given a suite.
  void add(const Workload& workload, Variant variant, std::optional<Suite> on_cpu,
           std::optional<Suite> on_gpu) {
    if (variant == Variant::dedicated && ranks_ == 1) return;
    for (const Backend backend : kBackends) {
      const std::optional<Suite> suite = backend == Backend::cpu ? on_cpu : on_gpu;
      if (!suite) continue;
      for (const Precision precision : kPrecisions) {
        cases.push_back(make_case(workload, variant, {backend, precision}, *suite, ranks_));
      }
    }
  }

  std::vector<Case> cases;

 private:
  int ranks_;
};

/// The weak case is a cube of water that grows, named after one share of it.
std::vector<Case> sweep_cases(const Sweep& sweep, int ranks) {
  std::vector<Case> cases;
  for (const Backend backend : kBackends) {
    const bool gpu = backend == Backend::gpu;
    const Workload strong = gpu ? pme::stmv() : pme::jac();
    const std::int64_t share = gpu ? 384'000 : 24'000;
    const std::int64_t atoms = share * sweep.times * ranks;
    for (const Variant variant : {Variant::plain, Variant::dynamics}) {
      for (const Precision precision : kPrecisions) {
        cases.push_back(make_case(strong, variant, {backend, precision}, Suite::full, ranks));
        if (atoms > static_cast<std::int64_t>(pme::kMaxAtoms)) continue;
        Case& weak = cases.emplace_back(
            make_case(pme::water_cube(atoms), variant, {backend, precision}, Suite::full, ranks));
        weak.workload = fmt::format("water{}", share);
        weak.options.emplace_back("scaling:weak");
        weak.options = sweep.marked(weak.options);
        weak.weak_scaling = true;
      }
    }
  }
  return cases;
}

std::vector<Case> list_cases(const Flags& flags, int ranks) {
  using enum Suite;
  using enum Variant;
  CaseList list(ranks);
  if (!flags.system.empty() && flags.water_atoms != 0) {
    throw InputError("give --system or --water, not both");
  }
  if (flags.system.empty() && given(flags.tolerance)) {
    throw InputError("--tolerance goes with --system");
  }
  if (!flags.system.empty() || flags.water_atoms != 0) {
    if (flags.sweep.wanted()) throw InputError("--sweep has its own systems");
    const Workload own = flags.system.empty()
                             ? pme::water_cube(flags.water_atoms)
                             : pme::users_system(flags.label, flags.system, given(flags.tolerance));
    list.add(own, plain, smoke, smoke);
    list.add(own, deterministic, full, full);
    list.add(own, dedicated, full, full);
    list.add(own, order5, full, full);
    if (flags.system.empty()) list.add(own, dynamics, smoke, smoke);
    return list.cases;
  }

  if (flags.sweep.wanted()) return sweep_cases(flags.sweep, ranks);

  const Workload jac = pme::jac();
  const Workload factorix = pme::factorix();
  const Workload cellulose = pme::cellulose();
  const Workload stmv = pme::stmv();
  const std::optional<Suite> never;
  const auto alone = [&](Suite suite) { return ranks == 1 ? std::optional(suite) : never; };

  list.add(jac, plain, smoke, smoke);
  list.add(jac, deterministic, alone(full), never);
  list.add(jac, dedicated, full, never);
  list.add(jac, order5, alone(quick), alone(quick));
  list.add(factorix, plain, alone(quick), alone(quick));
  list.add(cellulose, plain, alone(full), quick);
  list.add(cellulose, deterministic, never, alone(full));
  list.add(cellulose, dedicated, never, full);
  list.add(cellulose, order5, never, alone(quick));
  list.add(stmv, plain, alone(full), full);
  list.add(stmv, order5, never, alone(full));
  const Suite usual = ranks == 1 ? quick : full;
  list.add(jac, dynamics, usual, alone(quick));
  list.add(factorix, dynamics, alone(full), alone(quick));
  list.add(cellulose, dynamics, never, usual);
  list.add(stmv, dynamics, never, alone(full));
  // It alone would take a fifth of the suite's time.
  std::erase_if(list.cases, [](const Case& c) {
    return c.workload == "stmv" && c.backend == Backend::cpu && c.precision == Precision::fp64;
  });
  return list.cases;
}

Fields evaluate(const Flags& flags, const EvalRequest& request) {
  Context& context = request.context;
  const pme::System system = pme::read_system_file(flags.system);
  pme::Preferences preferences;
  preferences.cutoff_angstrom = given(flags.cutoff_angstrom);
  if (flags.order != Flags{}.order) {
    if (flags.order < pme::kMinOrder || flags.order > pme::kMaxOrder) {
      throw InputError(fmt::format("--order takes {} to {}, not {}", pme::kMinOrder, pme::kMaxOrder,
                                   flags.order));
    }
    preferences.order = static_cast<int>(flags.order);
  }
  const double tolerance =
      given(flags.tolerance).value_or(std::max(1e-6, pme::least_tolerance(context.precision)));
  const auto [energy, parameters, error_bound] =
      pme::converge_energy(system, tolerance, preferences, {context.backend, context.precision},
                           context.transport(), request.progress);

  return {{"atoms", std::int64_t{system.atoms()}},
          {"energy_e2_per_angstrom", energy.total()},
          {"energy_kcal_per_mol", energy.total() * pme::kKcalPerMol},
          {"tolerance", tolerance},
          {"relative_error_bound", error_bound},
          {"net_charge_e", system.net_charge_e()},
          {"direct_e2_per_angstrom", energy.direct},
          {"excluded_e2_per_angstrom", energy.excluded},
          {"reciprocal_e2_per_angstrom", energy.reciprocal},
          {"self_e2_per_angstrom", energy.self},
          {"net_charge_e2_per_angstrom", energy.net_charge},
          {"cutoff_angstrom", parameters.cutoff_angstrom},
          {"alpha_per_angstrom", parameters.alpha_per_angstrom},
          {"order", std::int64_t{parameters.order}},
          {"grid_a", std::int64_t{parameters.grid.x}},
          {"grid_b", std::int64_t{parameters.grid.y}},
          {"grid_c", std::int64_t{parameters.grid.z}}};
}

}  // namespace
}  // namespace flopwise::bench

int main(int argc, char** argv) {
  using namespace flopwise::bench;
  Flags flags;
  const Evaluation energy{
      "pme",
      "The Coulomb energy of a periodic system",
      {{"--system", &flags.system, "The system file", true},
       {"--tolerance", &flags.tolerance, "The relative error wanted (1e-6; 1e-5 in FP32)"},
       {"--cutoff", &flags.cutoff_angstrom, "The direct-space cutoff in Å (chosen to suit)"},
       {"--order", &flags.order, "The spline order, 4 to 6 (6)"}},
      [&](const EvalRequest& request) { return evaluate(flags, request); }};
  return run(
      argc, argv,
      {.name = "pme",
       .revision = 2,
       .flags = {{"--system", &flags.system, "Time this system file"},
                 {"--label", &flags.label, "The system's name in the case names"},
                 {"--tolerance", &flags.tolerance,
                  "Time the system at this relative error in the energy"},
                 {"--water", &flags.water_atoms, "Time a cube of water with this many atoms"},
                 flags.sweep.flag()},
       .cases = [&](int ranks) { return list_cases(flags, ranks); },
       .evaluations = {energy}});
}
