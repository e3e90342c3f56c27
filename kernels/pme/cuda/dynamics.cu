#include "pme/cuda/device.cuh"
#include "pme/md/stepper.hpp"

namespace flopwise::pme {
namespace {

struct ByThread {
  template <class Real>
  static void move(cuda::Device& device, int places, const md::Integrate<Real>& step) {
    device.for_each(places, step);
  }
};

}  // namespace

std::unique_ptr<md::Dynamics> make_cuda_dynamics(const Problem& problem, const md::Liquid& liquid,
                                                 const md::Schedule& schedule) {
  return md::make_stepper<cuda::Device, ByThread>(problem, liquid, schedule);
}

}  // namespace flopwise::pme
