// The time step and its exchange, written once for both backends.
//
// A step first computes the new values of the faces alone, straight into the outboxes. They travel
// while the whole block is computed, faces included. Computing a face twice costs less than
// leaving it out would: a block with its x faces cut off no longer streams whole rows. Two
// exchanges take turns, since the block still reads one step's inboxes while the next step's fill.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "halo/block_kernels.hpp"
#include "halo/diffusion.hpp"
#include "halo/stencil.hpp"

namespace flopwise::halo {

struct Setup {
  const Problem& problem;
  const Block& block;
  const SeparableField& inverse_capacity;
  const Settings& settings;
  comm::Transport& transport;
};

std::unique_ptr<Diffusion> make_cpu_diffusion(const Setup& setup);
std::unique_ptr<Diffusion> make_cuda_diffusion(const Setup& setup);

// `Device` has the memory, the kernels and two queues, main and side. See cpu.cpp and cuda.cu.
template <class Real, class Device>
class Stepper : public Diffusion {
 public:
  explicit Stepper(const Setup& setup)
      : shape_(Shape::of<Real>(setup.block.cells)),
        overlap_(setup.settings.overlap),
        temperatures_{device_.allocate(shape_.size()), device_.allocate(shape_.size())},
        inverse_capacity_(device_.allocate(shape_.size())),
        on_x_faces_{device_.allocate(shape_.face_size(0)), device_.allocate(shape_.face_size(0))},
        zeros_(device_.allocate(
            std::max({shape_.face_size(0), shape_.face_size(1), shape_.face_size(2)}))) {
    device_.fill(shape_, setup.inverse_capacity, inverse_capacity_.data());
    device_.clear(zeros_);
    for (const int turn : {0, 1}) connect(setup, turn);
    copy_x_faces_of_inverse_capacity();
    // A large block gains nothing from a graph, since its launches hide behind its kernels.
    constexpr std::int64_t kMostCellsForGraph = std::int64_t{1} << 25;
    uses_graph_ = Device::kHasGraphs && setup.settings.graphs &&
                  (!exchanges_faces_ || exchanges_[0]->recordable()) &&
                  shape_.size() <= kMostCellsForGraph;
  }

  void set_temperature(const SeparableField& temperature) override {
    turn_ = 0;
    device_.fill(shape_, temperature, temperatures_[0].data());
    device_.poison(shape_, temperatures_[1]);
    if (exchanges_faces_) {
      send_faces(Moment::present, 0, device_.main());
      exchanges_[0]->finish(device_.main());
    }
    device_.synchronize();
  }

  void advance(std::int64_t steps) override {
    // A graph holds an even number of steps, and starts from the first array.
    constexpr int kStepsPerGraph = 16;
    while (steps > 0) {
      if (uses_graph_ && turn_ == 0 && steps >= kStepsPerGraph) {
        device_.replay([&] {
          for (int i = 0; i < kStepsPerGraph; ++i) step();
        });
        steps -= kStepsPerGraph;
      } else {
        step();
        --steps;
      }
    }
    device_.synchronize();
  }

  double largest_deviation(const SeparableField& expected) override {
    return device_.largest_deviation(shape_, expected, temperatures_[turn_].data());
  }

  std::vector<double> temperature() override {
    const std::vector<Real> padded = device_.download(temperatures_[turn_]);
    std::vector<double> values;
    append_cells(shape_, padded.data(), values);
    return values;
  }

  bool uses_graph() const override { return uses_graph_; }

 private:
  using Buffer = typename Device::Buffer;

  // Prepares what a step reads when temperatures_[turn] is the present.
  void connect(const Setup& setup, int turn) {
    comm::Pattern pattern;
    for (int face = 0; face < kFaces; ++face) {
      const int neighbour = setup.block.neighbours[face];
      if (neighbour == kNoNeighbour) continue;
      const std::size_t bytes = shape_.face_size(face / 2) * sizeof(Real);
      // The tag is the face that the message left by.
      pattern.sends.push_back({neighbour, face, bytes});
      pattern.receives.push_back({neighbour, face ^ 1, bytes});
    }
    exchanges_faces_ = !pattern.sends.empty();
    exchanges_[turn] = setup.transport.make_exchange(pattern);
    const comm::Exchange& exchange = *exchanges_[turn];

    StepInput<Real>& in = inputs_[turn];
    in = {shape_,
          {},
          temperatures_[turn].data(),
          inverse_capacity_.data(),
          {},
          {on_x_faces_[0].data(), on_x_faces_[1].data()}};
    std::ranges::copy(setup.problem.weights(), in.stencil.weights);
    std::size_t box = 0;
    for (int face = 0; face < kFaces; ++face) {
      const bool connected = setup.block.neighbours[face] != kNoNeighbour;
      in.beyond[face] = connected ? exchange.inbox<Real>(box) : zeros_.data();
      outboxes_[turn].of_face[face] = connected ? exchange.outbox<Real>(box++) : nullptr;
    }
  }

  void copy_x_faces_of_inverse_capacity() {
    StepInput<Real> in = inputs_[0];
    in.temperature = inverse_capacity_.data();
    device_.pack(in, Moment::present, {{on_x_faces_[0].data(), on_x_faces_[1].data()}},
                 device_.main());
  }

  void send_faces(Moment moment, int to_turn, StreamHandle stream) {
    exchanges_[to_turn]->open(stream);
    device_.pack(inputs_[turn_], moment, outboxes_[to_turn], stream);
    exchanges_[to_turn]->start(stream);
  }

  void step() {
    const int next = 1 - turn_;
    const auto update = [&] { device_.update(inputs_[turn_], temperatures_[next].data()); };
    if (!exchanges_faces_) {
      update();
    } else if (overlap_) {
      device_.fork();
      send_faces(Moment::next, next, device_.side());
      update();
      exchanges_[next]->finish(device_.side());
      device_.join();
    } else {
      send_faces(Moment::next, next, device_.main());
      exchanges_[next]->finish(device_.main());
      update();
    }
    turn_ = next;
  }

  Device device_;
  Shape shape_;
  bool overlap_;
  bool exchanges_faces_ = false;
  bool uses_graph_ = false;
  int turn_ = 0;
  std::array<Buffer, 2> temperatures_;
  Buffer inverse_capacity_;
  std::array<Buffer, 2> on_x_faces_;  // Of inverse_capacity_.
  Buffer zeros_;
  std::array<std::unique_ptr<comm::Exchange>, 2> exchanges_;
  std::array<StepInput<Real>, 2> inputs_{};
  std::array<Outboxes<Real>, 2> outboxes_{};
};

template <template <class> class Device>
std::unique_ptr<Diffusion> make_stepper(const Setup& setup) {
  return with_real(setup.settings.precision, [&]<class Real>() -> std::unique_ptr<Diffusion> {
    return std::make_unique<Stepper<Real, Device<Real>>>(setup);
  });
}

}  // namespace flopwise::halo
