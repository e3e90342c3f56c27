#include "pme/expectation.hpp"

#include <algorithm>
#include <limits>
#include <numbers>
#include <random>

#include "pme/coulomb.hpp"
#include "pme/sums.hpp"

namespace flopwise::pme {
namespace {

template <class Real>
constexpr double kRoundoff = std::numeric_limits<Real>::epsilon() / 2;
/// The estimates below are of the RMS error, or above it. A limit is this many of them.
constexpr double kDeviations = 4;

/// The error of a polynomial for the smooth part of a pair, relative to its value at r = 0. For a
/// Gaussian it is the first Chebyshev coefficient that is dropped. The smooth part averages
/// Gaussians that are all wider, which takes off three quarters of that or more.
double truncation_error(const Parameters& parameters, int degree) {
  const double half = std::pow(parameters.alpha_per_angstrom * parameters.cutoff_angstrom, 2) / 2;
  return std::exp(-half) * std::cyl_bessel_i(degree + 1, half) / 2;
}

/// One atom at random from each of equal stretches of the system, or all of a small one.
std::vector<int> sample_atoms(int atoms) {
  const int count = std::min(atoms, Expectation::kSampledAtoms);
  std::minstd_rand engine;
  std::vector<int> sample;
  for (std::int64_t k = 0; k < count; ++k) {
    const std::int64_t first = k * atoms / count;
    sample.push_back(static_cast<int>(first + engine() % ((k + 1) * atoms / count - first)));
  }
  return sample;
}

/// A bound on the rounding of one coordinate, which may be that of an image in the next box.
double position_error(const Box& box, double unit_roundoff) {
  return unit_roundoff * std::max({box.a.x + std::abs(box.b.x) + std::abs(box.c.x),
                                   box.b.y + std::abs(box.c.y), box.c.z});
}

/// Pairs this near the cutoff may fall on either side of it.
double cutoff_blur(const Box& box, double unit_roundoff) {
  return 6 * position_error(box, unit_roundoff);
}

double largest_charge(const System& system) {
  return std::abs(std::ranges::max(system.charges_e, {}, [](double q) { return std::abs(q); }));
}

double points_per_angstrom(const Box& box, const Vec3<int>& grid) {
  const Vec widths = box.widths();
  return std::max({grid.x / widths.x, grid.y / widths.y, grid.z / widths.z});
}

double square(double x) { return x * x; }

/// `error` over `scale`, where both may be 0, as they are when no atom has a charge.
double relative(double error, double scale) {
  return error / std::max(std::abs(scale), std::numeric_limits<double>::min());
}

}  // namespace

Expectation::Expectation(const System& system, const Parameters& parameters,
                         reference::Wanted wanted)
    : system_atoms_(system.charges_e.size()),
      atoms_(sample_atoms(system.atoms())),
      answer_(reference::smooth_pme(system, parameters, atoms_, wanted)) {
  for (const Vec& force : answer_.forces) rms_force_ += dot(force, force);
  // In a perfect crystal the forces cancel, so the scale is at least 1% of one between neighbours.
  const double spacing = std::cbrt(system.box.volume() / system.atoms());
  rms_force_ = std::max(std::sqrt(rms_force_ / static_cast<double>(atoms_.size())),
                        0.01 * system.sum_of_squared_charges() / system.atoms() / square(spacing));
  // An atom's force is some hundred terms, each rounded to half a step.
  fixed_point_allowance_ = kDeviations * 8 * kFixedStep * std::max(1.0, largest_charge(system));

  const reference::Neighbours neighbours(
      system, parameters.cutoff_angstrom + cutoff_blur(system.box, kRoundoff<float>));
  limits_ = {derive_limits<float>(system, parameters, neighbours),
             derive_limits<double>(system, parameters, neighbours)};
}

template <class Real>
Expectation::Limits Expectation::derive_limits(const System& system, const Parameters& parameters,
                                               const reference::Neighbours& neighbours) const {
  const double unit_roundoff = kRoundoff<Real>;
  const std::vector<double>& q = system.charges_e;
  const ExcludedPartners partners(system);
  const double cutoff = parameters.cutoff_angstrom;
  const double alpha = parameters.alpha_per_angstrom;
  const double shift = position_error(system.box, unit_roundoff);
  const double rounding = 3 * unit_roundoff;
  const double fit_error = rounding + truncation_error(parameters, Coulomb<Real>::kForceDegree);
  const double blur = cutoff_blur(system.box, unit_roundoff);
  const double energy_at_cutoff = std::erfc(alpha * cutoff) / cutoff;
  const double force_at_cutoff = (energy_at_cutoff + 2 * std::numbers::inv_sqrtpi * alpha *
                                                         std::exp(-square(alpha * cutoff))) /
                                 cutoff;
  // The gradient of a pair's field is √6/r³ in norm. The mesh's part of it levels off at this.
  const double smooth_gradient = 4 * std::numbers::inv_sqrtpi / 3 * std::pow(alpha, 3);

  // The mesh's force is a difference of potentials that are each rounded, in every pass of the
  // FFTs.
  double total_charge = 0;
  for (const double charge : q) total_charge += std::abs(charge);
  const double potential =
      alpha * largest_charge(system) + 2 * relative(answer_.energy.reciprocal, total_charge);
  const double mesh_noise = unit_roundoff * std::sqrt(std::log2(parameters.grid_points())) *
                            potential * points_per_angstrom(system.box, parameters.grid);

  Limits limits;
  double charge_at_cutoff = 0;
  double work = 0;
  double pair_charge = 0;
  limits.forces.assign(atoms_.size(), -1);
#pragma omp parallel for schedule(dynamic, 64) reduction(+ : charge_at_cutoff, work, pair_charge)
  for (std::size_t k = 0; k < atoms_.size(); ++k) {
    const int i = atoms_[k];
    double variance = square(mesh_noise);
    double at_cutoff = 0;
    double field_squared = 0;
    double charges_squared = 0;
    double well_variance = 0;
    double wells_at_cutoff = 0;
    neighbours.around(i, false, [&](int j, const Vec& separation) {
      const double r = norm(separation);
      const bool excluded = std::ranges::binary_search(partners.of(i), j);
      if (!excluded) {
        // Rounding the parameters and 1/r is as if the distance were off by a few of its own
        // digits.
        const auto [depth, slope, curvature] = reference::lennard_jones(system, i, j, r);
        well_variance += square(shift + rounding * r) * (square(curvature) + 2 * square(slope / r));
        work += square((shift + rounding * r) * slope);
        if (std::abs(r - cutoff) <= blur) wells_at_cutoff += std::abs(slope);
      }
      if (q[i] * q[j] == 0) return;
      const double bare = excluded ? 0 : 1 / (r * r * r);
      const double smooth = std::min(smooth_gradient, 1 / (r * r * r));
      variance += square(q[j]) * (6 * square(shift * std::max(bare, smooth)) +
                                  square(fit_error * smooth_gradient * r));
      field_squared += square(q[j] * bare * r);
      charges_squared += square(q[j]);
      if (std::abs(r - cutoff) <= blur) at_cutoff += std::abs(q[j]);
    });
    limits.forces[k] = kDeviations * std::sqrt(square(q[i]) * variance + well_variance) +
                       std::abs(q[i]) * at_cutoff * force_at_cutoff + wells_at_cutoff;
    charge_at_cutoff += std::abs(q[i]) * at_cutoff / 2;
    work += square(q[i] * shift) * field_squared;
    pair_charge += std::abs(q[i]) * std::sqrt(charges_squared);
  }
  limits.whole = std::ranges::all_of(limits.forces, [](double limit) { return limit >= 0; });

  // Rounding that leans one way adds up over the atoms, and in a crystal so does the polynomial's
  // error. Misplaced atoms add in quadrature.
  const double per_sample = system.atoms() / static_cast<double>(atoms_.size());
  const Energy& energy = answer_.energy;
  const double magnitude = std::abs(energy.self) + std::abs(energy.direct) + energy.reciprocal;
  const double truncation = truncation_error(parameters, Coulomb<Real>::kEnergyDegree) *
                            std::numbers::inv_sqrtpi * alpha * per_sample * pair_charge;
  limits.energy = kTermsPerSum * kRoundoff<double> * magnitude +
                  kDeviations * (rounding * magnitude + truncation + std::sqrt(per_sample * work)) +
                  per_sample * charge_at_cutoff * energy_at_cutoff;
  return limits;
}

Verdict Expectation::judge(std::span<const Vec> forces, const std::optional<Energy>& energy,
                           const Method& method) const {
  return compare(forces, answer_.forces, energy, method);
}

Check Expectation::judge_reciprocal(std::span<const Vec> forces, const Method& method) const {
  return compare(forces, answer_.reciprocal_forces, {}, method).check;
}

Verdict Expectation::compare(std::span<const Vec> forces, std::span<const Vec> expected,
                             const std::optional<Energy>& energy, const Method& method) const {
  const Limits& limits = limits_[static_cast<int>(method.precision)];
  const double allowance = method.deterministic ? fixed_point_allowance_ : 0;
  Verdict verdict;
  if (forces.size() != system_atoms_ || !limits.whole) return verdict;
  double worst = -1;
  const auto consider = [&](double error, double limit, double scale) {
    if (relative(error, limit) <= worst) return;
    worst = relative(error, limit);
    verdict.check = {relative(error, scale), relative(limit, scale)};
  };

  double squares = 0;
  for (std::size_t k = 0; k < atoms_.size(); ++k) {
    const double error = deviation(norm(forces[atoms_[k]] - expected[k]), 0);
    consider(error, limits.forces[k] + allowance, rms_force_);
    squares += square(error);
  }
  verdict.force_error =
      relative(std::sqrt(squares / static_cast<double>(atoms_.size())), rms_force_);
  if (energy) {
    const double scale = answer_.energy.self;
    const double error = deviation(energy->total(), answer_.energy.total());
    consider(error, limits.energy + allowance * std::sqrt(forces.size()), scale);
    verdict.energy_error = relative(error, scale);
  }
  if (!std::ranges::all_of(forces, [](const Vec& f) { return std::isfinite(f.x + f.y + f.z); })) {
    verdict.check.error = std::numeric_limits<double>::infinity();
  }
  return verdict;
}

}  // namespace flopwise::pme
