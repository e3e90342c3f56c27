// Molecular dynamics of rigid water at constant energy, with PME and Lennard-Jones forces.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pme/md/liquid.hpp"
#include "pme/solver.hpp"

namespace flopwise::pme::md {

inline constexpr double kStepFs = 2;
/// Steps between two pair lists, at each of which molecules also go to their new ranks.
inline constexpr int kListInterval = 10;
/// Steps between two sortings into tiles. To leave its tile's window in that time, a hydrogen would
/// have to fly at nine times its usual speed.
inline constexpr int kSortInterval = 5;
/// GROMACS's default, in kJ/mol/ps for each atom.
inline constexpr double kDriftTolerance = 0.005;

/// No atom is this far from its molecule's centre.
inline constexpr double kArmAngstrom = 1;
/// No centre goes this far from one pair list to the next: it would take eight times its usual
/// speed.
inline constexpr double kTravelAngstrom = 0.6;
/// A message between ranks has room for a layer that is thicker by this than the one expected.
inline constexpr double kSpareAngstrom = 1.5;

/// How far outside its slab a rank's atom can be, in planes of the grid.
inline int spare_planes(const Parameters& parameters, const Box& box) {
  return static_cast<int>(
      std::ceil((kArmAngstrom + kTravelAngstrom) * parameters.grid.x / box.a.x));
}

struct Schedule {
  double step_fs = kStepFs;
  int list_interval = kListInterval;
};

struct Snapshot {
  Liquid liquid;                 ///< What the ranks hold, in the order of the molecules' numbers.
  std::vector<Vec> positions;    ///< Of its atoms, as the force kernels read them.
  std::vector<Vec> forces;       ///< There, in e²/Å², from a new pair list.
  std::vector<Vec> last_forces;  ///< Those of the last step, whose list may lack some pairs.
};

/// Every member is collective. A new one has computed its first forces.
class Dynamics {
 public:
  virtual ~Dynamics() = default;

  /// A step moves the molecules and then computes their forces. The first one makes a pair list, so
  /// whole intervals end with the oldest. Returns when the device has finished.
  virtual void run(std::int64_t steps) = 0;
  /// Runs from one pair list to the next, one stage at a time, and times this rank's stages.
  virtual StageSeconds profile() = 0;
  virtual void scale_velocities(double factor) = 0;
  /// Overwrites the atoms' positions and the grids with NaN, until the next step.
  virtual void poison() = 0;

  virtual Liquid liquid() = 0;
  /// It makes a new pair list. Throws if one, or a message, has had too little room.
  virtual Snapshot snapshot() = 0;
  /// In e²/Å. It computes the forces again.
  virtual double potential_energy() = 0;
  virtual Holdings holdings() const = 0;
};

/// The parameters with the least skin that keeps the drift from missed pairs in kDriftTolerance.
Parameters with_list_buffer(Parameters parameters, const Box& box, int molecules);

/// Throws InputError for parameters that do not suit the box or the ranks.
void validate(const Parameters& parameters, const Box& box, int ranks);

/// Every rank gives the whole liquid. The transport must outlive the result. The method's split and
/// determinism are not used.
std::unique_ptr<Dynamics> make_dynamics(const Liquid& liquid, const Parameters& parameters,
                                        const Method& method, comm::Transport& transport,
                                        const Schedule& schedule = {});

}  // namespace flopwise::pme::md
