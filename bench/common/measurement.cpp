#include "common/measurement.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>
#include <optional>

#include "common/output.hpp"
#include "core/cpu.hpp"
#include "core/error.hpp"
#include "core/pinning.hpp"
#include "core/stopwatch.hpp"

namespace flopwise::bench {
namespace {

// Every rank throws it together.
class WrongAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A GPU takes some tens of milliseconds to leave its idle clocks.
double warm_up_seconds(Backend backend) { return backend == Backend::gpu ? 0.05 : 0.01; }

// An iteration this long is warmed up by its rehearsal alone.
constexpr double kLongIterationSeconds = 1;

// The share of its limit that a check has used.
double strain(const Check& check) {
  if (!check.passed()) return std::numeric_limits<double>::infinity();
  return check.error > 0 ? check.error / check.limit : 0;
}

Check worse(const Check& a, const Check& b) { return strain(b) >= strain(a) ? b : a; }

double cpu_seconds_so_far() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::int64_t waits_so_far() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

std::string why_skip(const Case& spec, const comm::World& world) {
  if (spec.backend == Backend::gpu && !world.gpu()) return world.gpu_unavailable();
  world.ranks().barrier();  // Every rank has freed the last case.
  return comm::why_no_room(spec.footprint, spec.footprint_cause, world.ranks(),
                           world.ranks_on_gpu());
}

Fields placement(const Case& spec, const comm::World& world) {
  const bool on_gpu = spec.backend == Backend::gpu;
  const std::size_t bytes = on_gpu ? spec.footprint.device_bytes : spec.footprint.host_bytes;
  const int sharers = on_gpu ? world.ranks_on_gpu() : world.ranks_on_node();
  const std::size_t cache = on_gpu ? world.gpu()->cache_bytes : cpu::describe().cache_bytes;
  return {{"unit", spec.unit},
          {"threads", std::int64_t{world.threads()}},
          {"gpus", std::int64_t{on_gpu ? world.distinct_gpus() : 0}},
          {"nodes", std::int64_t{world.nodes()}},
          {"ranks_share_gpu", on_gpu && world.distinct_gpus() < world.ranks().size()},
          {"scaling", std::string(spec.weak_scaling ? "weak" : "strong")},
          {"working_set_bytes", static_cast<std::int64_t>(bytes)},
          {"fits_in_cache", bytes > 0 && bytes * sharers <= cache}};
}

// Google Benchmark 1.7 can only skip with an error.
template <class State>
void skip(State& state, const std::string& reason) {
  if constexpr (requires { state.SkipWithMessage(reason); }) {
    state.SkipWithMessage(reason);
  } else {
    state.SkipWithError(("skipped: " + reason).c_str());
  }
}

void set_profiling([[maybe_unused]] Backend backend, [[maybe_unused]] bool on) {
  if constexpr (kWithCuda) {
    if (backend == Backend::gpu) gpu::set_profiling(on);
  }
}

bool gpu_is_lost([[maybe_unused]] const comm::World& world) {
  if constexpr (kWithCuda) return world.gpu() && !gpu::healthy();
  return false;
}

}  // namespace

void Measurement::prepare() {
  guarded([&] { set_up(); });
}

void Measurement::repeat(benchmark::State& state) {
  if (outcome_.status == Outcome::Status::measured) guarded([&] { measure(state); });
  if (outcome_.status == Outcome::Status::skipped) skip(state, outcome_.message);
  if (outcome_.status == Outcome::Status::failed) state.SkipWithError(outcome_.message.c_str());
}

Sample Measurement::take_turn(std::int64_t iterations) {
  Sample taken;
  if (outcome_.status == Outcome::Status::measured) {
    guarded([&] { taken = sample(round_up(iterations, spec_.iteration_multiple), [](bool) {}); });
  }
  return taken;
}

// Checks take the GPU off its work, so only the last batch is checked.
void Measurement::meter() {
  if (outcome_.status != Outcome::Status::measured || !wants_window()) return;
  guarded([&] {
    // Several batches would each end in a wait for the device, so one is made long enough.
    const auto enough =
        std::llround(std::ceil(1.05 * options_.pace.meter_seconds / iteration_seconds_));
    const std::int64_t batch = std::min(round_up<std::int64_t>(enough, spec_.iteration_multiple),
                                        trial_->most_iterations());
    EnergyWindow window;
    while (window.seconds < options_.pace.meter_seconds) {
      trial_->reset();
      window.seconds += timed_run(batch);
      window.iterations += batch;
    }
    announce(window);
    checked();
  });
}

bool Measurement::wants_window() const {
  return options_.pace.meter_seconds > 0 && spec_.metered && !metered_ &&
         spec_.backend == Backend::gpu && world_.distinct_gpus() == world_.ranks().size();
}

void Measurement::announce(const EnergyWindow& window) {
  metered_ = true;
  if (world_.ranks().rank() == 0) print_window(spec_.name, window);
}

void Measurement::release() {
  trial_.reset();
  context_.reset();
}

void Measurement::set_up() {
  if (const std::string reason = why_skip(spec_, world_); !reason.empty())
    throw Unavailable(reason);
  const Stopwatch stopwatch;
  // The transport that the user asked for must work, where a case's own may not.
  context_ = std::make_unique<Context>(world_, spec_.backend, spec_.precision,
                                       spec_.transport.value_or(options_.transport),
                                       spec_.transport.has_value());
  context_->devices = options_.world.devices;
  trial_ = spec_.make(*context_);
  const double setup_seconds = world_.ranks().max(stopwatch.seconds());

  const double rehearsed_seconds = trial_->rehearse().value_or(0);
  if (rehearsed_seconds > options_.pace.longest_iteration_seconds) {
    outcome_.fields = {{"expected_seconds", rehearsed_seconds}};
    throw Unavailable(fmt::format("an iteration would take about {:.2g} s", rehearsed_seconds));
  }

  Fields& fields = outcome_.fields = placement(spec_, world_);
  fields.emplace_back("setup_seconds", setup_seconds);
  if (!spec_.ceiling.empty()) fields.emplace_back("ceiling", spec_.ceiling);
  if (!spec_.baseline_name.empty()) fields.emplace_back("baseline", spec_.baseline_name);
  if (rehearsed_seconds > kLongIterationSeconds) {
    outcome_.warm_iteration_seconds = rehearsed_seconds;
  } else {
    warm_up();
    add_details();
  }
}

void Measurement::add_details() {
  if (std::exchange(detailed_, true)) return;
  if (const comm::Transport* transport = context_->opened_transport()) {
    outcome_.fields.emplace_back("transport", std::string(transport->name()));
    if (const std::string detour = transport->detour(); !detour.empty()) {
      outcome_.fields.emplace_back("transport_detour", detour);
    }
  }
  for (auto& field : trial_->details()) outcome_.fields.push_back(std::move(field));
}

void Measurement::warm_up() {
  double seconds = 0;
  for (std::int64_t iterations = 1; seconds < warm_up_seconds(spec_.backend);
       iterations = std::min(4 * iterations, trial_->most_iterations())) {
    trial_->reset();
    const double took = timed_run(iterations);
    seconds += took;
    outcome_.warm_iteration_seconds = took / static_cast<double>(iterations);
  }
  checked();
}

void Measurement::measure(benchmark::State& state) {
  const std::int64_t iterations =
      round_up(static_cast<std::int64_t>(state.max_iterations), spec_.iteration_multiple);
  while (state.KeepRunningBatch(iterations)) {
    state.PauseTiming();
    const Sample taken =
        sample(iterations, [&](bool on) { on ? state.ResumeTiming() : state.PauseTiming(); });
    for (const auto& [name, value] : taken.counters) state.counters[name] = value;
    state.ResumeTiming();
    state.SetIterationTime(taken.seconds);
  }
}

Sample Measurement::sample(std::int64_t iterations, const std::function<void(bool)>& set_timing) {
  Sample taken{.iterations = iterations};
  Check check{0, 0};
  std::int64_t waits = 0;
  // In batches that are as long as may be, since each pays for a barrier and a wait for the device.
  for (std::int64_t left = iterations; left > 0;) {
    const std::int64_t batch = std::min(left, trial_->most_iterations());
    left -= batch;
    trial_->reset();
    set_profiling(spec_.backend, true);
    set_timing(true);
    waits -= waits_so_far();
    taken.cpu_seconds -= cpu_seconds_so_far();
    const double seconds = timed_run(batch);
    taken.cpu_seconds += cpu_seconds_so_far();
    waits += waits_so_far();
    set_timing(false);
    set_profiling(spec_.backend, false);
    taken.seconds += seconds;
    if (wants_window() && seconds >= options_.pace.meter_seconds) announce({batch, seconds, true});
    check = worse(check, checked());
  }
  if (spec_.backend == Backend::cpu && world_.ranks().size() * world_.threads() == 1) {
    taken.waited = waits > 0;
  }
  const Work work = trial_->work();
  iteration_seconds_ = taken.seconds / static_cast<double>(iterations);
  const double per_second = static_cast<double>(iterations) / taken.seconds;
  taken.counters = {{"items_per_second", work.items * per_second},
                    {"check_error", check.error},
                    {"check_limit", check.limit}};
  if (work.bytes > 0) taken.counters.emplace_back("bytes_per_second", work.bytes * per_second);
  if (work.flops > 0) taken.counters.emplace_back("flops_per_second", work.flops * per_second);
  for (const auto& [name, value] : work.figures) taken.counters.emplace_back(name, value);
  for (const auto& [name, value] : work.rates)
    taken.counters.emplace_back(name, value * per_second);
  add_details();
  return taken;
}

// Every rank gets the same time, so Google Benchmark picks the same iteration counts on all.
double Measurement::timed_run(std::int64_t iterations) {
  std::optional<cpu::MainThreadPin> pin;
  if (spec_.backend == Backend::cpu) pin.emplace();
  world_.ranks().barrier();
  const Stopwatch stopwatch;
  trial_->run(iterations);
  return world_.ranks().max(stopwatch.seconds());
}

Check Measurement::checked() {
  Check check = trial_->check();
  if (!std::isfinite(check.limit)) check.error = std::numeric_limits<double>::quiet_NaN();
  for (const Check& other : world_.ranks().gather_all(check)) check = worse(check, other);
  outcome_.worst = worse(outcome_.worst, check);
  if (!check.passed()) {
    const std::string subject = check.subject.data();
    throw WrongAnswer(fmt::format("wrong answer: {}error {:.3g}, limit {:.3g}",
                                  subject.empty() ? "" : subject + ' ', check.error, check.limit));
  }
  return check;
}

void Measurement::guarded(const std::function<void()>& step) {
  // StarPU takes its workers' cores from this thread's.
  const cpu::ThreadPin near_gpu =
      world_.pin_for(spec_.process.empty() ? spec_.backend : Backend::cpu);
  const auto end_with = [&](Outcome::Status status, const char* message) {
    outcome_.status = status;
    outcome_.message = message;
  };
  try {
    step();
  } catch (const InputError& error) {
    comm::end_job(error.what(), 2);
  } catch (const Unavailable& reason) {
    end_with(Outcome::Status::skipped, reason.what());
  } catch (const WrongAnswer& wrong) {
    end_with(Outcome::Status::failed, wrong.what());
  } catch (const std::exception& error) {
    // Other ranks would wait for this one for ever, and a lost GPU would fail every later case.
    if (world_.ranks().size() > 1 || gpu_is_lost(world_)) {
      comm::end_job(spec_.name + ": " + error.what(), 1);
    }
    end_with(Outcome::Status::failed, error.what());
  }
}

}  // namespace flopwise::bench
