#include "avalanche/physics/geometry.hpp"

#include <algorithm>
#include <cmath>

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
GemField<Real>::GemField(const gem::Potential& potential) {
  const std::size_t middle = potential.layer(0);
  const double spacing_um[3] = {potential.dx_um(), potential.dy_um(),
                                potential.z_um[middle + 1] - potential.z_um[middle]};
  const double extent_um[3] = {gem::kPitchUm / 2, 2 * gem::kRowUm / 3,
                               gem::kTrackedTopUm - gem::kTrackedBottomUm};
  layout.slab = {gem::kTrackedBottomUm, gem::kStartUm, gem::kTrackedTopUm, gem::kPitchUm};
  for (int axis = 0; axis < 3; ++axis) {
    layout.cells_per_um[axis] = static_cast<Real>(1 / spacing_um[axis]);
    layout.count[axis] =
        static_cast<std::uint32_t>(std::ceil(extent_um[axis] / spacing_um[axis] - 1e-6));
  }
  const auto [nx, ny, nz] = layout.count;
  cells.reserve(std::size_t{nx} * ny * nz);

  double greatest_squared = 0;
  std::vector<double> upper = plane_at(potential, gem::kTrackedBottomUm);
  for (std::uint32_t k = 0; k < nz; ++k) {
    const std::vector<double> lower =
        std::exchange(upper, plane_at(potential, gem::kTrackedBottomUm + (k + 1) * spacing_um[2]));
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
