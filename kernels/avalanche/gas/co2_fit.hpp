// A compact model of CO2, fitted to Magboltz 11.7's drift velocities and gains in Ar/CO2 70:30
// and 80:20. It is not a set of measured cross-sections. Written by tools/fit_co2.py.
#pragma once

#include <span>

#include "avalanche/gas/gas.hpp"

namespace flopwise::avalanche::co2_fit {

struct Knot {
  double energy_ev;
  double square_angstrom;
};

struct Curve {
  ProcessKind kind;
  double threshold_ev;
  std::span<const Knot> knots;
};

// The fit also scales argon's published inelastic cross-sections.
inline constexpr double kArgonExcitationScale = 1.057;
inline constexpr double kArgonIonisationScale = 0.8733;

// clang-format off
inline constexpr Knot kElastic[] = {
    {0.0001, 1592}, {0.1, 57.62}, {0.3, 19.89}, {0.6, 8.236}, {1.2, 4.472}, {2.2, 3.15},
    {3.8, 3.464}, {6, 5.992}, {10, 16.09}, {20, 10.99}, {100, 3.721}, {4096, 0.05},
};
inline constexpr Knot kBend[] = {
    {0.11, 1.672}, {0.4, 1.019}, {2, 0.4371}, {3.8, 1.296}, {6, 0.1975}, {4096, 0.001},
};
inline constexpr Knot kSymmetricStretch[] = {
    {0.25, 0.5062}, {2, 0.2392}, {3.8, 1.47}, {6, 0.09968}, {4096, 0.0001},
};
inline constexpr Knot kAsymmetricStretch[] = {
    {0.4, 1.039}, {1, 1.342}, {4, 0.6169}, {4096, 0.001},
};
inline constexpr Knot kResonance[] = {
    {2.5, 0.02675}, {3.8, 4.989}, {4.5, 1.287}, {6, 0.02046}, {4096, 1e-06},
};
inline constexpr Knot kLowerLevel[] = {
    {8.2, 0.4559}, {11, 0.07785}, {4096, 0.0001},
};
inline constexpr Knot kUpperLevel[] = {
    {12.5, 0.818}, {25, 2.058}, {100, 2.836}, {4096, 0.2},
};
inline constexpr Knot kIonisation[] = {
    {16, 0.1847}, {20, 0.3766}, {30, 2.899}, {50, 2.826}, {110, 3.6}, {4096, 0.45},
};
inline constexpr Knot kAttachment[] = {
    {4.3, 0.001445}, {5.8, 4.729e-05}, {8.2, 0.003046}, {10.5, 9.455e-05}, {4096, 1e-08},
};

inline constexpr Curve kCurves[] = {
    {ProcessKind::elastic, 0, kElastic},
    {ProcessKind::excitation, 0.083, kBend},
    {ProcessKind::excitation, 0.167, kSymmetricStretch},
    {ProcessKind::excitation, 0.291, kAsymmetricStretch},
    {ProcessKind::excitation, 0.6, kResonance},
    {ProcessKind::excitation, 7, kLowerLevel},
    {ProcessKind::excitation, 10.5, kUpperLevel},
    {ProcessKind::ionisation, 13.8, kIonisation},
    {ProcessKind::attachment, 3.3, kAttachment},
};
// clang-format on

}  // namespace flopwise::avalanche::co2_fit
