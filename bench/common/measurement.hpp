// The timing loop: one case, from set-up to its last repetition.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/catalogue.hpp"
#include "common/options.hpp"

namespace benchmark {
class State;
}

namespace flopwise::bench {

struct Outcome {
  enum class Status { measured, skipped, failed };

  Status status = Status::measured;
  std::string message;
  Check worst{0, 0};
  Fields fields;  // The same for every repetition.
  double warm_iteration_seconds = 0;
};

// One checked repetition.
struct Sample {
  std::int64_t iterations = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  // Whether it gave up the CPU. Only a case on one CPU thread can tell, since ranks wait by
  // spinning.
  std::optional<bool> waited = {};
  std::vector<std::pair<std::string, double>> counters = {};
};

// A stretch of time that held nothing but the case's work, and has just ended.
struct EnergyWindow {
  std::int64_t iterations = 0;
  double seconds = 0;
  bool is_sample = false;  // Whether it was one of the timed repetitions.
};

// Every member is collective.
class Measurement {
 public:
  Measurement(NamedCase spec, const comm::World& world, const Options& options)
      : spec_(std::move(spec)), world_(world), options_(options) {}

  const NamedCase& spec() const { return spec_; }
  const Outcome& outcome() const { return outcome_; }

  // Sets up, warms up and checks, or decides to skip.
  void prepare();
  // Times as many iterations as `state` asks for, and checks what they left.
  void repeat(benchmark::State& state);
  // The same outside Google Benchmark. Empty if the case is skipped or has failed.
  Sample take_turn(std::int64_t iterations);
  // After the last repetition: gives the harness an EnergyWindow, unless one of those served.
  void meter();
  // Frees the case's memory, and keeps the outcome.
  void release();

 private:
  void set_up();
  void warm_up();
  void add_details();
  bool wants_window() const;
  void announce(const EnergyWindow& window);
  void measure(benchmark::State& state);
  Sample sample(std::int64_t iterations, const std::function<void(bool)>& set_timing);
  double timed_run(std::int64_t iterations);
  Check checked();
  void guarded(const std::function<void()>& step);

  NamedCase spec_;
  const comm::World& world_;
  const Options& options_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Trial> trial_;
  Outcome outcome_;
  bool detailed_ = false;
  bool metered_ = false;
  double iteration_seconds_ = 0;  // Of the last timed run.
};

}  // namespace flopwise::bench
