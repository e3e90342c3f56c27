#include "pme/coulomb.hpp"

namespace flopwise::pme {
namespace {

using Wide = long double;

/// The polynomial through `function` at the Chebyshev nodes of [−1, 1], in powers of its variable.
template <class Real, int Terms, class Function>
std::array<Real, Terms> interpolate(Function function) {
  std::array<Wide, Terms> sum{};
  std::array<Wide, Terms> chebyshev{1};
  std::array<Wide, Terms> previous{};
  for (int degree = 0; degree < Terms; ++degree) {
    const Wide twice = degree == 0 ? 1 : 2;
    Wide weight = 0;
    for (int node = 0; node < Terms; ++node) {
      const Wide angle = std::numbers::pi_v<Wide> * (node + 0.5L) / Terms;
      weight += twice / Terms * function(std::cos(angle)) * std::cos(degree * angle);
    }
    std::array<Wide, Terms> next{};
    for (int k = 0; k < Terms; ++k) {
      sum[k] += weight * chebyshev[k];
      next[k] = (k > 0 ? twice * chebyshev[k - 1] : 0) - previous[k];
    }
    previous = chebyshev;
    chebyshev = next;
  }
  std::array<Real, Terms> rounded{};
  for (int k = 0; k < Terms; ++k) rounded[k] = static_cast<Real>(sum[k]);
  return rounded;
}

}  // namespace

template <class Real>
Coulomb<Real> Coulomb<Real>::fit(const Parameters& parameters) {
  const Wide alpha = parameters.alpha_per_angstrom;
  const double cutoff_squared = parameters.cutoff_angstrom * parameters.cutoff_angstrom;
  const auto stretch = static_cast<Real>(2 / cutoff_squared);
  const auto potential = [&](Wide t) {
    const Wide r = std::sqrt((t + 1) / stretch);
    return std::erf(alpha * r) / r;
  };
  const auto force = [&](Wide t) {
    const Wide r_squared = (t + 1) / stretch;
    const Wide gaussian = alpha * std::exp(-alpha * alpha * r_squared);
    return (potential(t) - 2 * std::numbers::inv_sqrtpi_v<Wide> * gaussian) / r_squared;
  };
  return {static_cast<Real>(alpha), static_cast<Real>(cutoff_squared), stretch,
          interpolate<Real, kEnergyDegree + 1>(potential),
          interpolate<Real, kForceDegree + 1>(force)};
}

template Coulomb<float> Coulomb<float>::fit(const Parameters&);
template Coulomb<double> Coulomb<double>::fit(const Parameters&);

}  // namespace flopwise::pme
