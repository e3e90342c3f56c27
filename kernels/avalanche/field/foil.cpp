#include "avalanche/field/foil.hpp"

#include <algorithm>
#include <cmath>

#include "avalanche/setup.hpp"

namespace flopwise::avalanche::gem {

double Foil::spacing_um() const {
  return kapton_top_um() / std::max(1.0, std::round(84 * kapton_top_um() / pitch_um));
}

double Foil::copper_top_um() const {
  return kapton_top_um() + spacing_um() * std::max(1.0, std::round(5 / spacing_um()));
}

void validate(const Foil& foil) {
  require_within(foil.volts, 1, 10'000, "the GEM's voltage");
  require_within(foil.pitch_um, 20, 2000, "the pitch in µm");
  const double pitch = foil.pitch_um;
  require_within(foil.thickness_um, pitch / 20, 4 * pitch, "at this pitch, the thickness in µm");
  require_within(foil.outer_hole_um, pitch / 10, 0.9 * pitch,
                 "at this pitch, the hole's outer diameter in µm");
  require_within(foil.inner_hole_um, pitch / 10, foil.outer_hole_um,
                 "at this pitch and outer diameter, the hole's inner diameter in µm");
  require_within(foil.rim_um, 0, (0.95 * pitch - foil.outer_hole_um) / 2,
                 "at this pitch and outer diameter, the rim in µm");
  require_within(foil.drift_kv_per_cm, 0.01, 20, "the drift field in kV/cm");
  require_within(foil.induction_kv_per_cm, 0.01, 20, "the induction field in kV/cm");
}

}  // namespace flopwise::avalanche::gem
