// The built-in GEM. By default it is that of Garfield++'s GemGPU example.
#pragma once

#include <compare>
#include <numbers>

namespace flopwise::avalanche::gem {

inline constexpr double kKaptonPermittivity = 4;

// A hole lies on the z axis and the foil is centred on z = 0. Electrons drift towards −z.
struct Foil {
  double volts = 300;
  double pitch_um = 140;
  double thickness_um = 50;  // Of the kapton.
  double outer_hole_um = 70;
  double inner_hole_um = 50;
  double rim_um = 5;  // Of bare kapton around a hole.
  double drift_kv_per_cm = 500.0 / 970;
  double induction_kv_per_cm = 2000.0 / 970;

  double row_um() const { return pitch_um * std::numbers::sqrt3 / 2; }  // Between rows of holes.
  double kapton_top_um() const { return thickness_um / 2; }
  double waist_radius_um() const { return inner_hole_um / 2; }
  double mouth_radius_um() const { return outer_hole_um / 2; }
  double copper_radius_um() const { return mouth_radius_um() + rim_um; }
  double cone_slope() const { return (outer_hole_um - inner_hole_um) / thickness_um; }
  // Of the grid: about an 84th of the pitch, and such that the kapton's faces lie on nodes.
  double spacing_um() const;
  // The copper is the whole number of cells that comes nearest to 5 µm.
  double copper_top_um() const;

  auto operator<=>(const Foil&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Throws InputError, naming the first fault.
void validate(const Foil& foil);

}  // namespace flopwise::avalanche::gem
