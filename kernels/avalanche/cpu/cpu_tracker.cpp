// Tracking on CPU lanes, one electron to a lane.
//
// A trial is one long chain of dependent square roots and table loads, longer than a core can see
// past. So each thread keeps several vectors of electrons, and takes them through each stage in
// turn. A lane that stops is served by scalar code and refilled at once, from the thread's own
// stack of secondaries or else with the next event that no thread has taken.
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "avalanche/cpu/vector_math.hpp"
#include "avalanche/physics/life.hpp"
#include "avalanche/tracker.hpp"

namespace flopwise::avalanche {
namespace {

// What the threads of one batch share.
struct Progress {
  // A thread starts no event while this many of its lanes are busy, or the first thread to wake
  // would take all of a small batch.
  int fair_lanes;
  std::atomic<std::size_t> next_event = 0;
  std::atomic<bool> too_fast = false;
  std::atomic<bool> runaway = false;
};

template <class Real, class Geometry>
class Worker {
 public:
  Worker(const Scene<Real, Geometry>& scene, const Batch& batch, std::uint32_t max_gain,
         std::span<Tally> tallies, Progress& progress)
      : scene_(scene), batch_(batch), max_gain_(max_gain), tallies_(tallies), progress_(progress) {}

  void run() {
    for (refill(); busy_ > 0 && !progress_.too_fast && !progress_.runaway; refill()) {
      while (!step()) {
      }
      for (int v = 0; v < used_; ++v) {
        if (!M::any(electrons_[v].outcome & live_[v])) continue;
        for (int lane = 0; lane < M::kWidth; ++lane) {
          if ((electrons_[v].outcome[lane] & live_[v][lane]) != 0) serve(v, lane);
        }
      }
    }
  }

  const std::vector<Particle>& ends() const { return ends_; }

 private:
  using M = Vector<Real>;
  using Word = typename M::Word;
  static constexpr int kVectors = 8;

  // One trial in every lane. True if a live one stopped. Idle lanes fly on, and nobody looks.
  [[gnu::noinline]] bool step() {
    std::array<Word, 4> words[kVectors];
    Draw<M> draws[kVectors];
    typename M::Value hurdles[kVectors];
    Word stopped{};
    const int used = used_;
    for (int v = 0; v < used; v += 2) {
      words[v] = random_words(electrons_[v], Purpose::trial, scene_.key);
      words[v + 1] = random_words(electrons_[v + 1], Purpose::trial, scene_.key);
    }
    for (int v = 0; v < used; ++v) draws[v] = draw_from<M>(words[v]);
    for (int v = 0; v < used; ++v) {
      auto held = scene_.geometry.template hold<M>(electrons_[v].cell);
      hurdles[v] = fly(electrons_[v], held, draws[v], scene_);
    }
    for (int v = 0; v < used; ++v) {
      collide(electrons_[v], draws[v], hurdles[v], scene_.tables);
      stopped |= electrons_[v].outcome & live_[v];
    }
    return M::any(stopped);
  }

  void serve(int v, int lane) {
    Single<Real> e{};
    for_each_member(e, electrons_[v],
                    [=]<class T>(T& one, const auto& all) { one = static_cast<T>(all[lane]); });
    Tally& tally = tallies_[e.event];
    if (is_ionising(e, scene_.tables)) {
      waiting_.push_back(ionise(e, scene_));
      if (!tally_ionisation(waiting_.back(), tally, max_gain_)) progress_.runaway = true;
      place(e, v, lane);
      return;
    }
    if (finish(e, scene_, tally) == Fate::too_fast) progress_.too_fast = true;
    if (batch_.keep_ends) ends_.push_back(converted<double>(e));
    live_[v][lane] = 0;
    --busy_;
  }

  void place(const Single<Real>& e, int v, int lane) {
    for_each_member(electrons_[v], e, [=](auto& all, auto one) { all[lane] = one; });
  }

  // Fills the lowest idle lanes, so that a small batch steps few vectors.
  void refill() {
    for (int v = 0; v < kVectors && busy_ < kVectors * M::kWidth; ++v) {
      if (!M::any(~live_[v])) continue;
      for (int lane = 0; lane < M::kWidth; ++lane) {
        if (live_[v][lane] != 0 || !has_waiting()) continue;
        place(waiting_.back(), v, lane);
        waiting_.pop_back();
        live_[v][lane] = ~BitsOf<Real>{0};
        ++busy_;
      }
    }
    for (used_ = kVectors; used_ > 0 && !M::any(live_[used_ - 1]);) --used_;
  }

  bool has_waiting() {
    while (waiting_.empty() && busy_ < progress_.fair_lanes &&
           progress_.next_event.load(std::memory_order_relaxed) < batch_.events) {
      const std::size_t event = progress_.next_event++;
      if (event < batch_.events) start(static_cast<std::uint32_t>(event));
    }
    return !waiting_.empty();
  }

  // Not inlined, so that every event gets the same roundings.
  [[gnu::noinline]] void start(std::uint32_t event) {
    if (batch_.resumed.empty())
      waiting_.push_back(primary(batch_.first_event + event, event, scene_));
    auto next = std::ranges::lower_bound(batch_.resumed, event, {}, &Particle::event);
    for (; next != batch_.resumed.end() && next->event == event; ++next) {
      waiting_.push_back(converted<Real>(*next));
    }
    tallies_[event] = {};
    for (Single<Real>& e : waiting_) tally_start(e, tallies_[event]);
  }

  Electron<M> electrons_[kVectors] = {};
  Word live_[kVectors] = {};
  int busy_ = 0;  // Lanes.
  int used_ = 0;  // Vectors.
  const Scene<Real, Geometry> scene_;
  const Batch& batch_;
  const std::uint32_t max_gain_;
  const std::span<Tally> tallies_;
  Progress& progress_;
  std::vector<Single<Real>> waiting_;
  std::vector<Particle> ends_;
};

template <class Real, class Geometry>
class CpuTracker final : public Tracker {
 public:
  template <class Field>
  CpuTracker(const Setup& setup, const Engine& engine, const Field& field)
      : setup_(setup),
        threads_(engine.threads > 0 ? engine.threads : omp_get_max_threads()),
        tables_(setup.gas, field.usual_acceleration, field.greatest_acceleration) {
    const OnHost place;
    scene_ = {tables_.view(place), field.view(place), PhiloxKey(setup.seed), 0};
  }

  void track(const Batch& batch) override {
    scene_.until_ticks = static_cast<Real>(batch.until_ticks);
    tallies_.resize(batch.events);
    ends_.clear();
    Progress progress{static_cast<int>(ceil_div<std::size_t>(batch.events, threads_))};
#pragma omp parallel num_threads(threads_) if (batch.events > 1)
    {
      Worker<Real, Geometry> worker(scene_, batch, static_cast<std::uint32_t>(setup_.max_gain),
                                    tallies_, progress);
      worker.run();
#pragma omp critical
      ends_.insert(ends_.end(), worker.ends().begin(), worker.ends().end());
    }
    if (progress.too_fast) throw_too_fast(setup_);
    if (progress.runaway) throw_runaway(setup_);
  }

  std::vector<Tally> tallies() const override { return tallies_; }
  const Tally* tally_memory() const override { return tallies_.data(); }
  std::vector<Particle> take_ends() override { return std::exchange(ends_, {}); }
  void poison() override {
    std::ranges::fill(std::as_writable_bytes(std::span(tallies_)), std::byte{0xff});
  }

 private:
  const Setup setup_;
  const int threads_;
  const Tables<Real> tables_;
  Scene<Real, Geometry> scene_;
  std::vector<Tally> tallies_;
  std::vector<Particle> ends_;
};

}  // namespace

std::unique_ptr<Tracker> make_cpu_tracker(const Setup& setup, const Engine& engine) {
  return make_for<CpuTracker>(setup, engine);
}

}  // namespace flopwise::avalanche
