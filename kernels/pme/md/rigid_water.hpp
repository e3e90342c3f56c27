// One molecule of rigid TIP3P water, and its step in time, for a GPU thread or for CPU lanes.
//
// A molecule is kept as its centre of mass and its arms from there. The arms are under 1 Å long, so
// in FP32 its shape holds to 10⁻⁷ Å in a box of any size.
#pragma once

#include <array>
#include <type_traits>

#ifndef __CUDACC__
#include "core/simd.hpp"
#endif
#include "pme/coulomb.hpp"
#include "pme/water.hpp"

namespace flopwise::pme::md {

inline constexpr double kKjPerMol = 4.184 * kKcalPerMol;
/// In u·Å²/fs², the unit of energy in which masses and velocities need no factor.
inline constexpr double kMechanicalEnergy = 1e-4 * kKjPerMol;
/// In e²/Å for each kelvin.
inline constexpr double kBoltzmann = 8.314462618e-3 / kKjPerMol;

inline constexpr int kSites = 3;  ///< The oxygen, and then the hydrogens.
inline constexpr double kOxygenMassU = 16.0;
inline constexpr double kHydrogenMassU = 1.008;
inline constexpr double kWaterMassU = kOxygenMassU + 2 * kHydrogenMassU;
inline constexpr LennardJones kOxygenWell{3.15061, 0.636386 / kKjPerMol};

/// `Real` may be lanes, here and below.
template <class Real>
FLOPWISE_HD Real constant(double value) {
  if constexpr (std::is_floating_point_v<Real>) {
    return static_cast<Real>(value);
  } else {
    return static_cast<std::remove_cvref_t<decltype(Real{}[0])>>(value) - Real{};
  }
}

template <class Real>
FLOPWISE_HD Real root(Real value) {
  if constexpr (std::is_floating_point_v<Real>) {
    return std::sqrt(value);
  } else {
#ifndef __CUDACC__
    return square_root(value);
#endif
  }
}

template <class Real>
using Sites = std::array<Vec3<Real>, kSites>;

/// Of the two hydrogens, relative to the centre of mass. The oxygen balances them.
template <class Real>
struct Arms {
  Vec3<Real> first;
  Vec3<Real> second;

  [[nodiscard]] FLOPWISE_HD Sites<Real> sites() const {
    return {constant<Real>(-kHydrogenMassU / kOxygenMassU) * (first + second), first, second};
  }
  template <class To>
  [[nodiscard]] Arms<To> as() const {
    return {first.template as<To>(), second.template as<To>()};
  }
};

/// In Å and Å/fs. The velocities are half a step behind the positions.
template <class Real>
struct alignas(std::max<std::size_t>(16, alignof(Real))) Molecule {
  Vec3<Real> centre;
  Vec3<Real> velocity;
  Arms<Real> arms;
  Arms<Real> arm_velocities;
  int number = 0;  ///< From 1. A place in an array that holds no molecule is all zero.
  int images = 0;  ///< Two bits for each site and axis: 1 more than the box lengths to add.

  FLOPWISE_HD void scale_velocities(Real factor) {
    velocity = factor * velocity;
    arm_velocities = {factor * arm_velocities.first, factor * arm_velocities.second};
  }
  template <class To>
  [[nodiscard]] Molecule<To> as() const {
    return {centre.template as<To>(),
            velocity.template as<To>(),
            arms.template as<To>(),
            arm_velocities.template as<To>(),
            number,
            images};
  }
};

template <class Real>
FLOPWISE_HD Real charge_of(int site) {
  return constant<Real>(site == 0 ? -2 * kHydrogenChargeE : kHydrogenChargeE);
}

/// The molecule in its own plane: how far the oxygen is ahead of the centre, and how far each
/// hydrogen is behind it and to its side.
template <class Real>
struct Triangle {
  Real ahead;
  Real behind;
  Real aside;

  static Triangle of_water() {
    const double height = kBondAngstrom * std::cos(kHalfAngleRad);
    return {constant<Real>(height * 2 * kHydrogenMassU / kWaterMassU),
            constant<Real>(height * kOxygenMassU / kWaterMassU),
            constant<Real>(kBondAngstrom * std::sin(kHalfAngleRad))};
  }
};

/// SETTLE (Miyamoto and Kollman, 1992): the rigid arms that differ from `moved` only by forces
/// along the bonds of `old`. Those lie in the old plane, so the heights above it give two angles of
/// the triangle, and they have no torque about its normal, which gives the third.
template <class Real>
FLOPWISE_HD Arms<Real> settle(const Triangle<Real>& shape, const Arms<Real>& old,
                              const Arms<Real>& moved) {
  const auto unit = [](const Vec3<Real>& v) { return 1 / root(dot(v, v)) * v; };
  const auto cosine = [](Real sine) { return root(1 - sine * sine); };
  const Sites<Real> before = old.sites();
  const Sites<Real> after = moved.sites();
  const Vec3<Real> first_bond = before[1] - before[0];
  const Vec3<Real> second_bond = before[2] - before[0];
  const Vec3<Real> z = unit(cross(first_bond, second_bond));
  const Vec3<Real> x = unit(cross(after[0], z));
  const Vec3<Real> y = cross(z, x);
  const auto in_frame = [&](const Vec3<Real>& v) {
    return Vec3<Real>{dot(x, v), dot(y, v), dot(z, v)};
  };
  const Vec3<Real> b0 = in_frame(first_bond);
  const Vec3<Real> c0 = in_frame(second_bond);
  const Vec3<Real> b1 = in_frame(after[1]);
  const Vec3<Real> c1 = in_frame(after[2]);

  const Real sin_pitch = dot(z, after[0]) / shape.ahead;
  const Real cos_pitch = cosine(sin_pitch);
  const Real sin_roll = (b1.z - c1.z) / (2 * shape.aside * cos_pitch);
  const Real across = shape.aside * cosine(sin_roll);
  const Real lean = shape.aside * sin_roll * sin_pitch;
  const Real b_along = -shape.behind * cos_pitch - lean;
  const Real c_along = -shape.behind * cos_pitch + lean;

  const Real alpha = across * (c0.x - b0.x) + b0.y * b_along + c0.y * c_along;
  const Real beta = across * (b0.y - c0.y) + b0.x * b_along + c0.x * c_along;
  const Real gamma = b0.x * b1.y - b1.x * b0.y + c0.x * c1.y - c1.x * c0.y;
  const Real both = alpha * alpha + beta * beta;
  const Real sin_yaw = (alpha * gamma - beta * root(both - gamma * gamma)) / both;
  const Real cos_yaw = cosine(sin_yaw);
  const Vec3<Real> sideways = cos_yaw * x + sin_yaw * y;
  const Vec3<Real> forwards = cos_yaw * y - sin_yaw * x;
  return {b_along * forwards - across * sideways + b1.z * z,
          c_along * forwards + across * sideways + c1.z * z};
}

template <class Real>
struct Leapfrog {
  Triangle<Real> shape;
  Real step_fs;

  static Leapfrog with_step(double step_fs) {
    return {Triangle<Real>::of_water(), constant<Real>(step_fs)};
  }

  /// The forces are in e²/Å².
  FLOPWISE_HD void advance(Molecule<Real>& molecule, const Sites<Real>& forces) const {
    const Real to_water = step_fs * constant<Real>(kMechanicalEnergy / kWaterMassU);
    const Real to_hydrogen = step_fs * constant<Real>(kMechanicalEnergy / kHydrogenMassU);
    const Vec3<Real> kick = to_water * (forces[0] + forces[1] + forces[2]);
    molecule.velocity += kick;
    molecule.centre += step_fs * molecule.velocity;

    const Arms<Real> old = molecule.arms;
    const Arms<Real> speeds = molecule.arm_velocities;
    molecule.arms =
        settle(shape, old,
               {old.first + step_fs * (speeds.first + (to_hydrogen * forces[1] - kick)),
                old.second + step_fs * (speeds.second + (to_hydrogen * forces[2] - kick))});
    const Real rate = 1 / step_fs;
    molecule.arm_velocities = {rate * (molecule.arms.first - old.first),
                               rate * (molecule.arms.second - old.second)};
  }
};

/// Takes from the forces what the mesh adds between a molecule's own atoms. Returns the energy that
/// is to be added.
template <class Real, class Scalar>
FLOPWISE_HD Real exclude_own_pairs(const Coulomb<Scalar>& coulomb, const Arms<Real>& arms,
                                   Sites<Real>& forces) {
  const Sites<Real> sites = arms.sites();
  Real energy{};
  FLOPWISE_UNROLL
  for (int i = 0; i < kSites; ++i) {
    const int j = (i + 1) % kSites;
    const Vec3<Real> d = sites[i] - sites[j];
    const Interaction<Real> smooth = coulomb.smooth_inside(dot(d, d));
    const Real charges = charge_of<Real>(i) * charge_of<Real>(j);
    forces[i] -= charges * smooth.force * d;
    forces[j] += charges * smooth.force * d;
    energy -= charges * smooth.energy;
  }
  return energy;
}

}  // namespace flopwise::pme::md
