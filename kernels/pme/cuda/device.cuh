// A CUDA stream as a Device of pipeline.hpp.
#pragma once

#include <cufft.h>

#include <optional>
#include <utility>
#include <vector>

#include "core/cuda.cuh"
#include "pme/clusters.hpp"
#include "pme/coulomb.hpp"
#include "pme/solver.hpp"
#include "pme/sums.hpp"
#include "pme/tiles.hpp"

namespace flopwise::pme::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;
inline constexpr int kBlock = 256;

/// Every lane of the warp must call it.
__device__ inline void tally_warp(double value, Tally* tallies) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  }
  if (threadIdx.x % kWarp == 0) tallies[blockIdx.x % kTallies].add(value);
}

template <class Function>
__global__ void for_each_kernel(int count, const FLOPWISE_GRID_CONSTANT Function function) {
  const int index = blockIdx.x * kBlock + threadIdx.x;
  if (index < count) function(index);
}

template <class Function>
__global__ void for_each_in_rows_kernel(int count, int width,
                                        const FLOPWISE_GRID_CONSTANT Function function) {
  const int index = blockIdx.x * kBlock + threadIdx.x;
  if (index < count) function(index / width, index % width);
}

template <bool Sum, class Function>
__global__ void sum_each_kernel(int count, const FLOPWISE_GRID_CONSTANT Function function,
                                Tally* tallies) {
  double sum = 0;
  for (int index = blockIdx.x * kBlock + threadIdx.x; index < count; index += gridDim.x * kBlock) {
    sum += function(index);
  }
  if constexpr (Sum) tally_warp(sum, tallies);
}

class Device {
 public:
  static constexpr Stream::Priority kUrgent = Stream::Priority::high;
  static constexpr Stream::Priority kPatient = Stream::Priority::normal;

  template <class T>
  using Buffer = DeviceBuffer<T>;
  template <class Real>
  class PairKernels;
  template <class Real>
  class TileKernels;
  template <class Real>
  class Fft;

  /// Work that is recorded as a graph the first time, and launched in one call from then on.
  class Recording {
   public:
    template <class Enqueue>
    void play(Device& device, Enqueue enqueue) {
      if (!graph_) graph_.emplace(device.stream(), enqueue);
      graph_->launch(device.stream());
    }

   private:
    std::optional<Graph> graph_;
  };

  explicit Device(Stream::Priority priority) : stream_(priority) {}

  cudaStream_t stream() const { return stream_; }
  void synchronize() const { stream_.synchronize(); }
  void wait_for(const Device& other) const {
    if (&other != this) stream_.wait_for(other.stream_);
  }

  template <class T>
  Buffer<T> allocate(std::size_t count) {
    allocated_bytes_ += count * sizeof(T);
    return Buffer<T>(count);
  }
  std::size_t allocated_bytes() const { return allocated_bytes_; }

  template <class T>
  Buffer<T> upload(const std::vector<T>& values) {
    Buffer<T> buffer = allocate<T>(values.size());
    buffer.upload(values);
    return buffer;
  }
  template <class T>
  void overwrite(const Buffer<T>& buffer, const std::vector<T>& values) const {
    buffer.upload(values);
  }
  template <class T>
  std::vector<T> download(const Buffer<T>& buffer) const {
    return buffer.download();
  }
  template <class T>
  void fill_bytes(const Buffer<T>& buffer, int byte) const {
    buffer.fill_bytes(byte, stream_);
  }

  template <class Function>
  void for_each(int count, const Function& function) const {
    if (count == 0) return;
    for_each_kernel<<<ceil_div(count, kBlock), kBlock, 0, stream_>>>(count, function);
    FLOPWISE_CUDA_LAUNCHED();
  }

  template <class Function>
  void for_each_in_rows(int rows, int width, const Function& function) const {
    const int count = rows * width;
    if (count == 0) return;
    for_each_in_rows_kernel<<<ceil_div(count, kBlock), kBlock, 0, stream_>>>(count, width,
                                                                             function);
    FLOPWISE_CUDA_LAUNCHED();
  }

  /// Adds what the function returns to `tallies`, unless that is null.
  template <class Function>
  void sum_each(int count, const Function& function, Tally* tallies) const {
    if (count == 0) return;
    // Each warp ends with atomics, so there are no more than fill a large card twice.
    const int blocks = std::min(ceil_div(count, kBlock), 2048);
    const auto kernel =
        tallies != nullptr ? sum_each_kernel<true, Function> : sum_each_kernel<false, Function>;
    kernel<<<blocks, kBlock, 0, stream_>>>(count, function, tallies);
    FLOPWISE_CUDA_LAUNCHED();
  }

  void exclusive_scan(const Buffer<int>& values);

  void begin_stages() {
    stages_began_.emplace(Event::Kind::timing);
    stages_began_->record(stream_);
  }
  /// The work since the last call belongs to `stage`. Free unless begin_stages has been called.
  void end_stage(Stage stage) {
    if (!stages_began_) return;
    stage_ends_.emplace_back(stage, Event(Event::Kind::timing)).second.record(stream_);
  }
  StageSeconds stage_seconds();

 private:
  Stream stream_;
  std::size_t allocated_bytes_ = 0;
  /// The last is the largest. The others stay, since a recording may use them.
  std::vector<Buffer<std::byte>> scan_storage_;
  std::optional<Event> stages_began_;
  std::vector<std::pair<Stage, Event>> stage_ends_;
};

template <class Real>
class Device::PairKernels {
 public:
  PairKernels(Device& device, int slots, bool deterministic);
  void build_list(Device& device, const PairList<Real>& list);
  void evaluate(Device& device, const PairList<Real>& list, const Coulomb<Real>& coulomb,
                Tally* energy);

  /// An array for each axis: listed atoms come in runs, so a warp's atomics then share sectors.
  template <class Sum>
  SlotForces<Sum> forces() const {
    return {reinterpret_cast<Sum*>(sums_.data()), 1, slots_};
  }

 private:
  int slots_;
  bool deterministic_;
  double entries_per_launch_;
  Buffer<std::byte> sums_;
};

template <class Real>
class Device::TileKernels {
 public:
  explicit TileKernels(const Tiling<Real>& tiling);

  /// By the bank of shared memory in which the atom's first point lies.
  static FLOPWISE_HD int bin_in_tile(const Vec3<int>& point, int order) {
    const int word =
        (point.x * window_edge(kTileY, order) + point.y) * window_edge(kTileZ, order) + point.z;
    return word % kWarp * (kBinsPerTile / kWarp) + point.x * (kBinsPerTile / kWarp) / kTileX;
  }

  /// Adds to the grid.
  void spread(Device& device, const TiledAtoms<Real>& tiled, Real* grid);
  void spread(Device& device, const TiledAtoms<Real>& tiled, Fixed* grid);
  void gather(Device& device, const TiledAtoms<Real>& tiled, const Real* grid, Quad<Real>* forces);

 private:
  int shared_bytes_ = 0;
};

/// A cuFFT plan.
class FftPlan {
 public:
  FftPlan();
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan() { cufftDestroy(handle_); }
  operator cufftHandle() const { return handle_; }

 private:
  cufftHandle handle_ = 0;
};

template <class Real>
class Device::Fft {
 public:
  /// The transforms run on this device's stream.
  Fft(Device& device, const FftLayout<Real>& layout);
  void transform_planes(Device& device, Direction direction);
  void transform_lines(Device& device, Direction direction);

 private:
  FftLayout<Real> layout_;
  FftPlan forward_;
  FftPlan backward_;
  FftPlan lines_;
  Buffer<std::byte> work_;
};

}  // namespace flopwise::pme::cuda
