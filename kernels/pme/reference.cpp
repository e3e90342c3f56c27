#include "pme/reference.hpp"

#include <fftw3.h>

#include <algorithm>
#include <complex>
#include <numbers>

namespace flopwise::pme::reference {
namespace {

using Complex = std::complex<double>;
using std::numbers::inv_sqrtpi;
using std::numbers::pi;

/// −d/dr of erf(αr)/r, over r. Its two terms cancel at short range, where the series takes over.
double smooth_force(double alpha, double r) {
  const double x = alpha * r;
  if (x < 0.03) {
    const double z = x * x;
    return 4 * inv_sqrtpi * std::pow(alpha, 3) * (1.0 / 3 - z / 5 + z * z / 14 - z * z * z / 54);
  }
  return (std::erf(x) - 2 * inv_sqrtpi * x * std::exp(-x * x)) / (r * r * r);
}

/// Every term but the reciprocal one.
Answer direct_space(const System& system, double alpha, double cutoff, std::span<const int> atoms,
                    Wanted wanted) {
  const std::vector<double>& q = system.charges_e;
  const Neighbours neighbours(system, cutoff);
  const ExcludedPartners partners(system);
  const auto interacts = [&](int i, int j) {
    return (q[i] * q[j] != 0 || !system.lennard_jones.empty()) &&
           !std::ranges::binary_search(partners.of(i), j);
  };
  const auto nearest = [&](int i, int j) {
    const Vec d = system.box.wrap(system.positions_angstrom[i]) -
                  system.box.wrap(system.positions_angstrom[j]);
    return d + system.box.cartesian(system.box.nearest_image(d));
  };

  long double direct = 0;
  long double excluded = 0;
  const int summed = wanted == Wanted::forces ? 0 : system.atoms();
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : direct, excluded)
  for (int i = 0; i < summed; ++i) {
    neighbours.around(i, true, [&](int j, const Vec& d) {
      if (!interacts(i, j)) return;
      direct += q[i] * q[j] * std::erfc(alpha * norm(d)) / norm(d);
      direct += lennard_jones(system, i, j, norm(d))[0] - lennard_jones(system, i, j, cutoff)[0];
    });
    for (const int j : partners.of(i)) {
      const double r = norm(nearest(i, j));
      excluded -= q[i] * q[j] / 2 * (r > 0 ? std::erf(alpha * r) / r : 2 * alpha * inv_sqrtpi);
    }
  }

  Answer answer;
  answer.energy.direct = static_cast<double>(direct);
  answer.energy.excluded = static_cast<double>(excluded);
  answer.energy.self = -alpha * inv_sqrtpi * system.sum_of_squared_charges();
  answer.energy.net_charge =
      -pi * std::pow(system.net_charge_e() / alpha, 2) / (2 * system.box.volume());
  answer.forces.resize(atoms.size());
  answer.reciprocal_forces.resize(atoms.size());
#pragma omp parallel for schedule(dynamic, 64)
  for (std::size_t n = 0; n < atoms.size(); ++n) {
    const int i = atoms[n];
    Vec& force = answer.forces[n];
    neighbours.around(i, false, [&](int j, const Vec& d) {
      const double r = norm(d);
      if (!interacts(i, j)) return;
      force += q[i] * q[j] * (1 / (r * r * r) - smooth_force(alpha, r)) * d;
      force -= lennard_jones(system, i, j, r)[1] / r * d;
    });
    for (const int j : partners.of(i)) {
      const Vec d = nearest(i, j);
      force -= q[i] * q[j] * smooth_force(alpha, norm(d)) * d;
    }
  }
  return answer;
}

Vec wave_vector(const Box& box, const Vec3<int>& m) {
  const Vec n = m.as<double>();
  return n.x * box.reciprocal(0) + n.y * box.reciprocal(1) + n.z * box.reciprocal(2);
}

/// The reciprocal energy is half the sum over waves of this times |structure factor|².
double wave_weight(const Box& box, double alpha, const Vec3<int>& m) {
  const Vec k = wave_vector(box, m);
  const double k2 = dot(k, k);
  return k2 == 0 ? 0 : std::exp(-pi * pi * k2 / (alpha * alpha)) / (pi * box.volume() * k2);
}

/// The cardinal B-spline, which is positive between 0 and `order`.
double b_spline(int order, double u) {  // NOLINT(misc-no-recursion): its definition.
  if (u <= 0 || u >= order) return 0;
  if (order == 2) return 1 - std::abs(u - 1);
  return (u * b_spline(order - 1, u) + (order - u) * b_spline(order - 1, u - 1)) / (order - 1);
}

/// The grid points along one axis that an atom touches.
struct Footprint {
  std::array<std::size_t, kMaxOrder> point{};
  std::array<double, kMaxOrder> weight{};
  std::array<double, kMaxOrder> slope{};  ///< Per unit of fractional coordinate.
};

Footprint footprint(double fraction, int points, int order) {
  const double u = fraction * points;
  Footprint f;
  for (int k = 0; k < order; ++k) {
    const double x = u - std::floor(u) + k;
    const double here = b_spline(order - 1, x);
    const double before = b_spline(order - 1, x - 1);
    f.point[k] = modulo(floor_to_int(u) - k, points);
    f.weight[k] = (x * here + (order - x) * before) / (order - 1);
    f.slope[k] = (here - before) * points;
  }
  return f;
}

/// Calls `visit(grid index, weight, gradient in fractional coordinates)` for an atom's points.
template <class Visit>
void for_points_of(const Vec& position, const Box& box, const Parameters& parameters, Visit visit) {
  const Vec s = box.fractional(box.wrap(position));
  const Vec3<int>& n = parameters.grid;
  const int order = parameters.order;
  const Footprint x = footprint(s.x, n.x, order);
  const Footprint y = footprint(s.y, n.y, order);
  const Footprint z = footprint(s.z, n.z, order);
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < order; ++j) {
      for (int k = 0; k < order; ++k) {
        visit((x.point[i] * n.y + y.point[j]) * n.z + z.point[k],
              x.weight[i] * y.weight[j] * z.weight[k],
              Vec{x.slope[i] * y.weight[j] * z.weight[k], x.weight[i] * y.slope[j] * z.weight[k],
                  x.weight[i] * y.weight[j] * z.slope[k]});
      }
    }
  }
}

/// The factor that undoes the splines' smoothing of each wave along one axis. The wave of two
/// points per period has no direction, and odd orders cannot carry it, so it is left out.
std::vector<double> deconvolution(int points, int order) {
  std::vector<double> factors;
  for (int m = 0; m < points; ++m) {
    Complex sum;
    for (int k = 1; k < order; ++k) sum += std::polar(b_spline(order, k), 2 * pi * m * k / points);
    factors.push_back(2 * m == points ? 0 : 1 / std::norm(sum));
  }
  return factors;
}

/// Replaces the charges on the grid with their potential, and returns their energy.
double solve_poisson(std::vector<double>& grid, const Box& box, const Parameters& parameters) {
  const Vec3<int>& n = parameters.grid;
  const int half = n.z / 2 + 1;
  std::vector<Complex> waves(static_cast<std::size_t>(n.x) * n.y * half);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): FFTW documents this layout.
  auto* const raw = reinterpret_cast<fftw_complex*>(waves.data());
  const auto run = [](fftw_plan plan) {
    fftw_execute(plan);
    fftw_destroy_plan(plan);
  };

  run(fftw_plan_dft_r2c_3d(n.x, n.y, n.z, grid.data(), raw, FFTW_ESTIMATE));
  const std::vector<double> bx = deconvolution(n.x, parameters.order);
  const std::vector<double> by = deconvolution(n.y, parameters.order);
  const std::vector<double> bz = deconvolution(n.z, parameters.order);
  long double energy = 0;
#pragma omp parallel for reduction(+ : energy)
  for (int i = 0; i < n.x; ++i) {
    for (int j = 0; j < n.y; ++j) {
      for (int k = 0; k < half; ++k) {
        const Vec3<int> m{2 * i > n.x ? i - n.x : i, 2 * j > n.y ? j - n.y : j, k};
        const double weight =
            wave_weight(box, parameters.alpha_per_angstrom, m) * bx[i] * by[j] * bz[k];
        Complex& wave = waves[(static_cast<std::size_t>(i) * n.y + j) * half + k];
        energy += (k == 0 ? 0.5 : 1) * weight * std::norm(wave);  // k > 0 stands for -k too.
        wave *= weight;
      }
    }
  }
  run(fftw_plan_dft_c2r_3d(n.x, n.y, n.z, raw, grid.data(), FFTW_ESTIMATE));
  return static_cast<double>(energy);
}

void add_wave(const System& system, double alpha, const Vec3<int>& m, std::span<const int> atoms,
              Answer& answer) {
  const double weight = 2 * wave_weight(system.box, alpha, m);  // With the opposite wave.
  const Vec k = 2 * pi * wave_vector(system.box, m);
  std::vector<Complex> terms;
  terms.reserve(system.charges_e.size());
  Complex structure;
  for (int i = 0; i < system.atoms(); ++i) {
    terms.push_back(system.charges_e[i] * std::polar(1.0, dot(k, system.positions_angstrom[i])));
    structure += terms.back();
  }
  answer.energy.reciprocal += weight / 2 * std::norm(structure);
  for (std::size_t n = 0; n < atoms.size(); ++n) {
    answer.reciprocal_forces[n] += weight * (terms[atoms[n]] * std::conj(structure)).imag() * k;
  }
}

Answer with_total_forces(Answer answer) {
  for (std::size_t n = 0; n < answer.forces.size(); ++n)
    answer.forces[n] += answer.reciprocal_forces[n];
  return answer;
}

}  // namespace

Neighbours::Neighbours(const System& system, double reach_angstrom)
    : system_(&system), box_(system.box), reach_(reach_angstrom) {
  // A dilute system gets wider cells, so that they do not outnumber the atoms.
  const double width = std::max(reach_ / 2, std::cbrt(box_.volume() / system.atoms()));
  const Vec fit = (1 / width) * box_.widths();
  const auto count = [](double cells) { return static_cast<int>(std::clamp(cells, 1.0, 1000.0)); };
  cells_ = {count(fit.x), count(fit.y), count(fit.z)};
  members_.resize(static_cast<std::size_t>(cells_.x) * cells_.y * cells_.z);
  for (int i = 0; i < system.atoms(); ++i) {
    const Vec position = box_.wrap(system.positions_angstrom[i]);
    members_[index_of(cell_of(position))].push_back({position, i});
  }
}

Vec3<int> Neighbours::cell_of(const Vec& wrapped) const {
  const Vec s = box_.fractional(wrapped);
  const auto along = [&](int axis) {
    return std::clamp(floor_to_int(s[axis] * cells_[axis]), 0, cells_[axis] - 1);
  };
  return {along(0), along(1), along(2)};
}

std::array<double, 3> lennard_jones(const System& system, int i, int j, double r) {
  if (system.lennard_jones.empty()) return {};
  const LennardJones& a = system.lennard_jones[i];
  const LennardJones& b = system.lennard_jones[j];
  const double sixth = std::pow((a.sigma_angstrom + b.sigma_angstrom) / 2 / r, 6);
  const double attraction = 4 * std::sqrt(a.epsilon * b.epsilon) * sixth;
  const double repulsion = attraction * sixth;
  return {repulsion - attraction, (6 * attraction - 12 * repulsion) / r,
          (156 * repulsion - 42 * attraction) / (r * r)};
}

Answer smooth_pme(const System& system, const Parameters& parameters, std::span<const int> atoms,
                  Wanted wanted) {
  const Box& box = system.box;
  Answer answer = direct_space(system, parameters.alpha_per_angstrom, parameters.cutoff_angstrom,
                               atoms, wanted);

  std::vector<double> grid(static_cast<std::size_t>(parameters.grid_points()));
#pragma omp parallel for
  for (int i = 0; i < system.atoms(); ++i) {
    for_points_of(system.positions_angstrom[i], box, parameters,
                  [&](std::size_t point, double weight, const Vec& /*gradient*/) {

#pragma omp atomic
                    grid[point] += system.charges_e[i] * weight;
                  });
  }
  answer.energy.reciprocal = solve_poisson(grid, box, parameters);
  for (std::size_t n = 0; n < atoms.size(); ++n) {
    Vec slope;
    for_points_of(system.positions_angstrom[atoms[n]], box, parameters,
                  [&](std::size_t point, double /*weight*/, const Vec& gradient) {
                    slope += grid[point] * gradient;
                  });
    for (int axis = 0; axis < 3; ++axis) {
      answer.reciprocal_forces[n] -=
          system.charges_e[atoms[n]] * slope[axis] * box.reciprocal(axis);
    }
  }
  return with_total_forces(answer);
}

Answer ewald_sum(const System& system, std::span<const int> atoms) {
  constexpr double kDecay = 5.2;  // Both sums end where their terms have fallen by exp(-kDecay²).
  const double cutoff = system.box.longest_cutoff();
  const double alpha = kDecay / cutoff;
  const double longest_wave_vector = kDecay * alpha / pi;
  Answer answer = direct_space(system, alpha, cutoff, atoms, Wanted::energy_and_forces);

  const Vec3<int> most = (longest_wave_vector * system.box.lengths()).as<int>();
  for (int i = 0; i <= most.x; ++i) {
    for (int j = i == 0 ? 0 : -most.y; j <= most.y; ++j) {
      for (int k = i == 0 && j == 0 ? 1 : -most.z; k <= most.z; ++k) {
        if (norm(wave_vector(system.box, {i, j, k})) > longest_wave_vector) continue;
        add_wave(system, alpha, {i, j, k}, atoms, answer);
      }
    }
  }
  return with_total_forces(answer);
}

}  // namespace flopwise::pme::reference
