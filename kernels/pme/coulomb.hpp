// The direct-space interaction of one pair, for a GPU thread or for CPU lanes.
#pragma once

#include <array>
#include <numbers>

#include "pme/geometry.hpp"
#include "pme/parameters.hpp"

namespace flopwise::pme {

/// Of two unit charges. The force on the first is `force` times the vector from the second to it.
template <class Value>
struct Interaction {
  Value energy;
  Value force;

  friend FLOPWISE_HD Interaction operator*(const Value& charges, const Interaction& unit) {
    return {charges * unit.energy, charges * unit.force};
  }
  friend FLOPWISE_HD Interaction operator+(const Interaction& a, const Interaction& b) {
    return {a.energy + b.energy, a.force + b.force};
  }
};

/// erfc(αr)/r is 1/r less a smooth part, erf(αr)/r. That part and its force are entire functions
/// of r², so inside the cutoff a polynomial reaches the precision of `Real` with no exponential,
/// division or table.
template <class Real>
struct Coulomb {
  static constexpr int kForceDegree = sizeof(Real) == 4 ? 12 : 20;
  /// In a crystal the errors in the force cancel, and those in the energy add up.
  static constexpr int kEnergyDegree = kForceDegree + 2;

  Real alpha;
  Real cutoff_squared;
  Real stretch;  ///< The polynomials' variable is stretch·r² − 1, which runs from −1 to 1.
  std::array<Real, kEnergyDegree + 1> energy;
  std::array<Real, kForceDegree + 1> force;

  static Coulomb fit(const Parameters& parameters);

  template <std::size_t Terms, class Value>
  static FLOPWISE_HD Value evaluate(const std::array<Real, Terms>& c, const Value& t) {
    constexpr int kDegree = Terms - 1;
    Value value = c[kDegree] * t + c[kDegree - 1];
    FLOPWISE_UNROLL
    for (int k = kDegree - 2; k >= 0; --k) value = value * t + c[k];
    return value;
  }

  /// Meaningless beyond the cutoff, and perhaps not finite: select it away, never multiply by 0.
  template <class Value>
  FLOPWISE_HD Interaction<Value> screened(const Value& r_squared, const Value& inverse_r) const {
    const Value t = stretch * r_squared + Real{-1};
    return {inverse_r - evaluate(energy, t),
            inverse_r * inverse_r * inverse_r - evaluate(force, t)};
  }

  /// What the mesh adds for a pair, and an excluded pair must lose.
  template <class Value>
  FLOPWISE_HD Interaction<Value> smooth_inside(Value r_squared) const {
    const Value t = stretch * r_squared - 1;
    return {evaluate(energy, t), evaluate(force, t)};
  }

  /// The same at any distance, even 0 or past the cutoff.
  FLOPWISE_HD Interaction<Real> smooth(Real r_squared) const {
    if (r_squared < cutoff_squared) return smooth_inside(r_squared);
    const Real r = std::sqrt(r_squared);
    const Real potential = std::erf(alpha * r) / r;
    const Real gaussian = alpha * std::exp(-alpha * alpha * r_squared);
    return {potential,
            (potential - static_cast<Real>(2 * std::numbers::inv_sqrtpi) * gaussian) / r_squared};
  }
};

}  // namespace flopwise::pme
