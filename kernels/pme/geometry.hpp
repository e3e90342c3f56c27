#pragma once

#include <algorithm>
#include <cmath>

#include "core/portable.hpp"

namespace flopwise::pme {

template <class T>
struct Vec3 {
  T x{};
  T y{};
  T z{};

  template <class U>
  [[nodiscard]] FLOPWISE_HD Vec3<U> as() const {
    return {static_cast<U>(x), static_cast<U>(y), static_cast<U>(z)};
  }
  FLOPWISE_HD T operator[](int axis) const {
    if (axis == 0) return x;
    return axis == 1 ? y : z;
  }
  FLOPWISE_HD Vec3& operator+=(const Vec3& other) { return *this = *this + other; }
  FLOPWISE_HD Vec3& operator-=(const Vec3& other) { return *this = *this - other; }

  friend FLOPWISE_HD Vec3 operator+(const Vec3& a, const Vec3& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  friend FLOPWISE_HD Vec3 operator-(const Vec3& a, const Vec3& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
  }
  friend FLOPWISE_HD Vec3 operator*(const T& factor, const Vec3& a) {
    return {factor * a.x, factor * a.y, factor * a.z};
  }
  friend FLOPWISE_HD T dot(const Vec3& a, const Vec3& b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
  }
  friend FLOPWISE_HD Vec3 cross(const Vec3& a, const Vec3& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
  friend bool operator==(const Vec3&, const Vec3&) = default;
};

using Vec = Vec3<double>;

inline double norm(const Vec& v) { return std::sqrt(dot(v, v)); }

/// Three components and a fourth, which is the charge of a position and padding of a force.
/// One aligned 16-byte access moves it in FP32.
template <class T>
struct alignas(16) Quad {
  T x;
  T y;
  T z;
  T w;

  [[nodiscard]] FLOPWISE_HD Vec3<T> xyz() const { return {x, y, z}; }
  /// As an atom, it then stands for an empty place.
  [[nodiscard]] FLOPWISE_HD bool is_zero() const { return w == 0 && x == 0 && y == 0 && z == 0; }
  friend FLOPWISE_HD Quad operator+(const Quad& a, const Quad& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
  }
};

template <class T>
FLOPWISE_HD Quad<T> quad(const Vec3<T>& v, T w = 0) {
  return {v.x, v.y, v.z, w};
}

/// The periodic cell in Å. `a` lies along x and `b` in the xy plane.
struct Box {
  Vec a;
  Vec b;
  Vec c;

  static Box rectangular(const Vec& edges_angstrom) {
    return {{edges_angstrom.x, 0, 0}, {0, edges_angstrom.y, 0}, {0, 0, edges_angstrom.z}};
  }

  [[nodiscard]] FLOPWISE_HD double volume() const { return a.x * b.y * c.z; }
  [[nodiscard]] bool is_rectangular() const { return b.x == 0 && c.x == 0 && c.y == 0; }

  /// The gradient of the fractional coordinate along `axis`.
  [[nodiscard]] FLOPWISE_HD Vec reciprocal(int axis) const {
    if (axis == 0) return {1 / a.x, -b.x / (a.x * b.y), (b.x * c.y - b.y * c.x) / volume()};
    return axis == 1 ? Vec{0, 1 / b.y, -c.y / (b.y * c.z)} : Vec{0, 0, 1 / c.z};
  }
  [[nodiscard]] Vec fractional(const Vec& r) const {
    return {dot(reciprocal(0), r), dot(reciprocal(1), r), dot(reciprocal(2), r)};
  }
  [[nodiscard]] FLOPWISE_HD Vec cartesian(const Vec& s) const {
    return s.x * a + s.y * b + s.z * c;
  }

  [[nodiscard]] Vec lengths() const { return {norm(a), norm(b), norm(c)}; }
  /// The distances between opposite faces.
  [[nodiscard]] Vec widths() const {
    return {1 / norm(reciprocal(0)), 1 / norm(reciprocal(1)), 1 / norm(reciprocal(2))};
  }
  /// The longest cutoff inside which an atom sees at most one image of another.
  [[nodiscard]] double longest_cutoff() const;
  /// The image of `r` inside the cell.
  [[nodiscard]] Vec wrap(const Vec& r) const;
  /// The whole numbers of box vectors to add to `separation` to make it shortest.
  [[nodiscard]] Vec nearest_image(const Vec& separation) const;
};

/// Maps positions to coordinates that count cells along the three box vectors.
template <class Real>
struct Lattice {
  Vec3<Real> du;
  Vec3<Real> dv;
  Vec3<Real> dw;

  static Lattice of(const Box& box, const Vec3<int>& cells) {
    const Vec n = cells.as<double>();
    return {(n.x * box.reciprocal(0)).as<Real>(), (n.y * box.reciprocal(1)).as<Real>(),
            (n.z * box.reciprocal(2)).as<Real>()};
  }
  [[nodiscard]] FLOPWISE_HD Vec3<Real> coordinates(const Vec3<Real>& r) const {
    return {dot(du, r), dv.y * r.y + dv.z * r.z, dw.z * r.z};
  }
  /// Turns a gradient with respect to the coordinates into one with respect to position.
  [[nodiscard]] FLOPWISE_HD Vec3<Real> gradient(const Vec3<Real>& g) const {
    return {g.x * du.x, g.x * du.y + g.y * dv.y, g.x * du.z + g.y * dv.z + g.z * dw.z};
  }
};

template <class Real>
FLOPWISE_HD int floor_to_int(Real x) {
  return static_cast<int>(std::floor(x));
}

/// By value, so that device code can pass it constants.
FLOPWISE_HD int clamped(int i, int low, int high) { return std::min(std::max(i, low), high); }

FLOPWISE_HD int modulo(int i, int period) {
  const int rest = i % period;
  return rest < 0 ? rest + period : rest;
}

}  // namespace flopwise::pme
