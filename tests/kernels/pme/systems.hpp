// Small systems for the tests.
#pragma once

#include <numeric>
#include <random>

#include "pme/solver.hpp"
#include "pme/water.hpp"
#include "support/world.hpp"

namespace flopwise::pme {

inline constexpr double kMadelungNaCl = 1.7475645946332;
inline constexpr double kSaltSpacingAngstrom = 2.82;

inline System rock_salt_cell() {
  System system{Box::rectangular(2 * kSaltSpacingAngstrom * Vec{1, 1, 1}), {}, {}, {}};
  for (int k = 0; k < 8; ++k) {
    const Vec3<int> site{k / 4, k / 2 % 2, k % 2};
    system.positions_angstrom.push_back(kSaltSpacingAngstrom * site.as<double>());
    system.charges_e.push_back((site.x + site.y + site.z) % 2 == 0 ? 1 : -1);
  }
  return system;
}

inline System water(const Vec& edges, std::uint64_t seed = 7) {
  return make_water(static_cast<int>(edges.x * edges.y * edges.z / 30), edges, seed);
}

/// Everything awkward at once: a slanted box, a net charge, atoms boxes away, an atom with no
/// charge, an excluded pair at one place, and one atom excluded from many, near and far.
inline System awkward(const Vec& edges) {
  System system = water(edges);
  const Box straight = system.box;
  system.box.b.x = 0.25 * edges.x;
  system.box.c = {-0.2 * edges.x, 0.3 * edges.y, edges.z};
  for (int i = 0; i < system.atoms(); ++i) {
    const Vec away = Vec3<int>{i % 5 - 2, i % 3 - 1, i % 7 - 3}.as<double>();
    Vec& position = system.positions_angstrom[i];
    position = system.box.cartesian(straight.fractional(position) + away);
  }
  system.charges_e[3] += 2;
  system.charges_e[7] = 0;
  system.positions_angstrom[11] = system.positions_angstrom[10];
  for (std::uint32_t j = 3; j < system.charges_e.size(); j += 5)
    system.exclusions.push_back({0, j});
  std::ranges::sort(system.exclusions);
  return system;
}

inline std::vector<int> all_atoms(const System& system) {
  std::vector<int> atoms(system.atoms());
  std::iota(atoms.begin(), atoms.end(), 0);
  return atoms;
}

/// ‖a − b‖ / ‖b‖.
inline double relative_difference(const std::vector<Vec>& a, const std::vector<Vec>& b) {
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    difference += dot(a[i] - b[i], a[i] - b[i]);
    size += dot(b[i], b[i]);
  }
  return std::sqrt(difference / size);
}

/// Tests that run on each backend, over all the ranks of the job.
class OnBackend : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    if (GetParam() == Backend::gpu) {
      FLOPWISE_NEED_GPU();
    }
    transport = comm::open_transport(test::ranks(), GetParam());
  }

  std::unique_ptr<Solver> evaluated(const System& system, const Parameters& parameters,
                                    const Method& method) const {
    std::unique_ptr<Solver> solver = make_solver(system, parameters, method, *transport);
    solver->evaluate(Output::energy_and_forces);
    return solver;
  }

  std::unique_ptr<comm::Transport> transport;
};

#define FLOPWISE_ON_BOTH_BACKENDS(suite)                               \
  INSTANTIATE_TEST_SUITE_P(Cpu, suite, testing::Values(Backend::cpu)); \
  INSTANTIATE_TEST_SUITE_P(Gpu, suite, testing::Values(Backend::gpu))

}  // namespace flopwise::pme
