// B-spline weights, as polynomials in an atom's offset from the grid point below it.
#pragma once

#include <array>

#include "pme/geometry.hpp"

namespace flopwise::pme {

/// weight[power][point], and the same for the derivative. A CPU evaluates all the points at once.
template <class Real, int Order>
struct SplineTable {
  std::array<std::array<Real, Order>, Order> weight{};
  std::array<std::array<Real, Order>, Order> slope{};
};

/// De Boor's recursion, carried out on the coefficients.
template <class Real, int Order>
FLOPWISE_HD constexpr SplineTable<Real, Order> spline_table() {
  using Coefficients = std::array<std::array<double, Order>, Order>;
  Coefficients c{};
  c[0][0] = 1;
  for (int order = 2; order <= Order; ++order) {
    Coefficients next{};
    for (int point = 0; point < order; ++point) {
      for (int power = 0; power < order - 1; ++power) {
        const double here = c[power][point];
        const double below = point > 0 ? c[power][point - 1] : 0;
        next[power][point] += ((order - 1 - point) * below + (point + 1) * here) / (order - 1);
        next[power + 1][point] += (below - here) / (order - 1);
      }
    }
    c = next;
  }
  SplineTable<Real, Order> table;
  for (int power = 0; power < Order; ++power) {
    for (int point = 0; point < Order; ++point) {
      table.weight[power][point] = static_cast<Real>(c[power][point]);
      if (power > 0) table.slope[power - 1][point] = static_cast<Real>(power * c[power][point]);
    }
  }
  return table;
}

/// The polynomial with coefficients `coefficient(0)` to `coefficient(Terms - 1)`, scalars or lanes.
template <int Terms, class Real, class Coefficient>
FLOPWISE_HD auto horner(Real t, Coefficient coefficient) {
  auto value = coefficient(Terms - 1);
  FLOPWISE_UNROLL
  for (int power = Terms - 2; power >= 0; --power) value = value * t + coefficient(power);
  return value;
}

/// An atom's weights on the `Order` points along one axis, and their derivatives.
template <class Real, int Order>
struct Spline {
  std::array<Real, Order> weight;
  std::array<Real, Order> slope;

  FLOPWISE_HD explicit Spline(Real offset) {
    constexpr SplineTable<Real, Order> kTable = spline_table<Real, Order>();
    FLOPWISE_UNROLL
    for (int k = 0; k < Order; ++k) {
      weight[k] = horner<Order>(offset, [&](int power) { return kTable.weight[power][k]; });
      slope[k] = horner<Order - 1>(offset, [&](int power) { return kTable.slope[power][k]; });
    }
  }
};

/// No product of three weights is larger: (2/3)³, at order 4.
inline constexpr double kLargestSplineProduct = 0.3;

/// Turns a run-time order into a template argument: with_order(n, [&]<int Order>() { ... }).
template <class Function>
void with_order(int order, Function&& function) {
  if (order == 4) return function.template operator()<4>();
  if (order == 5) return function.template operator()<5>();
  function.template operator()<6>();
}

}  // namespace flopwise::pme
