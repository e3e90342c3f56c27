// The timing loop: one case, from set-up to its last repetition.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/catalogue.hpp"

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
  std::vector<std::pair<std::string, double>> counters = {};
};

// Every member is collective.
class Measurement {
 public:
  // `transport` is the one that the user asked for. It must work, where a case's own may not.
  Measurement(NamedCase spec, const comm::World& world, comm::TransportKind transport,
              std::vector<int> devices = {})
      : spec_(std::move(spec)),
        world_(world),
        transport_(transport),
        devices_(std::move(devices)) {}

  const NamedCase& spec() const { return spec_; }
  const Outcome& outcome() const { return outcome_; }

  // Sets up, warms up and checks, or decides to skip.
  void prepare();
  // Times as many iterations as `state` asks for, and checks what they left.
  void repeat(benchmark::State& state);
  // The same outside Google Benchmark. Empty if the case is skipped or has failed.
  Sample take_turn(std::int64_t iterations);
  // Frees the case's memory, and keeps the outcome.
  void release();

 private:
  void set_up();
  void warm_up();
  void measure(benchmark::State& state);
  Sample sample(std::int64_t iterations, const std::function<void(bool)>& set_timing);
  double timed_run(std::int64_t iterations);
  Check checked();
  void guarded(const std::function<void()>& step);

  NamedCase spec_;
  const comm::World& world_;
  comm::TransportKind transport_;
  std::vector<int> devices_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Trial> trial_;
  Outcome outcome_;
};

}  // namespace flopwise::bench
