// What is to be tracked, and what comes of it. The reference and the tuned trackers share only
// this.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <variant>

#include "avalanche/field/foil.hpp"
#include "avalanche/field/map.hpp"
#include "avalanche/gas/gas.hpp"
#include "core/error.hpp"

namespace flopwise::avalanche {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kStartEnergyEv = 0.1;
inline constexpr std::int64_t kDefaultMaxGain = 1'000'000;

// A uniform field that drives electrons down from the origin. The anode lies `gap_um` below, and
// the gas ends as far above.
struct Gap {
  double field_kv_per_cm = 0;
  double gap_um = kInfinity;
};

// Where a detector's electrons start, in a level square, and the heights between which they are
// tracked.
struct Region {
  Point start_um = {0, 0, 200};  // The square's centre.
  double width_um = 140;
  double bottom_um = -100;
  double top_um = 250;

  auto operator<=>(const Region&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Gem {
  gem::Foil foil = {};
  Region region = {};

  auto operator<=>(const Gem&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct MappedDetector {
  std::shared_ptr<const FieldMap> map;
  Region region = {};

  auto operator<=>(const MappedDetector&) const = default;  // NOLINT(modernize-use-nullptr)
};

using Detector = std::variant<Gap, Gem, MappedDetector>;

inline constexpr std::int64_t kMostEvents = 10'000'000'000;

struct Setup {
  Gas gas;
  Detector geometry;
  std::uint64_t seed = 1;
  std::int64_t max_gain = kDefaultMaxGain;  // An event that makes more electrons is an error.
};

// How an electron's track ends. `below` is arrival at the anode, or below the foil. In a field
// map, `copper` is any conductor, `kapton` any other solid, and `off_map` is where it has no
// element.
enum class Fate : std::uint32_t {
  none,
  below,
  above,
  copper,
  kapton,
  off_map,
  attached,
  paused,
  too_fast
};
inline constexpr int kFates = 9;

// The sums over one event: a starting electron and all its descendants.
struct Tally {
  std::uint32_t started = 0;
  std::uint32_t ionisations = 0;
  std::uint32_t ended[kFates] = {};
  unsigned long long collisions = 0;  // Real ones.
  unsigned long long trials = 0;
  double descent_um = 0;  // From birth to end, as is the lifetime.
  double lifetime_ticks = 0;
  double arrival_ticks = 0;  // These three sum over the electrons that end below.
  double arrival_ticks_squared = 0;
  double arrival_radius_um_squared = 0;

  std::uint32_t count(Fate fate) const { return ended[static_cast<int>(fate)]; }
  std::uint32_t made() const { return started + ionisations; }
};

class Runaway : public InputError {
 public:
  using InputError::InputError;
};

// Throws InputError, naming `what`.
void require_within(double value, double least, double greatest, std::string_view what);

// Throws InputError for a size or a field out of range, or electrons that would not start in gas.
void validate(const Detector& detector);

Region region_of(const Detector& detector);

// These throw InputError and Runaway.
[[noreturn]] void throw_too_fast(const Setup& setup);
[[noreturn]] void throw_runaway(const Setup& setup);

}  // namespace flopwise::avalanche
