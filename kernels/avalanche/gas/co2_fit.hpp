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
inline constexpr double kArgonExcitationScale = 1.03;
inline constexpr double kArgonIonisationScale = 0.8471;

// clang-format off
inline constexpr Knot kElastic[] = {
    {0.0001, 1595}, {0.1, 56.95}, {0.3, 20.22}, {0.6, 7.882}, {1.2, 3.928}, {2.2, 3.499},
    {3.8, 6.363}, {6, 6.809}, {10, 13.05}, {20, 12.58}, {100, 3.959}, {4096, 0.05},
};
inline constexpr Knot kBend[] = {
    {0.11, 1.642}, {0.4, 1.055}, {2, 0.4451}, {3.8, 1.454}, {6, 0.199}, {4096, 0.001},
};
inline constexpr Knot kSymmetricStretch[] = {
    {0.25, 0.5211}, {2, 0.2307}, {3.8, 1.466}, {6, 0.09986}, {4096, 0.0001},
};
inline constexpr Knot kAsymmetricStretch[] = {
    {0.4, 1.107}, {1, 1.629}, {4, 0.5365}, {4096, 0.001},
};
inline constexpr Knot kResonance[] = {
    {2.5, 0.02186}, {3.8, 1.765}, {4.5, 0.9048}, {6, 0.02008}, {4096, 1e-06},
};
inline constexpr Knot kLowerLevel[] = {
    {8.2, 0.6738}, {11, 0.09173}, {4096, 0.0001},
};
inline constexpr Knot kUpperLevel[] = {
    {12.5, 0.7558}, {25, 1.995}, {100, 2.945}, {4096, 0.2},
};
inline constexpr Knot kIonisation[] = {
    {16, 0.1606}, {20, 0.4523}, {30, 1.804}, {50, 2.724}, {110, 3.601}, {4096, 0.45},
};
inline constexpr Knot kAttachment[] = {
    {4.3, 0.001413}, {5.8, 4.823e-05}, {8.2, 0.003621}, {10.5, 9.714e-05}, {4096, 1e-08},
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
