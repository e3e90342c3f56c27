// The Lennard-Jones interaction of one pair, for a GPU thread or for CPU lanes. Each atom has its
// own parameters, which combine by the rules of Lorentz and Berthelot, as in Amber's force fields.
#pragma once

#include "pme/coulomb.hpp"

namespace flopwise::pme {

/// An atom's parameters, such that a pair's are one sum and one product.
template <class Real>
struct alignas(2 * sizeof(Real)) Well {
  Real radius;  ///< Half the distance of the minimum.
  Real depth;   ///< √(12ε).

  static Well of(const LennardJones& atom) {
    return {static_cast<Real>(std::pow(2.0, -5.0 / 6) * atom.sigma_angstrom),
            static_cast<Real>(std::sqrt(12 * atom.epsilon))};
  }
};

/// `radii` is the pair's sum and `depths` its product. The energy is shifted to 0 at the cutoff.
template <class Real, class Value>
FLOPWISE_HD Interaction<Value> lennard_jones(const Value& radii, const Value& depths,
                                             const Value& inverse_r, Real cutoff_squared) {
  const auto cube = [](const Value& x) { return x * x * x; };
  const Value inverse_r_squared = inverse_r * inverse_r;
  const Value u = cube(radii * radii * inverse_r_squared);
  const Value at_cutoff = cube(1 / cutoff_squared * (radii * radii));
  const Value attraction = depths * u;
  return {Real{1} / 12 * depths * (u - at_cutoff) * (u + at_cutoff + Real{-2}),
          (attraction * u - attraction) * inverse_r_squared};
}

}  // namespace flopwise::pme
