// One rank's reciprocal space, over any backend: spread, FFT, solve, FFT and gather.
#pragma once

#include <complex>
#include <numbers>
#include <optional>

#include "pme/backends.hpp"
#include "pme/binning.hpp"
#include "pme/route.hpp"
#include "pme/spline.hpp"
#include "pme/tiles.hpp"

namespace flopwise::pme {

/// For each wave along an axis, 1/|its spline transform|². The wave at the grid's limit gets 0.
inline std::vector<double> spline_corrections(int points, int order) {
  std::vector<double> corrections(points);
  with_order(order, [&]<int Order>() {
    const Spline<double, Order> spline(0);
    for (int m = 0; m < points; ++m) {
      std::complex<double> transform;
      for (int k = 0; k < Order; ++k) {
        transform += spline.weight[k] * std::polar(1.0, 2 * std::numbers::pi * m * k / points);
      }
      if (2 * m != points) corrections[m] = 1 / std::norm(transform);
    }
  });
  return corrections;
}

/// What the solve multiplies a wave by. A real FFT stores one of each two opposite waves, except
/// where the index along c is 0. The table marks those with a minus sign.
template <class Real>
struct TabulateInfluence {
  Box box;
  double alpha;
  Vec3<int> grid;
  int first_row;
  int rows;
  Vec3<const double*> corrections;
  Real* influence;

  FLOPWISE_HD void operator()(int run, int z) const {
    constexpr double kPi = std::numbers::pi;
    const int x = run / rows;
    const int y = first_row + run % rows;
    const Vec k = static_cast<double>(2 * x > grid.x ? x - grid.x : x) * box.reciprocal(0) +
                  static_cast<double>(2 * y > grid.y ? y - grid.y : y) * box.reciprocal(1) +
                  static_cast<double>(z) * box.reciprocal(2);
    const double k2 = dot(k, k);
    const double exponent = kPi * kPi * k2 / (alpha * alpha);
    // Waves that add nothing become exactly 0: denormal numbers would slow a CPU's FFT.
    const double value = k2 == 0 || exponent > 45
                             ? 0
                             : std::exp(-exponent) / (kPi * box.volume() * k2) * corrections.x[x] *
                                   corrections.y[y] * corrections.z[z];
    influence[run * (grid.z / 2 + 1) + z] = static_cast<Real>(z == 0 ? -value : value);
  }
};

/// Turns a wave of charge into one of potential, and returns its energy.
template <class Real>
struct SolveWave {
  const Real* influence;
  Wave<Real>* waves;

  FLOPWISE_HD double operator()(int index) const {
    const Real marked = influence[index];
    const Real factor = std::fabs(marked);
    const Wave<Real> wave = waves[index];
    waves[index] = {factor * wave.re, factor * wave.im};
    return (marked < 0 ? factor / 2 : factor) * (wave.re * wave.re + wave.im * wave.im);
  }
};

template <class Real, class Kernels>
struct TileBinOf {
  Tiling<Real> tiling;
  const Quad<Real>* atoms;
  bool may_be_empty;

  FLOPWISE_HD int operator()(int atom) const {
    const Quad<Real> place = atoms[atom];
    return may_be_empty && place.is_zero() ? kNoBin : tiling.template bin_of<Kernels>(place.xyz());
  }
};

template <class Real>
struct FixedToReal {
  const Fixed* from;
  Real* to;

  FLOPWISE_HD void operator()(int point) const { to[point] = from_sum<Real>(from[point]); }
};

template <class Device, class Real>
class ReciprocalSpace {
 public:
  /// Collective over the ranks that have a slab of the grid.
  ReciprocalSpace(Device& device, const Problem& problem, const AtomShare& atom_share,
                  const Quad<Real>* atoms)
      : share_(share_grid(problem.parameters, atom_share.mesh, atom_share.spare_planes)),
        moves_(atom_share.moves),
        tiled_(describe_tiles(problem, share_, atoms)),
        binning_(device, atom_share.on_mesh, tiled_.tiling.count() * kBinsPerTile),
        kernels_(tiled_.tiling) {
    tiled_.order = binning_.order();
    tiled_.bin_start = binning_.start();

    const Vec3<int>& grid = problem.parameters.grid;
    const int plane = grid.y * grid.z;
    const int run = grid.z / 2 + 1;
    const std::size_t bytes_before = device.allocated_bytes();
    grid_ = device.template allocate<Real>(std::size_t{1} * share_.stored_planes * plane);
    if (problem.method.deterministic) fixed_grid_ = device.template allocate<Fixed>(grid_.size());
    lines_ = device.template allocate<Wave<Real>>(std::size_t{1} * grid.x * share_.rows * run);
    tabulate_influence(device, problem);
    if (atom_share.mesh.count > 1) {
      planes_ = device.template allocate<Wave<Real>>(std::size_t{1} * share_.planes * grid.y * run);
      halo_.emplace(device, problem.transport, share_.halo, plane);
      transpose_.emplace(device, problem.transport, share_.transpose, run);
    }
    fft_.emplace(device, FftLayout<Real>{grid, share_.planes, share_.rows * run,
                                         grid_.data() + share_.planes_below * plane,
                                         transpose_ ? planes_.data() : lines_.data(), lines_.data(),
                                         problem.method.long_run && !problem.method.deterministic});
    grid_bytes_ = device.allocated_bytes() - bytes_before;
    sort(device);
  }

  void sort(Device& device) {
    binning_.sort(device, TileBinOf<Real, Kernels>{tiled_.tiling, tiled_.atoms, moves_});
    device.end_stage(Stage::sort);
  }

  void discard_sorting(Device& device) { binning_.clear(device); }

  /// Overwrites the forces of the atoms on the mesh. `energy` may be null.
  void evaluate(Device& device, Quad<Real>* forces, Tally* energy) {
    spread(device);
    if (halo_) halo_->add_out(device, grid_.data(), grid_.data());
    fft_->transform_planes(device, Direction::forward);
    if (transpose_) transpose_->copy_out(device, planes_.data(), lines_.data());
    fft_->transform_lines(device, Direction::forward);

    device.sum_each(static_cast<int>(lines_.size()),
                    SolveWave<Real>{influence_.data(), lines_.data()}, energy);
    device.end_stage(Stage::solve);

    fft_->transform_lines(device, Direction::backward);
    if (transpose_) transpose_->copy_back(device, lines_.data(), planes_.data());
    fft_->transform_planes(device, Direction::backward);
    if (halo_) halo_->copy_back(device, grid_.data(), grid_.data());
    kernels_.gather(device, tiled_, grid_.data(), forces);
    device.end_stage(Stage::gather);
  }

  void poison(Device& device) {
    device.fill_bytes(grid_, 0xff);
    device.fill_bytes(planes_, 0xff);
    device.fill_bytes(lines_, 0xff);
  }

  std::size_t grid_bytes() const { return grid_bytes_; }

 private:
  template <class T>
  using Buffer = typename Device::template Buffer<T>;
  using Kernels = typename Device::template TileKernels<Real>;

  static TiledAtoms<Real> describe_tiles(const Problem& problem, const GridShare& share,
                                         const Quad<Real>* atoms) {
    const Vec3<int>& grid = problem.parameters.grid;
    const Tiling<Real> tiling{.lattice = Lattice<Real>::of(problem.system.box, grid),
                              .extent = {share.tiled_planes, grid.y, grid.z},
                              .stored = {share.stored_planes, grid.y, grid.z},
                              .all_planes = grid.x,
                              .first_plane = share.first_tiled_plane,
                              .planes_below = std::min(share.planes_below, 1),
                              .order = problem.parameters.order};
    double largest_charge = 1e-12;  // It is divided by.
    for (const double q : problem.system.charges_e) {
      largest_charge = std::max(largest_charge, std::abs(q));
    }
    return {tiling, atoms, nullptr, nullptr, static_cast<Real>(largest_charge)};
  }

  void tabulate_influence(Device& device, const Problem& problem) {
    const Parameters& parameters = problem.parameters;
    const Vec3<int>& grid = parameters.grid;
    const auto x = device.upload(spline_corrections(grid.x, parameters.order));
    const auto y = device.upload(spline_corrections(grid.y, parameters.order));
    const auto z = device.upload(spline_corrections(grid.z, parameters.order));
    influence_ = device.template allocate<Real>(lines_.size());
    const TabulateInfluence<Real> tabulate{problem.system.box,
                                           parameters.alpha_per_angstrom,
                                           grid,
                                           share_.first_row,
                                           share_.rows,
                                           {x.data(), y.data(), z.data()},
                                           influence_.data()};
    device.for_each_in_rows(grid.x * share_.rows, grid.z / 2 + 1, tabulate);
    device.synchronize();
  }

  void spread(Device& device) {
    if (fixed_grid_.size() > 0) {
      device.fill_bytes(fixed_grid_, 0);
      kernels_.spread(device, tiled_, fixed_grid_.data());
      device.for_each(static_cast<int>(grid_.size()),
                      FixedToReal<Real>{fixed_grid_.data(), grid_.data()});
    } else {
      device.fill_bytes(grid_, 0);
      kernels_.spread(device, tiled_, grid_.data());
    }
    device.end_stage(Stage::spread);
  }

  GridShare share_;
  bool moves_;
  TiledAtoms<Real> tiled_;
  Binning<Device> binning_;
  Kernels kernels_;
  Buffer<Real> grid_;
  Buffer<Fixed> fixed_grid_;
  Buffer<Wave<Real>> planes_;
  Buffer<Wave<Real>> lines_;
  Buffer<Real> influence_;
  std::optional<RoundTrip<Device, Real>> halo_;
  std::optional<RoundTrip<Device, Wave<Real>>> transpose_;
  std::optional<typename Device::template Fft<Real>> fft_;
  std::size_t grid_bytes_ = 0;
};

}  // namespace flopwise::pme
