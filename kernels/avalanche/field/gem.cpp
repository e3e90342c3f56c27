// One thread solves it, with sums in a fixed order: a last bit that depended on the number of
// threads would change every count downstream.
#include "avalanche/field/gem.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "avalanche/field/kept.hpp"
#include "avalanche/setup.hpp"
#include "avalanche/units.hpp"

namespace flopwise::avalanche::gem {
namespace {

using Node = std::array<std::size_t, 3>;
using Values = std::vector<double>;

// From the copper to the cathode, and to the anode. The field is even long before that.
double gap_um(const Foil& foil) { return 970.0 / 140 * foil.pitch_um; }
double planes_um(const Foil& foil) { return foil.copper_top_um() + gap_um(foil); }

double radius_um(const Foil& foil, const Point& p) {
  const double x = foil.pitch_um / 2 - p[0];
  const double y = foil.row_um() - p[1];
  return std::sqrt(std::min(p[0] * p[0] + p[1] * p[1], x * x + y * y));
}

// Positive in the kapton.
double depth_in_wall_um(const Foil& foil, const Point& p) {
  return radius_um(foil, p) - foil.waist_radius_um() - foil.cone_slope() * std::abs(p[2]);
}

double permittivity(const Foil& foil, const Point& p) {
  return std::abs(p[2]) < foil.kapton_top_um() && depth_in_wall_um(foil, p) > 0
             ? kKaptonPermittivity
             : 1;
}

std::optional<double> electrode_volts(const Foil& foil, const Point& p) {
  constexpr double kRounding = 1e-6;
  const double height = std::abs(p[2]);
  if (height > planes_um(foil) - kRounding) {
    const double field = p[2] > 0 ? foil.drift_kv_per_cm : foil.induction_kv_per_cm;
    return -std::copysign(foil.volts / 2 + field * kVPerUmPerKvPerCm * gap_um(foil), p[2]);
  }
  if (height > foil.kapton_top_um() - kRounding && height < foil.copper_top_um() + kRounding &&
      radius_um(foil, p) > foil.copper_radius_um() - kRounding) {
    return -std::copysign(foil.volts / 2, p[2]);
  }
  return std::nullopt;
}

// Even through the foil, so that its faces lie on nodes, and widening beyond.
Values heights_um(const Foil& foil, double spacing_um) {
  Values upper{0};
  for (double step = spacing_um; upper.back() + 1.5 * step < planes_um(foil);) {
    upper.push_back(upper.back() + step);
    if (upper.back() > foil.copper_top_um() + foil.pitch_um / 14) {
      step *= 1 + 16.8 * spacing_um / foil.pitch_um;
    }
  }
  upper.push_back(planes_um(foil));
  Values all;
  std::transform(upper.rbegin(), upper.rend() - 1, std::back_inserter(all), std::negate{});
  all.insert(all.end(), upper.begin(), upper.end());
  return all;
}

// Of a box, along `axis`: its strands add in parallel, and each strand's pieces in series.
double conductance(const Foil& foil, const Point& low, const Point& high, std::size_t axis) {
  const std::size_t second = (axis + 1) % 3;
  const std::size_t third = (axis + 2) % 3;
  const bool cut = std::abs(low[2]) < foil.copper_top_um() &&
                   std::abs(depth_in_wall_um(foil, low)) < 3 * (high[axis] - low[axis]);
  const int samples = cut ? 4 : 2;
  const int pieces = cut ? 4 : 1;
  double sum = 0;
  Point p{};
  for (int b = 0; b < samples; ++b) {
    p[second] = std::lerp(low[second], high[second], (b + 0.5) / samples);
    for (int c = 0; c < samples; ++c) {
      p[third] = std::lerp(low[third], high[third], (c + 0.5) / samples);
      double resistance = 0;
      for (int a = 0; a < pieces; ++a) {
        p[axis] = std::lerp(low[axis], high[axis], (a + 0.5) / pieces);
        resistance += 1 / permittivity(foil, p);
      }
      sum += pieces / resistance;
    }
  }
  return sum / (samples * samples) * (high[second] - low[second]) * (high[third] - low[third]) /
         (high[axis] - low[axis]);
}

// The linear system for the nodes that no electrode holds. The first and last layers are all held.
class Network {
 public:
  explicit Network(const Potential& grid)
      : foil_(grid.foil),
        layer_(grid.nx * grid.ny),
        stride_{1, grid.nx, layer_},
        link_{Values(grid.volts.size()), Values(grid.volts.size()), Values(grid.volts.size())},
        diagonal_(grid.volts.size()),
        source_(grid.volts.size()),
        inverse_(grid.volts.size()),
        layer_link_(grid.z_um.size()),
        layer_diagonal_(grid.z_um.size()) {
    for (std::size_t i = 0; i < grid.nx; ++i) {
      axes_[0].push_back(static_cast<double>(i) * grid.dx_um());
    }
    for (std::size_t j = 0; j < grid.ny; ++j) {
      axes_[1].push_back(static_cast<double>(j) * grid.dy_um());
    }
    axes_[2] = grid.z_um;
    for (std::size_t n = 0; n < size(); ++n) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        connect(n, axis);
      }
    }
    std::ranges::transform(diagonal_, inverse_.begin(), [](double d) { return d > 0 ? 1 / d : 0; });
  }

  // By conjugate gradients.
  Values solve() const {
    Values volts(size());
    Values residual = source_;
    Values direction(size());
    Values scratch(size());
    precondition(residual, direction);
    double error = dot(residual, direction);
    const double wanted = 1e-13 * error;
    for (int iteration = 0; error > wanted; ++iteration) {
      if (iteration == 5000) {
        throw std::runtime_error("the GEM's potential did not converge");
      }
      multiply(direction, scratch);
      const double length = error / dot(direction, scratch);
      for (std::size_t n = 0; n < size(); ++n) {
        volts[n] += length * direction[n];
        residual[n] -= length * scratch[n];
      }
      precondition(residual, scratch);
      const double before = error;
      error = dot(residual, scratch);
      const double kept = error / before;
      for (std::size_t n = 0; n < size(); ++n) {
        direction[n] = scratch[n] + kept * direction[n];
      }
    }
    for (std::size_t n = 0; n < size(); ++n) {
      volts[n] = electrode_volts(foil_, position(node(n))).value_or(volts[n]);
    }
    return volts;
  }

 private:
  std::size_t size() const { return diagonal_.size(); }
  Node node(std::size_t n) const { return {n % stride_[1], n % layer_ / stride_[1], n / layer_}; }
  Point position(const Node& at) const {
    return {axes_[0][at[0]], axes_[1][at[1]], axes_[2][at[2]]};
  }

  static double dot(const Values& a, const Values& b) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t n = 0; n < a.size(); ++n) {
      sum += a[n] * b[n];
    }
    return sum;
  }

  // Joins node n to the next one along `axis`.
  void connect(std::size_t n, std::size_t axis) {
    const Node at = node(n);
    if (at[axis] + 1 == axes_[axis].size()) {
      return;
    }
    const std::size_t m = n + stride_[axis];
    const Point here = position(at);
    const Point there = position(node(m));
    const std::optional<double> held_here = electrode_volts(foil_, here);
    const std::optional<double> held_there = electrode_volts(foil_, there);
    if (held_here && held_there) {
      return;
    }
    Point low = here;
    Point high = there;
    for (const std::size_t across : {(axis + 1) % 3, (axis + 2) % 3}) {
      const Values& nodes = axes_[across];
      low[across] = (here[across] + nodes[std::max<std::size_t>(at[across], 1) - 1]) / 2;
      high[across] = (here[across] + nodes[std::min(at[across] + 1, nodes.size() - 1)]) / 2;
    }
    double g = conductance(foil_, low, high, axis);
    if (!held_here && !held_there) {
      link_[axis][n] = g;
      diagonal_[n] += g;
      diagonal_[m] += g;
      if (axis == 2) {
        layer_link_[at[2]] += g;
        layer_diagonal_[at[2]] += g;
        layer_diagonal_[at[2] + 1] += g;
      }
      return;
    }
    if (axis != 2) {  // The copper's round edge cuts this link short.
      const double inner = std::min(radius_um(foil_, here), radius_um(foil_, there));
      g /= std::clamp((foil_.copper_radius_um() - inner) /
                          std::abs(radius_um(foil_, here) - radius_um(foil_, there)),
                      0.05, 1.0);
    }
    const std::size_t free = held_here ? m : n;
    diagonal_[free] += g;
    layer_diagonal_[free / layer_] += g;
    source_[free] += g * (held_here.value_or(0) + held_there.value_or(0));
  }

  void multiply(const Values& v, Values& product) const {
    const std::size_t row = stride_[1];
#pragma omp simd
    for (std::size_t n = layer_; n < size() - layer_; ++n) {
      product[n] = diagonal_[n] * v[n] - link_[0][n] * v[n + 1] - link_[0][n - 1] * v[n - 1] -
                   link_[1][n] * v[n + row] - link_[1][n - row] * v[n - row] -
                   link_[2][n] * v[n + layer_] - link_[2][n - layer_] * v[n - layer_];
    }
  }

  // The diagonal, plus an exact solve for shifts of whole layers. Those shifts would otherwise take
  // thousands of iterations to cross the tall cells far from the foil_.
  void precondition(const Values& residual, Values& result) const {
    const std::size_t last = axes_[2].size() - 1;
    Values pivot = layer_diagonal_;
    Values shift(last + 1);
    for (std::size_t k = 1; k < last; ++k) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (std::size_t n = k * layer_; n < (k + 1) * layer_; ++n) {
        sum += residual[n];
      }
      const double carried = k > 1 ? layer_link_[k - 1] / pivot[k - 1] : 0;
      pivot[k] -= carried * layer_link_[k - 1];
      shift[k] = sum + carried * shift[k - 1];
    }
    for (std::size_t k = last - 1; k > 0; --k) {
      const double by = shift[k] = (shift[k] + layer_link_[k] * shift[k + 1]) / pivot[k];
#pragma omp simd
      for (std::size_t n = k * layer_; n < (k + 1) * layer_; ++n) {
        result[n] = inverse_[n] * residual[n] + (inverse_[n] > 0 ? by : 0);
      }
    }
  }

  Foil foil_;
  std::size_t layer_;
  Node stride_;
  std::array<Values, 3> axes_;
  std::array<Values, 3> link_;
  Values diagonal_;
  Values source_;
  Values inverse_;
  Values layer_link_;
  Values layer_diagonal_;
};

}  // namespace

std::size_t Potential::layer(double at_z_um) const {
  return static_cast<std::size_t>(std::upper_bound(z_um.begin() + 1, z_um.end() - 1, at_z_um) -
                                  z_um.begin()) -
         1;
}

std::array<double, 3> Potential::field_kv_per_cm(const std::array<double, 3>& position_um) const {
  const double x = position_um[0] - foil.pitch_um * std::rint(position_um[0] / foil.pitch_um);
  const double y =
      position_um[1] - 2 * foil.row_um() * std::rint(position_um[1] / (2 * foil.row_um()));
  const std::size_t i = std::min(static_cast<std::size_t>(std::abs(x) / dx_um()), nx - 2);
  const std::size_t j = std::min(static_cast<std::size_t>(std::abs(y) / dy_um()), ny - 2);
  const std::size_t k = layer(position_um[2]);
  const double dz_um = z_um[k + 1] - z_um[k];
  const double fx = std::abs(x) / dx_um() - static_cast<double>(i);
  const double fy = std::abs(y) / dy_um() - static_cast<double>(j);
  const double fz = (position_um[2] - z_um[k]) / dz_um;
  const std::array wx{1 - fx, fx};
  const std::array wy{1 - fy, fy};
  const std::array wz{1 - fz, fz};
  Point drop{};
  for (std::size_t a = 0; a < 2; ++a) {
    for (std::size_t b = 0; b < 2; ++b) {
      drop[0] +=
          wy[a] * wz[b] * (volts[index(i, j + a, k + b)] - volts[index(i + 1, j + a, k + b)]);
      drop[1] +=
          wx[a] * wz[b] * (volts[index(i + a, j, k + b)] - volts[index(i + a, j + 1, k + b)]);
      drop[2] +=
          wx[a] * wy[b] * (volts[index(i + a, j + b, k)] - volts[index(i + a, j + b, k + 1)]);
    }
  }
  return {drop[0] / std::copysign(dx_um() * kVPerUmPerKvPerCm, x),
          drop[1] / std::copysign(dy_um() * kVPerUmPerKvPerCm, y),
          drop[2] / (dz_um * kVPerUmPerKvPerCm)};
}

Potential solve_potential(const Foil& foil, double spacing_um) {
  Potential grid;
  grid.foil = foil;
  grid.nx = static_cast<std::size_t>(std::lround(foil.pitch_um / 2 / spacing_um)) + 1;
  grid.ny = static_cast<std::size_t>(std::lround(foil.row_um() / spacing_um)) + 1;
  grid.z_um = heights_um(foil, spacing_um);
  grid.volts.resize(grid.nx * grid.ny * grid.z_um.size());
  grid.volts = Network(grid).solve();
  return grid;
}

const Potential& potential(const Foil& foil) {
  return kept(foil, [&] { return solve_potential(foil, foil.spacing_um()); });
}

}  // namespace flopwise::avalanche::gem
