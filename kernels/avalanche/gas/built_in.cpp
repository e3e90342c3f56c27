// The built-in species. Formulas take eV and give Å², as their sources do.
#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "avalanche/gas/co2_fit.hpp"
#include "avalanche/gas/gas.hpp"

namespace flopwise::avalanche {
namespace {

using enum ProcessKind;
using std::pow;
using std::sqrt;

constexpr double kElectronMassU = 5.48579909e-4;

Process process(ProcessKind kind, double threshold_ev, CrossSection in_square_angstrom) {
  return {kind, threshold_ev,
          [formula = std::move(in_square_angstrom)](double e) { return 1e-20 * formula(e); }};
}

// Phelps and Petrović, Plasma Sources Sci. Technol. 8, R21 (1999), with factors on its inelastic
// terms.
Species argon(std::string name, double excitation_scale, double ionisation_scale) {
  const auto momentum_transfer = [](double e) {
    return std::abs(6 / pow(1 + e / 0.1 + pow(e / 0.6, 2), 3.3) -
                    1.1 * pow(e, 1.4) / (1 + pow(e / 15, 1.2)) /
                        sqrt(1 + pow(e / 5.5, 2.5) + pow(e / 60, 4.1))) +
           0.05 / pow(1 + e / 10, 2) + 0.01 * pow(e, 3) / (1 + pow(e / 12, 6));
  };
  Process levels = process(excitation, 11.5, [=](double e) {
    return excitation_scale *
           (0.034 * pow(e - 11.5, 1.1) * (1 + pow(e / 15, 2.8)) / (1 + pow(e / 23, 5.5)) +
            0.023 * (e - 11.5) / pow(1 + e / 80, 1.9));
  });
  levels.highest_level_ev = 15.8;
  const auto ionising = [=](double e) {
    return ionisation_scale *
           (970 * (e - 15.8) / pow(70 + e, 2) + 0.06 * pow(e - 15.8, 2) * std::exp(-e / 9));
  };
  return {.name = std::move(name),
          .mass_ratio = kElectronMassU / 39.948,
          .sharing_ev = 9.5,
          .processes = {process(elastic, 0, momentum_transfer), levels,
                        process(ionisation, 15.8, ionising)}};
}

// Power laws between the knots, rising in a straight line from the threshold to the first.
Process fitted(ProcessKind kind, double threshold_ev, std::span<const co2_fit::Knot> knots) {
  return process(kind, threshold_ev, [=](double e) {
    const auto above = std::ranges::upper_bound(knots, e, {}, &co2_fit::Knot::energy_ev);
    if (above == knots.begin()) {
      return above->square_angstrom * (e - threshold_ev) / (above->energy_ev - threshold_ev);
    }
    const co2_fit::Knot& below = *std::prev(above);
    if (above == knots.end()) {
      return below.square_angstrom;
    }
    const double along =
        std::log(e / below.energy_ev) / std::log(above->energy_ev / below.energy_ev);
    return below.square_angstrom * pow(above->square_angstrom / below.square_angstrom, along);
  });
}

Species carbon_dioxide() {
  Species species{
      .name = "co2", .mass_ratio = kElectronMassU / 44.009, .sharing_ev = 13.8, .processes = {}};
  for (const co2_fit::Curve& curve : co2_fit::kCurves) {
    species.processes.push_back(fitted(curve.kind, curve.threshold_ev, curve.knots));
  }
  return species;
}

Species reid_ramp() {
  return {.name = "reid",
          .mass_ratio = kElectronMassU / 4,
          .processes = {process(elastic, 0, [](double) { return 6.0; }),
                        process(excitation, 0.2, [](double e) { return 10 * (e - 0.2); })}};
}

Species maxwell() {
  return {.name = "maxwell",
          .mass_ratio = kElectronMassU / 4,
          .processes = {process(elastic, 0, [](double e) { return 5 / sqrt(e); })}};
}

// Its one inelastic process is an excitation at F = 0 and an ionisation at F = 1.
Species lucas_saelee(std::string name, ProcessKind inelastic) {
  return {.name = std::move(name),
          .mass_ratio = 1e-3,
          .sharing_ev = 1e4,  // So wide that every share is equally likely.
          .processes = {process(elastic, 0, [](double e) { return 4 / sqrt(e); }),
                        process(inelastic, 15.6, [](double e) { return 0.1 * (e - 15.6); })}};
}

Species ness_robson() {
  Species species = lucas_saelee("ness-robson", excitation);
  species.processes.push_back(process(attachment, 0, [](double e) { return 5e-4 * sqrt(e); }));
  return species;
}

}  // namespace

const Catalogue& built_in_gases() {
  static const Catalogue catalogue{
      "built in",
      {argon("ar", co2_fit::kArgonExcitationScale, co2_fit::kArgonIonisationScale),
       argon("ar-phelps", 1, 1), carbon_dioxide(), reid_ramp(), maxwell(),
       lucas_saelee("lucas-saelee-f0", excitation), lucas_saelee("lucas-saelee-f1", ionisation),
       ness_robson()}};
  return catalogue;
}

}  // namespace flopwise::avalanche
