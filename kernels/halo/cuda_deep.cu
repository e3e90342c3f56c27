// The GPU backend of deep halos: memory and launches. The kernels are in deep_kernels.cuh.
#include <algorithm>
#include <utility>

#include "halo/deep_kernels.cuh"

namespace flopwise::halo {
namespace {

// How a pass of some number of steps is launched.
template <class Real>
struct Launch {
  void (*kernel)(Pass<Real>, int);
  dim3 blocks;
  int threads;
  int slab_planes;

  // More slabs fill the GPU more evenly, but each reads its own margins along z.
  template <int Steps>
  static Launch of(const Shape& shape) {
    using Own = Tile<Real, Steps>;
    const auto kernel = update_tiles<Real, Steps>;
    int blocks_per_sm = 0;
    FLOPWISE_CUDA(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, kernel, Own::kThreads, 0));
    const int wave = blocks_per_sm * multiprocessor_count();
    const int across = ceil_div(shape.nx, Own::kWidth);
    const int along = ceil_div(shape.ny, Own::kHeight);
    const auto cost = [&](int planes) {
      const std::int64_t blocks = std::int64_t{across} * along * ceil_div(shape.nz, planes);
      return ceil_div<std::int64_t>(blocks, wave) * (planes + 2 * Steps);
    };
    int planes = 1;
    for (int each = 2; each <= shape.nz; ++each) {
      if (cost(each) < cost(planes)) planes = each;
    }
    return {kernel, dim3(across, along, ceil_div(shape.nz, planes)), Own::kThreads, planes};
  }
};

template <class Real>
class CudaDeepDevice {
 public:
  using Buffer = DeviceBuffer<Real>;

  CudaDeepDevice(const Shape& shape, int depth) : shape_(shape), depth_(depth) {
    [&]<int... Index>(std::integer_sequence<int, Index...>) {
      ((Index < depth ? launches_.push_back(Launch<Real>::template of<Index + 1>(shape)) : void()),
       ...);
    }
    (std::make_integer_sequence<int, kMostDepth>{});
  }

  Buffer zeros(std::size_t size) const {
    Buffer buffer(size);
    buffer.fill_bytes(0, stream_);
    return buffer;
  }

  std::vector<Real> download(const Buffer& buffer) const { return buffer.download(); }

  StreamHandle main() const { return stream_; }
  void synchronize() const { stream_.synchronize(); }

  void pack(const Shape& shape, const Real* cells, const std::vector<PackedBox<Real>>& to) const {
    copy(shape, cells, to);
  }

  void unpack(const Shape& shape, const std::vector<PackedBox<const Real>>& from,
              Real* cells) const {
    copy(shape, cells, from);
  }

  void update(const Pass<Real>& pass) const {
    const Launch<Real>& launch = launches_[pass.steps - 1];
    launch.kernel<<<launch.blocks, launch.threads, 0, stream_>>>(pass, launch.slab_planes);
    FLOPWISE_CUDA_LAUNCHED();
  }

  // Each slab reads T and Ci with their margins. Its tiles run side by side, and find each other's
  // cells in L2.
  std::int64_t values_moved_per_pass() const {
    const std::int64_t slabs = launches_.back().blocks.z;
    const std::int64_t planes = 2 * shape_.nz + slabs * (4 * depth_ - 1);
    return planes * shape_.plane + shape_.cell_count();
  }

 private:
  template <class Cell, class InArray>
  void copy(const Shape& shape, InArray* cells, const std::vector<PackedBox<Cell>>& boxes) const {
    constexpr int kThreads = 256;
    constexpr std::size_t kMost = BoxBatch<Cell>::kMost;
    for (std::size_t first = 0; first < boxes.size(); first += kMost) {
      const std::size_t count = std::min(kMost, boxes.size() - first);
      BoxBatch<Cell> batch{};
      std::copy_n(&boxes[first], count, batch.boxes);
      copy_boxes<<<dim3(blocks_per_box_, count), kThreads, 0, stream_>>>(shape, cells, batch);
    }
    FLOPWISE_CUDA_LAUNCHED();
  }

  Shape shape_;
  int depth_;
  int blocks_per_box_ = 4 * multiprocessor_count();
  std::vector<Launch<Real>> launches_;  // By steps, from 1 to the depth.
  Stream stream_;
};

}  // namespace

std::unique_ptr<Diffusion> make_cuda_deep_diffusion(const Setup& setup) {
  return with_real(setup.settings.precision, [&]<class Real>() -> std::unique_ptr<Diffusion> {
    return std::make_unique<DeepStepper<Real, CudaDeepDevice<Real>>>(setup);
  });
}

}  // namespace flopwise::halo
