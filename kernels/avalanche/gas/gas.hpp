// Gases as the user describes them: species with cross-sections, and mixtures of those.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace flopwise::avalanche {

// Tracking is not relativistic, and stops with an error above this energy.
inline constexpr double kHighestEnergyEv = 4096;
inline constexpr std::size_t kMostProcesses = 4096;

// Those that change the number of electrons come last.
enum class ProcessKind : std::uint8_t { elastic, excitation, ionisation, penning, attachment };

// From an energy in eV to a cross-section in m².
using CrossSection = std::function<double(double)>;

struct Process {
  ProcessKind kind = ProcessKind::elastic;
  double threshold_ev = 0;  // What the electron loses. The cross-section counts only above it.
  CrossSection cross_section_m2;
  double highest_level_ev = 0;            // Of an excitation that lumps many levels together.
  double known_to_ev = kHighestEnergyEv;  // Where its table ends, to be held level from there.
};

struct Species {
  std::string name;
  double mass_ratio = 0;  // Electron over molecule.
  double sharing_ev = 0;  // Opal and Beaty's w. Zero stands for each ionisation's threshold.
  std::vector<Process> processes;
};

// One way for an electron to collide in a mixture.
struct Channel {
  ProcessKind kind = ProcessKind::elastic;
  double loss_ev = 0;
  double mass_ratio = 0;
  double secondary_ev = 0;  // Ionisation: Opal and Beaty's w. Penning: the freed electron's energy.
  double share = 0;         // Of all molecules.
  CrossSection cross_section_m2;
  double known_to_ev = kHighestEnergyEv;
  double density = 1;  // Of the gas, over that at kUsualTorr and kUsualKelvin.

  double rate_per_tick(double energy_ev) const;
};

struct Gas {
  std::string spec;               // Names in lower case, with percentages if there are several.
  std::vector<Channel> channels;  // In the order of ProcessKind.

  // An ideal gas. It stays at rest, so the temperature only sets its density.
  void set_state(double pressure_torr, double temperature_k);
  // Changes when the cross-sections do, so that results from different data are told apart.
  std::string fingerprint() const;
};

// The species that a gas may be mixed from.
struct Catalogue {
  std::string source;  // For messages, such as "in argon.txt".
  std::vector<Species> species;

  // In any case of letters, though an exact match comes first. Null if there is none.
  const Species* find(std::string_view name) const;
};

const Catalogue& built_in_gases();

// Linear between the points and level beyond them. Energies must not fall.
CrossSection tabulated(std::vector<double> energies_ev, std::vector<double> values_m2);

// Mixes `spec`: one name, or `name:percent,...`. With probability `penning`, a level that lies
// above the mixture's lowest ionisation energy frees an electron.
Gas mix(std::string_view spec, const Catalogue& catalogue = built_in_gases(), double penning = 0);

}  // namespace flopwise::avalanche
