// Threads take whole planes, or bundles of neighbouring lines, each through a serial FFTW plan.
#include <fftw3.h>

#include <stdexcept>

#include "pme/cpu/device.hpp"

namespace flopwise::pme::cpu {
namespace {

constexpr int kBundle = 16;

template <class Real>
struct Fftw;

template <>
struct Fftw<float> {
  using Complex = fftwf_complex;
  using Plan = fftwf_plan;
  static constexpr auto plan_forward = fftwf_plan_dft_r2c_2d;
  static constexpr auto plan_backward = fftwf_plan_dft_c2r_2d;
  static constexpr auto plan_lines = fftwf_plan_many_dft;
  static constexpr auto forward = fftwf_execute_dft_r2c;
  static constexpr auto backward = fftwf_execute_dft_c2r;
  static constexpr auto lines = fftwf_execute_dft;
  static constexpr auto destroy = fftwf_destroy_plan;
  static constexpr auto forget_timings = fftwf_forget_wisdom;
};

template <>
struct Fftw<double> {
  using Complex = fftw_complex;
  using Plan = fftw_plan;
  static constexpr auto plan_forward = fftw_plan_dft_r2c_2d;
  static constexpr auto plan_backward = fftw_plan_dft_c2r_2d;
  static constexpr auto plan_lines = fftw_plan_many_dft;
  static constexpr auto forward = fftw_execute_dft_r2c;
  static constexpr auto backward = fftw_execute_dft_c2r;
  static constexpr auto lines = fftw_execute_dft;
  static constexpr auto destroy = fftw_destroy_plan;
  static constexpr auto forget_timings = fftw_forget_wisdom;
};

template <class Real>
auto* as_complex(Wave<Real>* waves) {
  return reinterpret_cast<typename Fftw<Real>::Complex*>(waves);
}

template <class Real>
class Plan {
 public:
  explicit Plan(typename Fftw<Real>::Plan plan) : plan_(plan) {
    if (plan == nullptr) throw std::runtime_error("FFTW has no plan for this grid");
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { Fftw<Real>::destroy(plan_); }
  typename Fftw<Real>::Plan get() const { return plan_; }

 private:
  typename Fftw<Real>::Plan plan_;
};

template <class Real>
struct LinePlans {
  LinePlans(const FftLayout<Real>& layout, int sign, unsigned effort)
      : bundle(plan(layout, std::min(kBundle, layout.lines), sign, effort)),
        last(plan(layout, (layout.lines - 1) % kBundle + 1, sign, effort)) {}

  static auto plan(const FftLayout<Real>& layout, int lines, int sign, unsigned effort) {
    auto* const waves = as_complex(layout.wave_lines);
    return Fftw<Real>::plan_lines(1, &layout.grid.x, lines, waves, nullptr, layout.lines, 1, waves,
                                  nullptr, layout.lines, 1, sign, effort);
  }

  Plan<Real> bundle;
  Plan<Real> last;
};

}  // namespace

template <class Real>
struct Device::Fft<Real>::Plans {
  Plans(const FftLayout<Real>& layout, unsigned effort)
      : forward(Fftw<Real>::plan_forward(layout.grid.y, layout.grid.z, layout.real_planes,
                                         as_complex(layout.wave_planes), effort)),
        backward(Fftw<Real>::plan_backward(layout.grid.y, layout.grid.z,
                                           as_complex(layout.wave_planes), layout.real_planes,
                                           effort)),
        lines_forward(layout, FFTW_FORWARD, effort),
        lines_backward(layout, FFTW_BACKWARD, effort) {}

  Plan<Real> forward;
  Plan<Real> backward;
  LinePlans<Real> lines_forward;
  LinePlans<Real> lines_backward;
};

template <class Real>
Device::Fft<Real>::Fft(Device& /*device*/, const FftLayout<Real>& layout) : layout_(layout) {
  // Even an estimating planner would reuse what an earlier one has timed.
  if (!layout.may_time_plans) Fftw<Real>::forget_timings();
  plans_ = std::make_unique<Plans>(layout, layout.may_time_plans ? FFTW_MEASURE : FFTW_ESTIMATE);
}

template <class Real>
Device::Fft<Real>::~Fft() = default;

template <class Real>
void Device::Fft<Real>::transform_planes(Device& device, Direction direction) {
  const std::size_t rows = layout_.grid.y;
#pragma omp parallel for schedule(static)
  for (int plane = 0; plane < layout_.planes; ++plane) {
    Real* const reals = layout_.real_planes + plane * rows * layout_.grid.z;
    auto* const waves = as_complex(layout_.wave_planes + plane * rows * (layout_.grid.z / 2 + 1));
    if (direction == Direction::forward) {
      Fftw<Real>::forward(plans_->forward.get(), reals, waves);
    } else {
      Fftw<Real>::backward(plans_->backward.get(), waves, reals);
    }
  }
  device.end_stage(Stage::fft);
}

template <class Real>
void Device::Fft<Real>::transform_lines(Device& device, Direction direction) {
  const LinePlans<Real>& plans =
      direction == Direction::forward ? plans_->lines_forward : plans_->lines_backward;
#pragma omp parallel for schedule(static)
  for (int line = 0; line < layout_.lines; line += kBundle) {
    auto* const waves = as_complex(layout_.wave_lines + line);
    Fftw<Real>::lines((line + kBundle < layout_.lines ? plans.bundle : plans.last).get(), waves,
                      waves);
  }
  device.end_stage(Stage::fft);
}

template class Device::Fft<float>;
template class Device::Fft<double>;

}  // namespace flopwise::pme::cpu
