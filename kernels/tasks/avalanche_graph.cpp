// Batches are independent, so the graph has no edges and the scheduler's whole job is placement.
//
// No one size of batch suits both kinds of worker. A GPU pays some milliseconds in every batch for
// its slowest electron, and needs 10⁵ events to hide them; a core would spend a minute on as many.
// So beside a GPU there are large batches, which only GPUs may take, and as many small ones as the
// model expects the cores to finish meanwhile, which any worker may take.
#include "tasks/avalanche_graph.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <stdexcept>

#include "core/portable.hpp"

namespace flopwise::tasks {
namespace {

using avalanche::Tally;
using Memory = std::span<void* const>;

constexpr std::size_t kSmallBatchEvents = 128;  // About as many as a core has lanes.
constexpr std::size_t kBatchesPerCore = 2;
// Of the GPUs' time. A core that ends late holds up workers hundreds of times as fast.
constexpr double kCoresBusyShare = 0.7;

enum Kind : std::uint32_t { kLarge = 1, kSmall };

class AvalancheGraph final : public avalanche::Tracker {
 public:
  AvalancheGraph(Runtime& runtime, const avalanche::Setup& setup, Precision precision,
                 std::size_t events, std::size_t batches)
      : runtime_(runtime),
        cores_(runtime.workers_of(Backend::cpu)),
        gpus_(runtime.workers_of(Backend::gpu)),
        events_(events),
        trackers_(runtime.workers().size()) {
    runtime_.run_on_every_worker({{}, [&](const Worker& worker, Memory /*memory*/) {
                                    trackers_[worker.index] = make_tracker(
                                        setup, {worker.backend, precision, /*threads=*/1});
                                  }});
    if (batches == 0) batches = gpus_.empty() ? kBatchesPerCore * cores_.size() : gpus_.size();
    batches = std::min(batches, events);
    const std::size_t small = calibrate(batches);
    const std::size_t bulk = events - small * kSmallBatchEvents;
    // Large ones first, so that a greedy scheduler starts the GPUs on them.
    for (std::size_t i = 0; i < batches; ++i) add_piece(bulk * (i + 1) / batches, kLarge);
    for (std::size_t i = 1; i <= small; ++i) add_piece(bulk + i * kSmallBatchEvents, kSmall);
    poison();
  }

  void track(const avalanche::Batch& batch) override {
    if (batch.events != events_ || !batch.resumed.empty() || batch.keep_ends ||
        batch.until_ticks != avalanche::kInfinity) {
      throw std::invalid_argument("the task graph tracks only the batch that it was made for");
    }
    first_event_ = batch.first_event;
    for (const Piece& piece : pieces_) runtime_.submit(piece.task);
    runtime_.wait();
  }

  // As in the plain version, tallies stay where they were made until they are asked for.
  std::vector<Tally> tallies() const override {
    std::vector<Tally> all(events_);
    for (const Piece& piece : pieces_) {
      runtime_.read(piece.tallies,
                    std::as_writable_bytes(std::span(all).subspan(piece.first, piece.events)));
    }
    return all;
  }

  const Tally* tally_memory() const override { return nullptr; }
  std::vector<avalanche::Particle> take_ends() override { return {}; }

  void poison() override {
    std::vector<Placed> tasks;
    for (const Piece& piece : pieces_) {
      const auto spoil = [&](const Worker& worker, Memory memory) {
        runtime_.fill_bytes(worker, memory[0], 0xff, piece.events * sizeof(Tally));
      };
      tasks.push_back({piece.worker, {{{piece.tallies, Mode::write}}, spoil}});
    }
    runtime_.run(tasks);
  }

 private:
  struct Piece {
    std::size_t first = 0;
    std::size_t events = 0;
    DataHandle tallies;
    Task task;
    int worker = 0;  // The last to run it.
  };

  // Of the events from the last piece's end up to `end`.
  Piece& add_piece(std::size_t end, Kind kind) {
    const std::size_t first = pieces_.empty() ? 0 : pieces_.back().first + pieces_.back().events;
    const bool gpu_only = kind == kLarge && !gpus_.empty();
    Piece& piece = pieces_.emplace_back();
    piece.first = first;
    piece.events = end - first;
    piece.tallies = runtime_.allocate(piece.events * sizeof(Tally));
    piece.worker = gpu_only ? gpus_.front() : cores_.front();
    const auto track = [this, &piece](const Worker& worker, Memory memory) {
      avalanche::Tracker& tracker = *trackers_[worker.index];
      tracker.track({.first_event = first_event_ + piece.first, .events = piece.events});
      runtime_.copy_bytes(worker, memory[0], tracker.tally_memory(), piece.events * sizeof(Tally));
      piece.worker = worker.index;
    };
    piece.task = {{{piece.tallies, Mode::write}}, track, kind, gpu_only};
    return piece;
  }

  // Returns the number of small batches.
  std::size_t calibrate(std::size_t batches) {
    const auto seconds_for = [&](std::size_t events, Kind kind) {
      std::vector<double> seconds = runtime_.calibrate(add_piece(events, kind).task);
      pieces_.clear();
      return seconds;
    };
    const std::vector<double> large = seconds_for(events_ / batches, kLarge);
    if (gpus_.empty() || cores_.empty()) return 0;
    double batches_per_second = 0;
    for (const int gpu : gpus_) batches_per_second += 1 / large[gpu];
    const double gpu_seconds = static_cast<double>(batches) / batches_per_second;
    const double core_seconds = seconds_for(kSmallBatchEvents, kSmall)[cores_.front()];
    // Every event that the cores take shortens the GPUs' time.
    const double saved_seconds = static_cast<double>(cores_.size() * kSmallBatchEvents) /
                                 static_cast<double>(events_) * gpu_seconds;
    const double rounds =
        std::floor(gpu_seconds / (core_seconds / kCoresBusyShare + saved_seconds));
    return std::min(cores_.size() * static_cast<std::size_t>(std::max(rounds, 1.0)),
                    (events_ - batches) / kSmallBatchEvents);
  }

  Runtime& runtime_;
  const std::vector<int> cores_;
  const std::vector<int> gpus_;
  const std::size_t events_;
  std::uint64_t first_event_ = 0;
  std::vector<std::unique_ptr<avalanche::Tracker>> trackers_;  // By worker.
  std::deque<Piece> pieces_;
};

}  // namespace

std::unique_ptr<avalanche::Tracker> make_avalanche_graph(Runtime& runtime,
                                                         const avalanche::Setup& setup,
                                                         Precision precision, std::size_t events,
                                                         std::size_t batches) {
  return std::make_unique<AvalancheGraph>(runtime, setup, precision, events, batches);
}

}  // namespace flopwise::tasks
