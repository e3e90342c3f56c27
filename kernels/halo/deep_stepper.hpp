// Several time steps for each exchange, written for any backend.
//
// The arrays have `depth` layers of ghost cells all round. One exchange fills them, and one pass
// then takes up to `depth` steps, each on a layer less than the one before. Beyond a fixed boundary
// both T and Ci are 0. A step leaves such a cell at exactly 0, so a pass needs no boundary code.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <memory>

#include "halo/ghosts.hpp"
#include "halo/stepper.hpp"

namespace flopwise::halo {

// An array with ghost cells. A row's own cells start on a cache line. The gap between two rows
// holds the ghost cells that follow the one, and those that lead the other.
struct GhostedLayout {
  Shape shape;          // Indexes from the block's first cell.
  std::int64_t origin;  // Where that cell is in the array.
  std::int64_t size;

  template <class Real>
  static GhostedLayout of(const Extent& cells, std::int64_t depth) {
    constexpr std::int64_t kPerLine = kLineBytes / sizeof(Real);
    Shape shape = Shape::of<Real>(cells);
    shape.pitch = static_cast<int>(round_up(cells[0] + 2 * depth, kPerLine));
    shape.plane = shape.pitch * (cells[1] + 2 * depth);
    const std::int64_t lead = round_up(depth, kPerLine);
    return {shape, lead + depth * (shape.plane + shape.pitch),
            lead + shape.plane * (cells[2] + 2 * depth)};
  }
};

// Everything that one pass reads and writes. The pointers are to the block's first cell.
template <class Real>
struct Pass {
  Shape shape;
  Stencil<Real> stencil;
  int steps;
  bool fixed_along_x;  // Whether no row has a neighbour at either end.
  const Real* temperature;
  const Real* inverse_capacity;
  Real* next;
};

// A box, and where its cells lie densely in an outbox or an inbox.
template <class Cell>
struct PackedBox {
  Box box;
  Cell* packed;
};

std::unique_ptr<Diffusion> make_cpu_deep_diffusion(const Setup& setup);
std::unique_ptr<Diffusion> make_cuda_deep_diffusion(const Setup& setup);

// `Device` has the memory, one queue, and the kernels that know of ghost cells. See cpu_deep.cpp
// and cuda_deep.cu.
template <class Real, class Device>
class DeepStepper : public Diffusion {
 public:
  explicit DeepStepper(const Setup& setup)
      : cells_(setup.block.cells),
        depth_(setup.settings.depth),
        fixed_along_x_(setup.block.neighbours[0] == kNoNeighbour &&
                       setup.block.neighbours[1] == kNoNeighbour),
        layout_(GhostedLayout::of<Real>(cells_, depth_)),
        device_(layout_.shape, depth_),
        kernels_(make_block_kernels<Real>(setup.settings.backend, device_.main(), 0)),
        temperatures_{device_.zeros(layout_.size), device_.zeros(layout_.size)},
        inverse_capacity_(device_.zeros(layout_.size)) {
    std::ranges::copy(setup.problem.weights(), stencil_.weights);
    connect(setup);
    kernels_->fill(layout_.shape, setup.inverse_capacity, origin_of(inverse_capacity_));
    fill_ghosts(inverse_capacity_);
    device_.synchronize();
  }

  void set_temperature(const SeparableField& temperature) override {
    turn_ = 0;
    kernels_->fill(layout_.shape, temperature, origin_of(temperatures_[0]));
    kernels_->fill(layout_.shape,
                   SeparableField::uniform(cells_, std::numeric_limits<double>::quiet_NaN()),
                   origin_of(temperatures_[1]));
    device_.synchronize();
  }

  void advance(std::int64_t steps) override {
    for (; steps > 0; steps -= depth_, turn_ = 1 - turn_) {
      fill_ghosts(temperatures_[turn_]);
      device_.update({layout_.shape, stencil_,
                      static_cast<int>(std::min<std::int64_t>(steps, depth_)), fixed_along_x_,
                      origin_of(temperatures_[turn_]), origin_of(inverse_capacity_),
                      origin_of(temperatures_[1 - turn_])});
    }
    device_.synchronize();
  }

  double largest_deviation(const SeparableField& expected) override {
    return kernels_->largest_deviation(layout_.shape, expected, origin_of(temperatures_[turn_]));
  }

  std::vector<double> temperature() override {
    const std::vector<Real> padded = device_.download(temperatures_[turn_]);
    std::vector<double> values;
    append_cells(layout_.shape, padded.data() + layout_.origin, values);
    return values;
  }

  bool uses_graph() const override { return false; }

  double values_moved_per_cell() const override {
    return static_cast<double>(device_.values_moved_per_pass()) /
           static_cast<double>(depth_ * volume(cells_));
  }

 private:
  using Buffer = typename Device::Buffer;

  Real* origin_of(const Buffer& array) const { return array.data() + layout_.origin; }

  static std::vector<comm::Message> messages_of(const Parcels& parcels) {
    std::vector<comm::Message> messages;
    for (const auto& [peer, boxes] : parcels) {
      comm::Message& message = messages.emplace_back(comm::Message{.peer = peer});
      for (const Box& box : boxes) message.bytes += volume(box.cells) * sizeof(Real);
    }
    return messages;
  }

  // `start_of(index)` is the memory of the message with that index.
  template <class Cell, class StartOf>
  static std::vector<PackedBox<Cell>> laid_out(const Parcels& parcels, StartOf&& start_of) {
    std::vector<PackedBox<Cell>> all;
    std::size_t index = 0;
    for (const auto& [peer, boxes] : parcels) {
      Cell* packed = start_of(index++);
      for (const Box& box : boxes) {
        all.push_back({box, packed});
        packed += volume(box.cells);
      }
    }
    return all;
  }

  void connect(const Setup& setup) {
    const GhostPlan plan = ghost_plan(setup.problem, setup.block.decomposition,
                                      setup.transport.ranks().rank(), depth_);
    exchange_ =
        setup.transport.make_exchange({messages_of(plan.sends), messages_of(plan.receives)});
    sent_ = laid_out<Real>(plan.sends, [&](std::size_t i) { return exchange_->outbox<Real>(i); });
    received_ = laid_out<const Real>(plan.receives,
                                     [&](std::size_t i) { return exchange_->inbox<Real>(i); });
  }

  void fill_ghosts(const Buffer& array) {
    if (sent_.empty()) return;
    exchange_->open(device_.main());
    device_.pack(layout_.shape, origin_of(array), sent_);
    exchange_->start(device_.main());
    exchange_->finish(device_.main());
    device_.unpack(layout_.shape, received_, origin_of(array));
  }

  Extent cells_;
  int depth_;
  bool fixed_along_x_;
  GhostedLayout layout_;
  Stencil<Real> stencil_{};
  Device device_;
  std::unique_ptr<BlockKernels<Real>> kernels_;
  int turn_ = 0;
  std::array<Buffer, 2> temperatures_;
  Buffer inverse_capacity_;
  std::unique_ptr<comm::Exchange> exchange_;
  std::vector<PackedBox<Real>> sent_;
  std::vector<PackedBox<const Real>> received_;
};

}  // namespace flopwise::halo
