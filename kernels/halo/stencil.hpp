// The arithmetic and the memory layout that the CPU and the GPU share.
//
// A block holds no ghost cells. What lies beyond each face is a separate, dense array, which is
// the transport's inbox itself: nothing is unpacked, and every row starts on a cache line.
#pragma once

#include <cstdint>

#include "core/portable.hpp"
#include "halo/decomposition.hpp"

namespace flopwise::halo {

inline constexpr std::int64_t kRowBytes = 128;  // Rows are padded to a multiple of this.
inline constexpr int kLineBytes = 64;           // Of a CPU's cache.

struct Shape {
  int nx;
  int ny;
  int nz;
  int pitch;  // From row to row. The cells past nx are computed, but never used.
  std::int64_t plane;

  template <class Real>
  static Shape of(const Extent& cells) {
    const std::int64_t pitch = round_up<std::int64_t>(cells[0], kRowBytes / sizeof(Real));
    return {static_cast<int>(cells[0]), static_cast<int>(cells[1]), static_cast<int>(cells[2]),
            static_cast<int>(pitch), pitch * cells[1]};
  }

  FLOPWISE_HD std::int64_t size() const { return plane * nz; }
  std::int64_t cell_count() const { return std::int64_t{nx} * ny * nz; }
  FLOPWISE_HD std::int64_t index(int x, int y, int z) const {
    return z * plane + std::int64_t{y} * pitch + x;
  }

  // A face is a table of rows: (y, z) for an x face, (x, z) for a y face, (x, y) for a z face.
  FLOPWISE_HD int face_columns(int axis) const { return axis == 0 ? ny : nx; }
  FLOPWISE_HD int face_rows(int axis) const { return axis == 2 ? ny : nz; }
  FLOPWISE_HD std::int64_t face_index(int axis, int column, int row) const {
    return std::int64_t{row} * (axis == 0 ? ny : pitch) + column;
  }
  FLOPWISE_HD std::int64_t face_size(int axis) const {
    return face_index(axis, 0, face_rows(axis));
  }
};

// The same operations in the same order for every cell, whether `Value` is a scalar or lanes, so
// that every decomposition gives the same bits.
template <class Value>
struct Stencil {
  Value weights[3];

  // `sum_x` is the sum of the two neighbours along x.
  FLOPWISE_HD Value operator()(Value centre, Value inverse_capacity, Value sum_x, Value sum_y,
                               Value sum_z) const {
    const Value twice = centre + centre;
    const Value flow = mul_add(weights[2], sum_z - twice,
                               mul_add(weights[1], sum_y - twice, weights[0] * (sum_x - twice)));
    return mul_add(inverse_capacity, flow, centre);
  }
};

// Everything that one step reads.
template <class Real>
struct StepInput {
  Shape shape;
  Stencil<Real> stencil;
  const Real* temperature;
  const Real* inverse_capacity;
  const Real* beyond[kFaces];
  // Dense copies of Ci on the two x faces, where each cell would cost a memory access of its own.
  const Real* inverse_capacity_on_x_face[2];

  // The rows beside the row (y, z).
  FLOPWISE_HD const Real* row_beside_y(int y, int z, int side) const {
    const int next = y + 2 * side - 1;
    return next < 0 || next == shape.ny ? beyond[2 + side] + shape.face_index(1, 0, z)
                                        : temperature + shape.index(0, next, z);
  }
  FLOPWISE_HD const Real* row_beside_z(int y, int z, int side) const {
    const int next = z + 2 * side - 1;
    return next < 0 || next == shape.nz ? beyond[4 + side] + shape.face_index(2, 0, y)
                                        : temperature + shape.index(0, y, next);
  }
  FLOPWISE_HD const Real* cell_beside_x(int x, int y, int z, int side) const {
    const int next = x + 2 * side - 1;
    return next < 0 || next >= shape.nx ? beyond[side] + shape.face_index(0, y, z)
                                        : temperature + shape.index(next, y, z);
  }

  FLOPWISE_HD Real next_value(int x, int y, int z, Real own_inverse_capacity) const {
    return stencil(temperature[shape.index(x, y, z)], own_inverse_capacity,
                   *cell_beside_x(x, y, z, 0) + *cell_beside_x(x, y, z, 1),
                   row_beside_y(y, z, 0)[x] + row_beside_y(y, z, 1)[x],
                   row_beside_z(y, z, 0)[x] + row_beside_z(y, z, 1)[x]);
  }
};

// Where the faces go. Null for a face without a neighbour.
template <class Real>
struct Outboxes {
  Real* of_face[kFaces];
};

// Which temperature a face is packed with.
enum class Moment { present, next };

template <class Real>
FLOPWISE_HD void pack_cell(const StepInput<Real>& in, Moment moment, int face, int column, int row,
                           Real* outbox) {
  const Shape& shape = in.shape;
  const int axis = face / 2;
  const int side = face % 2;
  const int x = axis == 0 ? side * (shape.nx - 1) : column;
  const int y = axis == 0 ? column : axis == 1 ? side * (shape.ny - 1) : row;
  const int z = axis == 2 ? side * (shape.nz - 1) : row;
  const std::int64_t cell = shape.index(x, y, z);
  const std::int64_t place = shape.face_index(axis, column, row);
  if (moment == Moment::present) {
    outbox[place] = in.temperature[cell];
  } else {
    outbox[place] = in.next_value(
        x, y, z,
        axis == 0 ? in.inverse_capacity_on_x_face[side][place] : in.inverse_capacity[cell]);
  }
}

// A SeparableField in the memory of the device.
struct FieldView {
  const double* factors[3];

  FLOPWISE_HD double operator()(int x, int y, int z) const {
    return factors[0][x] * (factors[1][y] * factors[2][z]);
  }
};

}  // namespace flopwise::halo
