#include "pme/cpu/device.hpp"
#include "pme/md/stepper.hpp"

namespace flopwise::pme {
namespace {

/// Calls `visit(one's vector, the other's)` for each vector that moves.
template <class One, class Other, class Visit>
FLOPWISE_HD void for_vectors(One& a, Other& b, Visit visit) {
  visit(a.centre, b.centre);
  visit(a.velocity, b.velocity);
  visit(a.arms.first, b.arms.first);
  visit(a.arms.second, b.arms.second);
  visit(a.arm_velocities.first, b.arm_velocities.first);
  visit(a.arm_velocities.second, b.arm_velocities.second);
}

/// A molecule in each lane. One alone is a long chain of roots and divisions.
struct ByLane {
  template <class Real>
  static void move(cpu::Device& /*device*/, int places, const md::Integrate<Real>& step) {
    const auto leapfrog = md::Leapfrog<Lanes<Real>>::with_step(step.leapfrog.step_fs);
#pragma omp parallel for schedule(static) firstprivate(step) if (places > 1024)
    for (int first = 0; first < places; first += kLanes<Real>) {
      // Empty places come last.
      if (first + kLanes<Real> <= places && step.molecules[first + kLanes<Real> - 1].number != 0) {
        move_lanes(step, leapfrog, first);
        continue;
      }
      for (int place = first; place < std::min(first + kLanes<Real>, places); ++place) step(place);
    }
  }

  template <class Real>
  static void move_lanes(const md::Integrate<Real>& step, const md::Leapfrog<Lanes<Real>>& leapfrog,
                         int first) {
    md::Molecule<Lanes<Real>> all;
    md::Sites<Lanes<Real>> forces;
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const auto put = [lane](auto& lanes, const Vec3<Real>& one) {
        lanes.x[lane] = one.x;
        lanes.y[lane] = one.y;
        lanes.z[lane] = one.z;
      };
      for_vectors(all, step.molecules[first + lane], put);
      for (int site = 0; site < md::kSites; ++site)
        put(forces[site], step.parts.sum(md::kSites * (first + lane) + site));
    }
    md::exclude_own_pairs(step.parts.coulomb, all.arms, forces);
    leapfrog.advance(all, forces);
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      md::Molecule<Real>& molecule = step.molecules[first + lane];
      for_vectors(molecule, all, [lane](Vec3<Real>& one, const auto& lanes) {
        one = {lanes.x[lane], lanes.y[lane], lanes.z[lane]};
      });
      step.atoms.write(first + lane, molecule);
    }
  }
};

}  // namespace

std::unique_ptr<md::Dynamics> make_cpu_dynamics(const Problem& problem, const md::Liquid& liquid,
                                                const md::Schedule& schedule) {
  return md::make_stepper<cpu::Device, ByLane>(problem, liquid, schedule);
}

}  // namespace flopwise::pme
