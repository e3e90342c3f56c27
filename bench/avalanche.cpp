// The avalanche's cases and evaluations. docs/avalanche.md describes them.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "avalanche/field/gem.hpp"
#include "avalanche/field/probe.hpp"
#include "avalanche/gas/table_file.hpp"
#include "avalanche/measure/gain.hpp"
#include "avalanche/measure/pilot.hpp"
#include "avalanche/measure/swarm.hpp"
#include "common/sweep.hpp"
#include "trials/avalanche.hpp"
#include "trials/detector_flags.hpp"

namespace flopwise::avalanche {
namespace {

using bench::Fields;
using bench::Suite;

struct Flags {
  std::string gas;
  std::string cross_sections;
  double penning = 0;
  double pressure_torr = kUsualTorr;
  double temperature_k = kUsualKelvin;
  DetectorFlags detector;
  std::string detector_name;
  std::string at_um;
  bool cut = false;
  double field_td = 0;
  Gap gap;
  std::int64_t events = 10'000;
  std::int64_t max_gain = kDefaultMaxGain;
  bench::Sweep sweep;

  Gas mixed(const std::string& unless_given = "") const {
    const std::string& spec = gas.empty() ? unless_given : gas;
    Gas made = mix(
        spec, cross_sections.empty() ? built_in_gases() : read_table_file(cross_sections), penning);
    made.set_state(pressure_torr, temperature_k);
    return made;
  }
};

Engine engine_of(const bench::Context& context) {
  return {context.backend, context.precision, context.world.threads()};
}

struct Amount {
  std::size_t electrons;
  Suite suite = Suite::full;
  bool on_many_ranks = false;
};

constexpr std::size_t kMostOnCpu = 10'000;  // More would take minutes on a small CPU.
constexpr std::size_t kFillsGpu = 1'000'000;

bench::Case make_case(const std::shared_ptr<Workload>& workload, const Amount& size, int ranks,
                      Backend backend, Precision precision) {
  // The tallies and the field. The GPU's queue takes what room it finds.
  const Detector& detector = workload->setup.geometry;
  std::size_t map_bytes =
      std::holds_alternative<Gem>(detector) ? 3'500'000 * size_of(precision) : 0;
  if (const auto* mapped = std::get_if<MappedDetector>(&detector)) {
    const FieldMap& map = *mapped->map;
    const auto curved = static_cast<std::size_t>(std::ranges::count_if(
        map.elements, [&](const FieldMap::Element& element) { return map.is_curved(element); }));
    map_bytes = (map.elements.size() + 7 * curved) * (24 * size_of(precision) + 80);
  }
  const std::size_t largest_share =
      std::min(size.electrons, kMostSpeedRatio * ceil_div<std::size_t>(size.electrons, ranks));
  const std::size_t bytes = largest_share * sizeof(Tally) + map_bytes;
  const bool fills_gpu = size.electrons >= kFillsGpu;
  const bool compared = workload->name == "gem" || workload->is_users;
  return {.workload = workload->name,
          .precision = precision,
          .backend = backend,
          .options = {fmt::format("electrons:{}", size.electrons)},
          .suite = size.suite,
          .headline = fills_gpu && compared && ranks == 1,
          .metered = fills_gpu,
          .unit = "collisions",
          .ceiling = "fma",
          .definition = definition_of(workload->setup, size.electrons),
          .facts = facts_of(*workload, size.electrons),
          .footprint = {bytes, backend == Backend::gpu ? bytes : 0},
          .make = [workload, size](bench::Context& context) {
            if (workload->is_users) {
              validate(workload->setup.geometry);
              require_trackable(workload->setup, std::int64_t(size.electrons), engine_of(context));
            }
            return std::make_unique<AvalancheTrial>(
                *workload, size.electrons, make_tracker(workload->setup, engine_of(context)),
                context.ranks);
          }};
}

void add_cases(std::vector<bench::Case>& cases, int ranks, Workload made,
               const std::vector<Amount>& sizes) {
  const auto workload = std::make_shared<Workload>(std::move(made));
  for (const Amount& size : sizes) {
    if (ranks > 1 && !size.on_many_ranks) continue;
    for (const Backend backend : kBackends) {
      if (backend == Backend::cpu && size.electrons > kMostOnCpu) continue;
      for (const Precision precision : kPrecisions) {
        cases.push_back(make_case(workload, size, ranks, backend, precision));
      }
    }
  }
}

Workload gap_workload() { return {"gap", {mix("ar:70,co2:30"), Gap{40, 100}}}; }

// The weak case has fewer electrons, so that one rank's two timings give the cost of each.
std::vector<bench::Case> sweep_cases(const bench::Sweep& sweep, int ranks) {
  const auto workload = std::make_shared<Workload>(gap_workload());
  std::vector<bench::Case> cases;
  for (const Backend backend : kBackends) {
    const std::size_t strong = backend == Backend::gpu ? 1'000'000 : 2000;
    const std::size_t share = strong / 4;
    const std::size_t weak = share * static_cast<std::size_t>(sweep.times * ranks);
    for (const Precision precision : kPrecisions) {
      cases.push_back(make_case(workload, {strong}, ranks, backend, precision));
      bench::Case& spec =
          cases.emplace_back(make_case(workload, {weak}, ranks, backend, precision));
      spec.options = sweep.marked({fmt::format("electrons:{}", share), "scaling:weak"});
      spec.facts = facts_of(*workload, share);
      spec.weak_scaling = true;
    }
  }
  return cases;
}

// ar:70,co2:30 is gas-ar_70-co2_30, since a case's name gives colons and slashes a meaning.
std::string workload_name(std::string spec) {
  std::ranges::replace(spec, ',', '-');
  std::ranges::replace_if(
      spec, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return "gas-" + spec;
}

std::vector<bench::Case> cases_for(const Flags& flags, int ranks) {
  constexpr Gap kThinGap{40, 50};
  constexpr Amount kQuick{1000, Suite::quick};
  constexpr Amount kQuickOnRanks{1000, Suite::quick, true};
  constexpr Amount kFilledOnRanks{kFillsGpu, Suite::quick, true};
  if (flags.sweep.wanted()) {
    if (!flags.gas.empty()) throw InputError("give --sweep or --gas, not both");
    return sweep_cases(flags.sweep, ranks);
  }
  std::vector<bench::Case> cases;
  if (!flags.detector_name.empty()) {
    const auto is_plain = [](unsigned char c) { return c > ' ' && c != '/' && c != ':'; };
    if (!std::ranges::all_of(flags.detector_name, is_plain)) {
      throw InputError("the detector's name goes into case names: it cannot hold a space, / or :");
    }
    add_cases(cases, ranks,
              {flags.detector_name, {flags.mixed(kGemGas), flags.detector.made()}, true},
              {{1, Suite::quick},
               {100, Suite::smoke},
               kQuickOnRanks,
               {10'000, Suite::quick},
               kFilledOnRanks});
    return cases;
  }
  if (flags.detector.is_given()) throw InputError("give --detector NAME to time a detector");
  if (!flags.gas.empty()) {
    const Gas gas = flags.mixed();
    add_cases(cases, ranks, {workload_name(gas.spec), {gas, kThinGap}, true},
              {{100, Suite::smoke, true}, kQuickOnRanks, kFilledOnRanks});
    return cases;
  }
  if (!flags.cross_sections.empty() || flags.penning != 0 || flags.pressure_torr != kUsualTorr ||
      flags.temperature_k != kUsualKelvin) {
    throw InputError(
        "--cross-sections, --penning and the gas's state need --gas, to name the species");
  }
  add_cases(cases, ranks, {"argon", {mix("ar"), kThinGap}},
            {{1000, Suite::smoke, true}, kFilledOnRanks});
  add_cases(cases, ranks, {"reid", {mix("reid"), Gap{12 / kTdPerKvPerCm, 500}}}, {kQuick});
  add_cases(cases, ranks, gap_workload(), {kQuickOnRanks, {10'000}, kFilledOnRanks});
  add_cases(cases, ranks, {"gem", {mix(kGemGas), Gem{}}},
            {{1, Suite::quick}, {100, Suite::quick}, kQuickOnRanks, {10'000}, kFilledOnRanks});
  return cases;
}

void add(Fields& fields, const std::string& name, const Estimate& estimate) {
  fields.emplace_back(name, estimate.value);
  fields.emplace_back(name + "_error", estimate.error);
}

Fields evaluate_swarm(const Flags& flags, const bench::EvalRequest& request) {
  const Gas gas = flags.mixed();
  const Swarm swarm = measure_swarm(
      gas, {.field_td = flags.field_td, .seed = request.seed, .progress = request.progress},
      engine_of(request.context), request.context.ranks);
  Fields fields{{"gas", gas.spec}, {"field_td", flags.field_td}};
  add(fields, "mean_energy_ev", swarm.mean_energy_ev);
  add(fields, "flux_drift_m_per_s", swarm.flux_drift_m_per_s);
  add(fields, "bulk_drift_m_per_s", swarm.bulk_drift_m_per_s);
  add(fields, "nd_transverse_per_m_s", swarm.transverse_diffusion_per_m_s);
  add(fields, "nd_longitudinal_per_m_s", swarm.longitudinal_diffusion_per_m_s);
  add(fields, "ionisation_rate_m3_per_s", swarm.ionisation_rate_m3_per_s);
  add(fields, "attachment_rate_m3_per_s", swarm.attachment_rate_m3_per_s);
  add(fields, "net_rate_m3_per_s", swarm.net_rate_m3_per_s);
  if (swarm.effective_townsend_per_cm) {
    add(fields, "effective_townsend_per_cm", *swarm.effective_townsend_per_cm);
  }
  fields.emplace_back("real_collisions", swarm.collisions);
  return fields;
}

Fields evaluate_gain(const Flags& flags, const Detector& geometry,
                     const bench::EvalRequest& request) {
  const Setup setup{flags.mixed(kGemGas), geometry, request.seed, flags.max_gain};
  const Gain gain = measure_gain(setup, flags.events, engine_of(request.context),
                                 request.context.ranks, request.progress);
  Fields fields{{"gas", setup.gas.spec}, {"events", flags.events}};
  add(fields, "gain", gain.gain);
  fields.emplace_back("gain_relative_variance", gain.relative_variance);
  add(fields, "arrivals", gain.ended(Fate::below));
  if (gain.ended(Fate::below).value > 0) {
    fields.emplace_back("arrival_time_ns", gain.arrival_time_ns);
    fields.emplace_back("arrival_time_spread_ns", gain.arrival_time_spread_ns);
    fields.emplace_back("sigma_x_um", gain.lateral_spread_um);
  }
  add(fields, "attached", gain.ended(Fate::attached));
  add(fields, "left_above", gain.ended(Fate::above));
  if (!std::holds_alternative<Gap>(geometry)) {
    add(fields, "on_copper", gain.ended(Fate::copper));
    add(fields, "on_kapton", gain.ended(Fate::kapton));
  }
  if (const Gem* gem = std::get_if<Gem>(&geometry)) {
    fields.emplace_back("central_field_kv_per_cm",
                        gem::potential(gem->foil).field_kv_per_cm({0, 0, 0})[2]);
  }
  if (std::holds_alternative<MappedDetector>(geometry))
    add(fields, "left_map", gain.ended(Fate::off_map));
  fields.emplace_back("electrons", gain.electrons);
  fields.emplace_back("real_collisions", gain.collisions);
  fields.emplace_back("gain_bin_width", gain.bin_width);
  fields.emplace_back("gain_histogram",
                      std::vector<double>(gain.histogram.begin(), gain.histogram.end()));
  return fields;
}

// The level of y through the point, over the tracked heights. Where there is no element, the
// material is −1.
void add_cut(Fields& fields, const MappedDetector& detector, const Point& through) {
  constexpr int kPoints = 400;
  const Probe& probe = probe_of(detector.map);
  const double cell_um = detector.map->high_um[0] - detector.map->low_um[0];
  const double bottom_um = std::min(detector.region.bottom_um, through[2]);
  const double height_um = std::max(detector.region.top_um, through[2]) - bottom_um;
  const double width_um = std::clamp(height_um, 2 * cell_um, 4 * cell_um);
  std::vector<double> volts;
  std::vector<double> materials;
  Reading last;
  for (int k = 0; k < kPoints * kPoints; ++k) {
    const auto share = [](int step) { return (step + 0.5) / kPoints; };
    const auto reading = probe.at({through[0] + (share(k % kPoints) - 0.5) * width_um, through[1],
                                   bottom_um + share(k / kPoints) * height_um},
                                  last.element);
    last = reading.value_or(last);
    volts.push_back(last.volts);
    materials.push_back(reading ? static_cast<double>(last.material) : -1);
  }
  fields.emplace_back("cut_extent_um",
                      std::vector{through[0] - width_um / 2, through[0] + width_um / 2, bottom_um,
                                  bottom_um + height_um});
  fields.emplace_back("cut_potential_v", volts);
  fields.emplace_back("cut_materials", materials);
}

Fields evaluate_field(const Flags& flags) {
  const Detector made = flags.detector.made();
  const auto* detector = std::get_if<MappedDetector>(&made);
  if (detector == nullptr) throw InputError("--field-map is required");
  const FieldMap& map = *detector->map;
  const Point point = numbers_in<3>(flags.at_um, "--at", "X,Y,Z");
  const std::optional<Reading> reading = probe_of(detector->map).at(point);
  if (!reading) {
    throw InputError(fmt::format("the map has no element at {:g} µm. It spans {:g} to {:g}",
                                 fmt::join(point, ", "), fmt::join(map.low_um, ", "),
                                 fmt::join(map.high_um, ", ")));
  }
  const auto listed = [](const Point& p) { return std::vector(p.begin(), p.end()); };
  constexpr std::array kMaterials{"gas", "dielectric", "conductor"};
  const auto is_curved = [&](const FieldMap::Element& element) { return map.is_curved(element); };
  Fields fields{{"potential_v", reading->volts},
                {"field_kv_per_cm", listed(reading->field_kv_per_cm)},
                {"material", std::string(kMaterials[static_cast<int>(reading->material)])},
                {"elements", std::ssize(map.elements)},
                {"curved_elements", std::ranges::count_if(map.elements, is_curved)},
                {"map_from_um", listed(map.low_um)},
                {"map_to_um", listed(map.high_um)}};
  if (flags.cut) add_cut(fields, *detector, point);
  return fields;
}

bench::Kernel kernel_with(Flags& flags) {
  const auto gas_flags = [&](bool required, std::vector<bench::Flag> more) {
    more.push_back(
        {"--gas", &flags.gas, "One species, or a mixture such as ar:70,co2:30", required});
    more.push_back(
        {"--cross-sections", &flags.cross_sections, "The species, as flopwise writes them"});
    more.push_back({"--penning", &flags.penning, "The probability of Penning transfer"});
    return more;
  };
  const auto in_a_field = [&](bool gas_required, std::vector<bench::Flag> more) {
    more.push_back({"--pressure-torr", &flags.pressure_torr, "Of the gas (760)"});
    more.push_back({"--temperature-k", &flags.temperature_k, "Of the gas (293.15)"});
    return gas_flags(gas_required, std::move(more));
  };
  const bench::Flag events{"--events", &flags.events, "The number of starting electrons"};
  const bench::Flag max_gain{"--max-gain", &flags.max_gain,
                             "Stop if one event makes more electrons"};
  return {
      .name = "avalanche",
      .revision = 3,
      .flags = in_a_field(
          false, flags.detector.with({flags.sweep.flag(),
                                      {"--detector", &flags.detector_name,
                                       "Time the GEM or the field map, as this workload"}})),
      .cases = [&](int ranks) { return cases_for(flags, ranks); },
      .evaluations = {
          {"swarm", "Transport coefficients in a uniform field",
           gas_flags(true, {{"--field-td", &flags.field_td, "The reduced field", true}}),
           [&](const bench::EvalRequest& request) { return evaluate_swarm(flags, request); }},
          {"gap", "The gain of a uniform gap",
           in_a_field(true, {{"--field-kv-cm", &flags.gap.field_kv_per_cm, "The field", true},
                             {"--gap-um", &flags.gap.gap_um, "From the start to the anode", true},
                             events,
                             max_gain}),
           [&](const bench::EvalRequest& request) {
             return evaluate_gain(flags, flags.gap, request);
           }},
          {"field", "The potential and the field at a point of a field map",
           flags.detector.with({{"--at", &flags.at_um, "X,Y,Z in µm", true},
                                {"--cut", &flags.cut, "Add a cut through that point"}}),
           [&](const bench::EvalRequest&) { return evaluate_field(flags); }},
          {"gem", "The gain of a GEM or a field map",
           in_a_field(false, flags.detector.with({events, max_gain})),
           [&](const bench::EvalRequest& request) {
             return evaluate_gain(flags, flags.detector.made(), request);
           }}}};
}

}  // namespace
}  // namespace flopwise::avalanche

int main(int argc, char** argv) {
  flopwise::avalanche::Flags flags;
  return flopwise::bench::run(argc, argv, flopwise::avalanche::kernel_with(flags));
}
