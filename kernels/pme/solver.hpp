// Smooth particle-mesh Ewald: the Coulomb energy and forces of a periodic system.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "comm/transport.hpp"
#include "core/backend.hpp"
#include "pme/parameters.hpp"
#include "pme/system.hpp"

namespace flopwise::pme {

/// How several ranks share the work.
enum class Split {
  slab,       ///< Each rank has a slab of the atoms, and the planes of the grid that go with it.
  dedicated,  ///< Rank 0 does reciprocal space, and the others share direct space in slabs.
};

struct Method {
  Backend backend = Backend::cpu;
  Precision precision = Precision::fp64;
  Split split = Split::slab;
  /// Accumulate forces and grid charges in 64-bit fixed point, so that results repeat bit for bit.
  bool deterministic = false;
  /// Worth the second or so that it takes to time FFT algorithms against each other.
  bool long_run = false;
};

enum class Output { energy_and_forces, forces, reciprocal_forces };

/// The last two are only in dynamics.
enum class Stage {
  sort,
  spread,
  fft,
  solve,
  gather,
  direct,
  list_build,
  communication,
  integrate,
  migrate
};
inline constexpr std::array<std::string_view, 10> kStageNames{
    "sort",   "spread",     "fft",           "solve",     "gather",
    "direct", "list_build", "communication", "integrate", "migrate"};
using StageSeconds = std::array<double, kStageNames.size()>;

/// What this rank holds, in the backend's memory.
struct Holdings {
  std::size_t grid_bytes = 0;
  std::size_t pair_list_bytes = 0;
  std::size_t all_bytes = 0;
  std::int64_t pairs = 0;  ///< Computed in each evaluation, inside the cutoff or not.
};

/// Every member is collective. The three that do the work may return before it is done.
/// A new solver has sorted its atoms and built its pair list.
class Solver {
 public:
  virtual ~Solver() = default;

  /// Sorts the atoms into tiles of the grid.
  virtual void sort() = 0;
  /// Sorts the atoms into clusters, and lists the neighbours of each.
  virtual void build_list() = 0;
  virtual void evaluate(Output output) = 0;
  virtual void synchronize() = 0;

  /// Sorts, builds the list and evaluates once, one stage at a time, and times this rank's stages.
  virtual StageSeconds profile(Output output) = 0;

  /// Puts each atom at most half a skin from where it began. The sorting and the list that were
  /// made at the beginning hold for any such move; ones made after a move hold until the next.
  virtual void displace(std::span<const Vec> displacements_angstrom) = 0;

  /// Overwrites the results and the grids with NaN.
  virtual void poison() = 0;
  /// These undo sort and build_list, so that results are wrong until those have run again.
  virtual void discard_sorting() = 0;
  virtual void discard_list() = 0;

  /// Of the last evaluation. NaN unless that computed the energy.
  virtual Energy energy() = 0;
  /// Of the last evaluation, on every atom, in e²/Å².
  virtual std::vector<Vec> forces() = 0;
  virtual Holdings holdings() const = 0;
};

/// Every rank gives the whole system. The system and the transport must outlive the solver.
/// Throws InputError for parameters that do not suit the system.
std::unique_ptr<Solver> make_solver(const System& system, const Parameters& parameters,
                                    const Method& method, comm::Transport& transport);

/// A generous estimate of the backend's memory that a solver takes on one of `ranks` ranks.
double estimated_bytes(int atoms, const Box& box, const Parameters& parameters,
                       const Method& method, int ranks);

}  // namespace flopwise::pme
