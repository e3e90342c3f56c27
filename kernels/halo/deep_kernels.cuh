// Several steps in one pass on the GPU. Memory bounds it up to three steps. Beyond that the margins
// do: more levels leave registers for a smaller tile, of which more is margin.
//
// A block takes a tile of the xy plane, and sweeps it along z. Level n is the temperature after n
// steps, and runs one plane behind level n - 1. A thread holds 16 bytes of a few rows, and keeps
// two planes of them for each level in registers, with one of Ci. Neighbours along x come by
// shuffles, and those along y through shared memory. A tile's outermost cells get wrong neighbours.
// The error moves in by one cell a level, and so stays within the margin, which is never stored.
#pragma once

#include "core/chunk.cuh"
#include "core/cuda.cuh"
#include "halo/deep_stepper.hpp"

namespace flopwise::halo {

template <class Real, int Steps>
struct Tile {
  static constexpr int kThreads = 256;
  static constexpr int kThreadsAlongX = 16;
  // As many as fit in a thread's 255 registers.
  static constexpr int kRowsPerThread = Steps <= 3 ? 4 : Steps == 4 ? 3 : 2;
  static constexpr int kMarginAlongX = round_up(Steps, Chunk<Real>::kSize);
  // Without the margins.
  static constexpr int kWidth = kThreadsAlongX * Chunk<Real>::kSize - 2 * kMarginAlongX;
  static constexpr int kHeight = kThreads / kThreadsAlongX * kRowsPerThread - 2 * Steps;
};

// One level of a thread's rows.
template <class Real, int Rows>
struct Level {
  Chunk<Real> below[Rows];
  Chunk<Real> centre[Rows];
  Chunk<Real> inverse_capacity[Rows];

  // Takes the plane above in `values`, and leaves there the next level of the centre plane.
  // `front` and `back` are the rows beside the thread's own.
  __device__ __forceinline__ void step(const Stencil<Real>& stencil, const Chunk<Real>& front,
                                       const Chunk<Real>& back, Chunk<Real> (&values)[Rows]) {
    constexpr int kLast = Chunk<Real>::kSize - 1;
    Chunk<Real> results[Rows];
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const Chunk<Real>& own = centre[row];
      const Chunk<Real>& lower = row == 0 ? front : centre[max(row - 1, 0)];
      const Chunk<Real>& upper = row == Rows - 1 ? back : centre[min(row + 1, Rows - 1)];
      const Real before = __shfl_up_sync(~0U, own[kLast], 1);
      const Real after = __shfl_down_sync(~0U, own[0], 1);
#pragma unroll
      for (int i = 0; i <= kLast; ++i) {
        const Real sum_x = (i == 0 ? before : own[i - 1]) + (i == kLast ? after : own[i + 1]);
        results[row][i] = stencil(own[i], inverse_capacity[row][i], sum_x, lower[i] + upper[i],
                                  below[row][i] + values[row][i]);
      }
    }
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      below[row] = centre[row];
      centre[row] = values[row];
      values[row] = results[row];
    }
  }
};

// load_chunk reads a float4. Turning that into doubles makes the thread wait for the load.
template <class Real>
__device__ Chunk<Real> load_early(const Real* from) {
  return *reinterpret_cast<const Chunk<Real>*>(from);
}

// A block's z is its slab of `slab_planes` planes.
template <class Real, int Steps>
__global__ void __launch_bounds__(Tile<Real, Steps>::kThreads, 1)
    update_tiles(const Pass<Real> pass, int slab_planes) {
  using Own = Tile<Real, Steps>;
  constexpr int kRows = Own::kRowsPerThread;
  // Each thread's first and last row. Levels use the two halves in turn, and so need one barrier.
  __shared__ Chunk<Real> edges[2][2][Own::kThreads];
  const Shape& shape = pass.shape;
  const int thread = threadIdx.x;
  const int in_front = (thread + Own::kThreads - Own::kThreadsAlongX) % Own::kThreads;
  const int behind = (thread + Own::kThreadsAlongX) % Own::kThreads;
  const int x_in_tile = thread % Own::kThreadsAlongX * Chunk<Real>::kSize - Own::kMarginAlongX;
  const int y_in_tile = thread / Own::kThreadsAlongX * kRows - Steps;
  const int x = blockIdx.x * Own::kWidth + x_in_tile;
  const int y = blockIdx.y * Own::kHeight + y_in_tile;
  const int first_z = blockIdx.z * slab_planes;
  const int end_z = min(first_z + slab_planes, shape.nz) + Steps;
  const int rows_to_read = x < shape.nx + Steps ? shape.ny + Steps - y : 0;
  bool stores[kRows];
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    stores[row] = x_in_tile >= 0 && x_in_tile < Own::kWidth && x < shape.nx &&
                  y_in_tile + row >= 0 && y_in_tile + row < Own::kHeight && y + row < shape.ny;
  }

  Level<Real, kRows> levels[Steps] = {};
  // They are loaded a plane before their use, which hides the latency of memory.
  Chunk<Real> coming[kRows] = {};
  Chunk<Real> coming_inverse_capacity[kRows] = {};
  std::int64_t cell = shape.index(x, y, first_z - Steps);
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    if (row < rows_to_read) coming[row] = load_early(pass.temperature + cell + row * shape.pitch);
  }
  int half = 0;
  // Unrolled, it runs out of registers.
#pragma unroll 1
  for (int z = first_z - Steps; z < end_z; ++z, cell += shape.plane) {
    Chunk<Real> values[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      values[row] = coming[row];
#pragma unroll
      for (int level = Steps - 1; level > 0; --level) {
        levels[level].inverse_capacity[row] = levels[level - 1].inverse_capacity[row];
      }
      levels[0].inverse_capacity[row] = coming_inverse_capacity[row];
      if (row < rows_to_read && z + 1 < end_z) {
        coming[row] = load_early(pass.temperature + cell + shape.plane + row * shape.pitch);
        coming_inverse_capacity[row] = load_early(pass.inverse_capacity + cell + row * shape.pitch);
      }
    }
#pragma unroll
    for (Level<Real, kRows>& level : levels) {
      half ^= 1;
      edges[half][0][thread] = level.centre[0];
      edges[half][1][thread] = level.centre[kRows - 1];
      __syncthreads();
      const Chunk<Real> front = edges[half][1][in_front];
      const Chunk<Real> back = edges[half][0][behind];
      level.step(pass.stencil, front, back, values);
    }
    // A row's last chunk may reach into the ghost cells. They stay 0, or an exchange fills them.
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (stores[row] && z >= first_z + Steps) {
        store_chunk(pass.next + cell - Steps * shape.plane + row * shape.pitch, values[row]);
      }
    }
  }
}

// As many as one launch takes: all that a block has, unless it is thinner than the depth.
template <class Cell>
struct BoxBatch {
  static constexpr int kMost = 26;
  PackedBox<Cell> boxes[kMost];
};

// Copies to whichever side is not const. A block's y is its box.
template <class Cell, class InArray>
__global__ void copy_boxes(Shape shape, InArray* cells,
                           const FLOPWISE_GRID_CONSTANT BoxBatch<Cell> batch) {
  const auto& [box, packed] = batch.boxes[blockIdx.y];
  const std::int64_t count = box.cells[0] * box.cells[1] * box.cells[2];
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    const std::int64_t row = i / box.cells[0];
    const std::int64_t cell =
        shape.index(box.first[0] + i % box.cells[0], box.first[1] + row % box.cells[1],
                    box.first[2] + row / box.cells[1]);
    if constexpr (std::is_const_v<Cell>) {
      cells[cell] = packed[i];
    } else {
      packed[i] = cells[cell];
    }
  }
}

}  // namespace flopwise::halo
