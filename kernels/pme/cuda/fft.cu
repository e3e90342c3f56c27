#include <string>

#include "pme/cuda/device.cuh"

#define FLOPWISE_CUFFT(call) check_cufft((call), #call, __LINE__)

namespace flopwise::pme::cuda {
namespace {

void check_cufft(cufftResult status, const char* call, int line) {
  if (status == CUFFT_SUCCESS) return;
  const std::string cause =
      status == CUFFT_ALLOC_FAILED ? "out of memory" : "cuFFT error " + std::to_string(status);
  throw_gpu_error(cause.c_str(), call, __FILE__, line);
}

template <class Real>
struct Cufft;

template <>
struct Cufft<float> {
  using Complex = cufftComplex;
  static constexpr cufftType kForward = CUFFT_R2C;
  static constexpr cufftType kBackward = CUFFT_C2R;
  static constexpr cufftType kLines = CUFFT_C2C;
  static constexpr auto forward = cufftExecR2C;
  static constexpr auto backward = cufftExecC2R;
  static constexpr auto lines = cufftExecC2C;
};

template <>
struct Cufft<double> {
  using Complex = cufftDoubleComplex;
  static constexpr cufftType kForward = CUFFT_D2Z;
  static constexpr cufftType kBackward = CUFFT_Z2D;
  static constexpr cufftType kLines = CUFFT_Z2Z;
  static constexpr auto forward = cufftExecD2Z;
  static constexpr auto backward = cufftExecZ2D;
  static constexpr auto lines = cufftExecZ2Z;
};

}  // namespace

FftPlan::FftPlan() {
  FLOPWISE_CUFFT(cufftCreate(&handle_));
  FLOPWISE_CUFFT(cufftSetAutoAllocation(handle_, 0));
}

template <class Real>
Device::Fft<Real>::Fft(Device& device, const FftLayout<Real>& layout) : layout_(layout) {
  int plane[] = {layout.grid.y, layout.grid.z};
  int line[] = {layout.grid.x};
  std::size_t bytes[3] = {};
  FLOPWISE_CUFFT(cufftMakePlanMany(forward_, 2, plane, nullptr, 1, 0, nullptr, 1, 0,
                                   Cufft<Real>::kForward, layout.planes, &bytes[0]));
  FLOPWISE_CUFFT(cufftMakePlanMany(backward_, 2, plane, nullptr, 1, 0, nullptr, 1, 0,
                                   Cufft<Real>::kBackward, layout.planes, &bytes[1]));
  FLOPWISE_CUFFT(cufftMakePlanMany(lines_, 1, line, line, layout.lines, 1, line, layout.lines, 1,
                                   Cufft<Real>::kLines, layout.lines, &bytes[2]));
  work_ = device.allocate<std::byte>(std::max({bytes[0], bytes[1], bytes[2], std::size_t{1}}));
  for (const FftPlan* plan : {&forward_, &backward_, &lines_}) {
    FLOPWISE_CUFFT(cufftSetWorkArea(*plan, work_.data()));
    FLOPWISE_CUFFT(cufftSetStream(*plan, device.stream()));
  }
}

template <class Real>
void Device::Fft<Real>::transform_planes(Device& device, Direction direction) {
  auto* const waves = reinterpret_cast<typename Cufft<Real>::Complex*>(layout_.wave_planes);
  if (direction == Direction::forward) {
    FLOPWISE_CUFFT(Cufft<Real>::forward(forward_, layout_.real_planes, waves));
  } else {
    FLOPWISE_CUFFT(Cufft<Real>::backward(backward_, waves, layout_.real_planes));
  }
  device.end_stage(Stage::fft);
}

template <class Real>
void Device::Fft<Real>::transform_lines(Device& device, Direction direction) {
  auto* const waves = reinterpret_cast<typename Cufft<Real>::Complex*>(layout_.wave_lines);
  const int sign = direction == Direction::forward ? CUFFT_FORWARD : CUFFT_INVERSE;
  FLOPWISE_CUFFT(Cufft<Real>::lines(lines_, waves, waves, sign));
  device.end_stage(Stage::fft);
}

template class Device::Fft<float>;
template class Device::Fft<double>;

}  // namespace flopwise::pme::cuda
