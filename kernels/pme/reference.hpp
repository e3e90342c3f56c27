#pragma once

#include <span>
#include <vector>

#include "pme/parameters.hpp"
#include "pme/system.hpp"

// The oracle: scalar FP64, written as the formulas stand, sharing no code with the tuned paths.
namespace flopwise::pme::reference {

struct Answer {
  Energy energy;
  std::vector<Vec> forces;             ///< On the atoms asked for, in their order.
  std::vector<Vec> reciprocal_forces;  ///< The part of them that is from reciprocal space.
};

/// The energy takes every pair, and the forces only those of the atoms asked for.
enum class Wanted { energy_and_forces, forces };

/// A pair's Lennard-Jones energy, unshifted, and its first two derivatives by r. 0 if there is
/// none.
std::array<double, 3> lennard_jones(const System& system, int i, int j, double r);

/// Smooth PME (Essmann and others, 1995) with the given parameters.
Answer smooth_pme(const System& system, const Parameters& parameters, std::span<const int> atoms,
                  Wanted wanted = Wanted::energy_and_forces);

/// The plain Ewald sum, converged to about 1e-12. Its cost grows with the number of atoms times
/// some 10⁴ waves, so it is for small systems.
Answer ewald_sum(const System& system, std::span<const int> atoms);

/// Finds the atoms around an atom through cells half a reach wide.
class Neighbours {
 public:
  Neighbours(const System& system, double reach_angstrom);

  /// Calls `visit(j, separation)` for each image of another atom within reach of atom `i`, with the
  /// vector from it to `i`. With `once`, a pair is seen from one of its two ends only.
  template <class Visit>
  void around(int i, bool once, Visit visit) const {
    const Vec position = box_.wrap(system_->positions_angstrom[i]);
    const Vec3<int> home = cell_of(position);
    constexpr int kOwnCell = 62;  // The middle of 5×5×5.
    for (int n = once ? kOwnCell : 0; n < 125; ++n) {
      const Vec3<int> cell = home + Vec3<int>{n / 25 - 2, n / 5 % 5 - 2, n % 5 - 2};
      const Vec3<int> inside{modulo(cell.x, cells_.x), modulo(cell.y, cells_.y),
                             modulo(cell.z, cells_.z)};
      const Vec3<int> away = cell - inside;
      const Vec3<int> image{away.x / cells_.x, away.y / cells_.y, away.z / cells_.z};
      const Vec from = position - box_.cartesian(image.as<double>());
      for (const Member& j : members_[index_of(inside)]) {
        const Vec separation = from - j.position;
        if (dot(separation, separation) >= reach_ * reach_) continue;
        if (n == kOwnCell && (once ? j.atom <= i : j.atom == i)) continue;
        visit(j.atom, separation);
      }
    }
  }

 private:
  struct Member {
    Vec position;
    int atom;
  };
  [[nodiscard]] Vec3<int> cell_of(const Vec& wrapped) const;
  [[nodiscard]] int index_of(const Vec3<int>& cell) const {
    return (cell.x * cells_.y + cell.y) * cells_.z + cell.z;
  }

  const System* system_;
  Box box_;
  double reach_;
  Vec3<int> cells_;
  std::vector<std::vector<Member>> members_;
};

}  // namespace flopwise::pme::reference
