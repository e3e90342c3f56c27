// The check of a trajectory. It sees only snapshots, and takes its forces from the reference.
#pragma once

#include "core/check.hpp"
#include "pme/md/dynamics.hpp"

namespace flopwise::pme::md {

struct Findings {
  Check molecules;     ///< Those that are lost, or there twice.
  Check forces;        ///< Against the reference at the final positions.
  Check missed_pairs;  ///< The RMS force that the last step lacked, in e²/Å².
  Check constraints;   ///< The largest error of a distance within a molecule, in Å.
  Check motion;        ///< The least distance that they should have gone, over the true one.
  Check temperature;   ///< Its distance from kKelvin.
  Check drift;         ///< The change of the total energy since the start, in kJ/mol for each atom.

  double force_error = 0;  ///< RMS error over RMS force.
  double kelvin = 0;
  double drift_kj_per_mol_ps_atom = 0;
  double drift_noise_kj_per_mol_ps_atom =
      0;  ///< A drift under this may be the energy's own jitter.

  /// The one that comes nearest to its limit.
  [[nodiscard]] Check worst() const;
};

class Audit {
 public:
  /// Copies of one cell jitter together, until they have gone their own ways.
  Audit(const Snapshot& start, double potential_energy, const Parameters& parameters,
        Precision precision, int independent_atoms);

  /// `steps` have been taken since the start. The motion counts from the last call.
  Findings judge(const Snapshot& now, double potential_energy, std::int64_t steps);

 private:
  int independent_atoms_;
  Parameters parameters_;
  Precision precision_;
  double first_energy_;
  std::int64_t last_steps_ = 0;
  std::vector<Vec> last_positions_;
};

}  // namespace flopwise::pme::md
