// Feeds the tracking kernel. A batch goes through the queue in as many launches as it needs: an
// electron that finds the queue full waits on the host, and none is lost.
#include <thrust/execution_policy.h>
#include <thrust/tabulate.h>

#include <algorithm>

#include "avalanche/cuda/track_kernel.cuh"
#include "avalanche/tracker.hpp"
#include "core/cuda.cuh"
#include "core/gpu.hpp"
#include "core/stopwatch.hpp"

namespace flopwise::avalanche {
namespace {

// Copies vectors to the device, and keeps them there.
class OnDevice {
 public:
  template <class T>
  const T* operator()(const std::vector<T>& values) {
    return reinterpret_cast<const T*>(
        buffers_.emplace_back(std::as_bytes(std::span(values))).data());
  }

 private:
  std::vector<DeviceBuffer<std::byte>> buffers_;
};

template <class Real, class Geometry>
struct MakePrimary {
  Scene<Real, Geometry> scene;
  std::uint64_t first_number;
  std::uint32_t first_event;
  Tally* tallies;

  __device__ Single<Real> operator()(std::ptrdiff_t index) const {
    const auto event = static_cast<std::uint32_t>(first_event + index);
    Single<Real> e = primary(first_number + event, event, scene);
    tally_start(e, tallies[event]);
    return e;
  }
};

struct Shape {
  int blocks_per_sm;
  unsigned lanes;  // Of each warp, those that take electrons.
};

template <class Real>
std::size_t slots_for(const Engine& engine) {
  // Room for a million events of gain 30.
  constexpr std::size_t kPlenty = std::size_t{1} << 25;
  const std::size_t wanted =
      engine.queue_slots > 0 ? engine.queue_slots : gpu::free_bytes() / 8 / sizeof(Single<Real>);
  return std::clamp<std::size_t>(wanted, 2, kPlenty);
}

template <class Real, class Geometry>
class GpuTracker final : public Tracker {
 public:
  template <class Field>
  GpuTracker(const Setup& setup, const Engine& engine, const Field& field)
      : setup_(setup),
        launch_ns_(static_cast<unsigned long long>(1e9 * engine.launch_seconds)),
        slots_(slots_for<Real>(engine)) {
    const Tables<Real> tables(setup.gas, field.usual_acceleration, field.greatest_acceleration);
    scene_ = {tables.view(place_), field.view(place_), PhiloxKey(setup.seed), 0};
    slots_.fill_bytes(0xff, stream_);
    stream_.synchronize();
  }

  void track(const Batch& batch) override {
    scene_.until_ticks = static_cast<Real>(batch.until_ticks);
    keep_ends_ = batch.keep_ends;
    events_ = batch.events;
    ends_.clear();
    backlog_.clear();
    if (tallies_.size() < events_) tallies_ = DeviceBuffer<Tally>(events_);
    if (batch.resumed.empty()) {
      start_events(batch.first_event);
    } else {
      resume(batch.resumed);
    }
    stream_.synchronize();
  }

  std::vector<Tally> tallies() const override {
    std::vector<Tally> values(events_);
    copy(values.data(), tallies_.data(), events_);
    return values;
  }

  const Tally* tally_memory() const override { return tallies_.data(); }
  double longest_launch_seconds() const override { return longest_launch_seconds_; }
  std::vector<Particle> take_ends() override { return std::exchange(ends_, {}); }

  void poison() override {
    tallies_.fill_bytes(0xff, stream_);
    stream_.synchronize();
  }

 private:
  template <class T>
  void copy(T* to, const T* from, std::size_t count) const {
    if (count == 0) return;
    FLOPWISE_CUDA(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream_));
    stream_.synchronize();
  }

  // Starts as many events at once as should fit, going by the gain so far. Until that is known it
  // starts few, so that a runaway shows before it has filled the host's memory.
  void start_events(std::uint64_t first_number) {
    tallies_.fill_bytes(0, stream_);
    for (std::size_t done = 0; done < events_;) {
      const double gain = events_seen_ == 0 ? 1 : double(slots_used_) / double(events_seen_);
      const auto fitting = static_cast<std::size_t>(0.9 * double(slots_.size()) / gain);
      const std::size_t count =
          std::min({events_ - done, std::max<std::size_t>(fitting, 1), 16 + 64 * events_seen_});
      thrust::tabulate(
          thrust::cuda::par_nosync.on(stream_), slots_.data(), slots_.data() + count,
          MakePrimary<Real, Geometry>{scene_, first_number, static_cast<std::uint32_t>(done),
                                      tallies_.data()});
      slots_used_ += drain_queue(count);
      slots_used_ += drain_backlog();
      events_seen_ += count;
      done += count;
    }
  }

  void resume(std::span<const Particle> electrons) {
    std::vector<Tally> tallies(events_);
    for (const Particle& e : electrons)
      tally_start(backlog_.emplace_back(converted<Real>(e)), tallies[e.event]);
    copy(tallies_.data(), tallies.data(), events_);
    drain_backlog();
  }

  // Newest first, which keeps the backlog short. Returns the electrons that it made.
  std::size_t drain_backlog() {
    std::size_t made = 0;
    while (!backlog_.empty()) {
      const std::size_t count = std::min(backlog_.size(), slots_.size() / 2);
      copy(slots_.data(), backlog_.data() + backlog_.size() - count, count);
      backlog_.resize(backlog_.size() - count);
      made += drain_queue(count) - count;
    }
    return made;
  }

  // Tracks the electrons in the first `count` slots, and empties the queue. Returns the slots used.
  std::size_t drain_queue(std::size_t count) {
    QueueState& state = host_state_[0];
    state = {};
    state.counts = count;
    held_tickets_.fill_bytes(0xff, stream_);
    const auto failed = [&] { return state.too_fast != 0 || state.runaway != 0; };
    while (state.drained == 0 && !failed()) launch(state, shape_for(count));

    const std::size_t asked = static_cast<std::uint32_t>(state.counts);
    const std::size_t used = std::min(asked, slots_.size());
    if (!failed() && (keep_ends_ || asked > used)) collect(used);
    FLOPWISE_CUDA(cudaMemsetAsync(slots_.data(), 0xff, used * sizeof(Single<Real>), stream_));
    if (state.too_fast != 0) throw_too_fast(setup_);
    if (state.runaway != 0) throw_runaway(setup_);
    return used;
  }

  // A small batch lasts as long as its longest chain. That goes fastest in a warp that has its
  // scheduler to itself, and few other lanes whose cache misses it must wait for. More warps get
  // through more electrons, and slow each one down, so their number grows as the root of the work.
  Shape shape_for(std::size_t electrons) const {
    constexpr int kMost = kBlocksPerSm<Real, Geometry>;
    if (events_seen_ == 0) return {kMost, kWarp};
    const double gain = double(slots_used_) / double(events_seen_);
    const double alive = double(electrons) * std::max(1.5, 0.4 * gain);
    const double blocks = alive / (kBlockThreads * multiprocessors_);
    return {static_cast<int>(std::min<double>(std::ceil(std::sqrt(blocks)), kMost)),
            static_cast<unsigned>(std::min<double>(std::ceil(kWarp * blocks), kWarp))};
  }

  void launch(QueueState& state, const Shape& shape) {
    const Stopwatch stopwatch;
    state.deadline_ns = 0;
    FLOPWISE_CUDA(cudaMemcpyAsync(state_.data(), &state, sizeof state, cudaMemcpyDefault, stream_));
    const Queue<Real> queue{slots_.data(), static_cast<std::uint32_t>(slots_.size()), state_.data(),
                            held_tickets_.data()};
    track_kernel<<<shape.blocks_per_sm * multiprocessors_, kBlockThreads, 0, stream_>>>(
        scene_, queue, tallies_.data(), static_cast<std::uint32_t>(setup_.max_gain), launch_ns_,
        shape.lanes);
    FLOPWISE_CUDA_LAUNCHED();
    copy(&state, state_.data(), 1);
    longest_launch_seconds_ = std::max(longest_launch_seconds_, stopwatch.seconds());
  }

  // Sorts what the launches left in its slots into the ended and those still to ionise.
  void collect(std::size_t used) {
    constexpr std::size_t kPiece = std::size_t{1} << 18;
    std::vector<Single<Real>> piece;
    for (std::size_t first = 0; first < used; first += kPiece) {
      piece.resize(std::min(kPiece, used - first));
      copy(piece.data(), slots_.data() + first, piece.size());
      for (const Single<Real>& e : piece) {
        if (e.outcome >= kFates) {
          backlog_.push_back(e);
        } else if (keep_ends_) {
          ends_.push_back(converted<double>(e));
        }
      }
    }
  }

  const Setup setup_;
  const unsigned long long launch_ns_;
  double longest_launch_seconds_ = 0;
  const int multiprocessors_ = multiprocessor_count();
  Stream stream_;
  OnDevice place_;
  Scene<Real, Geometry> scene_;
  DeviceBuffer<Single<Real>> slots_;
  DeviceBuffer<std::uint32_t> held_tickets_{std::size_t{kBlockThreads} *
                                            kBlocksPerSm<Real, Geometry> * multiprocessors_};
  DeviceBuffer<QueueState> state_{1};
  PinnedBuffer<QueueState> host_state_{1};
  DeviceBuffer<Tally> tallies_;
  std::size_t events_ = 0;
  bool keep_ends_ = false;
  std::size_t events_seen_ = 0;
  std::size_t slots_used_ = 0;
  std::vector<Single<Real>> backlog_;
  std::vector<Particle> ends_;
};

}  // namespace

std::unique_ptr<Tracker> make_gpu_tracker(const Setup& setup, const Engine& engine) {
  return make_for<GpuTracker>(setup, engine);
}

}  // namespace flopwise::avalanche
