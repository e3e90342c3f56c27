#include "pme/geometry.hpp"

#include <algorithm>

namespace flopwise::pme {

double Box::longest_cutoff() const {
  const Vec w = widths();
  return std::min({w.x, w.y, w.z}) / 2;
}

Vec Box::wrap(const Vec& r) const {
  const Vec s = fractional(r);
  return r - cartesian({std::floor(s.x), std::floor(s.y), std::floor(s.z)});
}

Vec Box::nearest_image(const Vec& separation) const {
  const Vec s = fractional(separation);
  Vec best{-std::round(s.x), -std::round(s.y), -std::round(s.z)};
  double shortest = norm(separation + cartesian(best));
  if (is_rectangular() || shortest <= longest_cutoff()) return best;

  // In a slanted cell rounding can miss. The box vectors form a triangular matrix, so the z and
  // then the y component bound the candidates, and the best step along a follows by rounding.
  const double reach = shortest;
  const auto steps = [reach](double offset, double edge) {
    return std::pair{static_cast<long>(std::ceil((-reach - offset) / edge)),
                     static_cast<long>(std::floor((reach - offset) / edge))};
  };
  const auto [first_c, last_c] = steps(separation.z, c.z);
  for (long nc = first_c; nc <= last_c; ++nc) {
    const Vec in_plane = separation + static_cast<double>(nc) * c;
    const auto [first_b, last_b] = steps(in_plane.y, b.y);
    for (long nb = first_b; nb <= last_b; ++nb) {
      const Vec in_line = in_plane + static_cast<double>(nb) * b;
      const double na = -std::round(in_line.x / a.x);
      const double length = norm(in_line + na * a);
      if (length < shortest) {
        shortest = length;
        best = {na, static_cast<double>(nb), static_cast<double>(nc)};
      }
    }
  }
  return best;
}

}  // namespace flopwise::pme
