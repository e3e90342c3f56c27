#include "avalanche/physics/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "avalanche/field/gem.hpp"

namespace flopwise::avalanche {
namespace {

// The potential on one level plane, scaled so that its gradient is an electron's acceleration.
std::vector<double> plane_at(const gem::Potential& potential, double z_um) {
  const std::size_t k = potential.layer(z_um);
  const double along = (z_um - potential.z_um[k]) / (potential.z_um[k + 1] - potential.z_um[k]);
  std::vector<double> plane(potential.nx * potential.ny);
  for (std::size_t n = 0; n < plane.size(); ++n) {
    const double low = potential.volts[k * plane.size() + n];
    const double high = potential.volts[(k + 1) * plane.size() + n];
    plane[n] = acceleration((low + along * (high - low)) / kVPerUmPerKvPerCm);
  }
  return plane;
}

}  // namespace

template <class Real>
GemField<Real>::GemField(const Gem& detector) {
  const auto& [foil, region] = detector;
  const gem::Potential& potential = gem::potential(foil);
  const double spacing_um[3] = {potential.dx_um(), potential.dy_um(), foil.spacing_um()};
  // In the foil, the layers are the potential's own.
  const double floor_um = spacing_um[2] * std::floor(region.bottom_um / spacing_um[2] + 1e-6);
  const double extent_um[3] = {foil.pitch_um / 2, 2 * foil.row_um() / 3, region.top_um - floor_um};
  layout.slab = Slab<Real>::of(region);
  layout.floor_um = Real(floor_um);
  layout.half_pitch_um = Real(foil.pitch_um / 2);
  layout.row_um = Real(foil.row_um());
  layout.holes_per_um = Real(1 / foil.pitch_um);
  layout.row_pairs_per_um = Real(0.5 / foil.row_um());
  layout.kapton_top_um = Real(foil.kapton_top_um());
  layout.copper_top_um = Real(foil.copper_top_um());
  layout.waist_radius_um = Real(foil.waist_radius_um());
  layout.cone_slope = Real(foil.cone_slope());
  layout.copper_radius_um = Real(foil.copper_radius_um());
  for (int axis = 0; axis < 3; ++axis) {
    layout.cells_per_um[axis] = static_cast<Real>(1 / spacing_um[axis]);
    layout.count[axis] =
        static_cast<std::uint32_t>(std::ceil(extent_um[axis] / spacing_um[axis] - 1e-6));
  }
  const auto [nx, ny, nz] = layout.count;
  cells.reserve(std::size_t{nx} * ny * nz);

  double greatest_squared = 0;
  std::vector<double> upper = plane_at(potential, floor_um);
  for (std::uint32_t k = 0; k < nz; ++k) {
    const std::vector<double> lower =
        std::exchange(upper, plane_at(potential, floor_um + (k + 1) * spacing_um[2]));
    for (std::uint32_t j = 0; j < ny; ++j) {
      for (std::uint32_t i = 0; i < nx; ++i) {
        const auto bilinear = [&](const std::vector<double>& plane) {
          const double* near = &plane[potential.index(i, j, 0)];
          const double* far = near + potential.nx;
          return std::array{near[0], near[1] - near[0], far[0] - near[0],
                            far[1] - far[0] - near[1] + near[0]};
        };
        const auto [constant, x, y, xy] = bilinear(lower);
        const std::array top = bilinear(upper);
        const double z = top[0] - constant;
        const double xz = top[1] - x;
        const double yz = top[2] - y;
        const double xyz = top[3] - xy;
        cells.push_back({{Real(x), Real(y), Real(z), Real(xy), Real(xz), Real(yz), Real(xyz), 0}});

        // Each component is bilinear across the cell, and so greatest on one of its edges.
        const auto peak = [&](double c, double a, double b, int axis) {
          return std::pow(
              std::max({std::abs(c), std::abs(c + a), std::abs(c + b), std::abs(c + a + b + xyz)}) /
                  spacing_um[axis],
              2);
        };
        greatest_squared = std::max(greatest_squared,
                                    peak(x, xy, xz, 0) + peak(y, xy, yz, 1) + peak(z, xz, yz, 2));
      }
    }
  }
  greatest_acceleration = std::sqrt(greatest_squared);
}

template struct GemField<float>;
template struct GemField<double>;

}  // namespace flopwise::avalanche
