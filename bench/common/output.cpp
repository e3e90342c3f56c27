#include "common/output.hpp"

#include <benchmark/benchmark.h>

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/cpu.hpp"
#include "core/simd.hpp"

namespace flopwise::bench {
namespace {

using Json = nlohmann::ordered_json;
using Run = benchmark::BenchmarkReporter::Run;

// A user's file name need not be UTF-8.
std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void print_event(const Json& event) {
  std::cout << "@flopwise " + text_of(event) + "\n" << std::flush;
}

void add_number(Json& object, const std::string& name, double value) {
  if (std::isfinite(value)) object[name] = value;
}

void add_fields(Json& object, const Fields& fields) {
  for (const auto& field : fields) {
    if (const double* number = std::get_if<double>(&field.second)) {
      add_number(object, field.first, *number);
    } else {
      std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
    }
  }
}

void add_reason(Json& row, const Outcome& outcome) {
  const bool skipped = outcome.status == Outcome::Status::skipped;
  row[skipped ? "skipped" : "error_occurred"] = true;
  row[skipped ? "skip_message" : "error_message"] = outcome.message;
  if (skipped) add_fields(row, outcome.fields);
}

Json row_of(const Run& run, const Outcome& outcome) {
  const bool measured = outcome.status == Outcome::Status::measured;
  const bool aggregate = measured && run.run_type == Run::RT_Aggregate;
  Json row{{"name", aggregate ? run.benchmark_name() : run.run_name.str()},
           {"family_index", run.family_index},
           {"per_family_instance_index", run.per_family_instance_index},
           {"run_name", run.run_name.str()},
           {"run_type", aggregate ? "aggregate" : "iteration"},
           {"repetitions", measured ? run.repetitions : 1},
           {"threads", 1},
           {"iterations", measured ? run.iterations : 0},
           {"real_time", 0.0},
           {"cpu_time", 0.0},
           {"time_unit", benchmark::GetTimeUnitString(run.time_unit)}};
  if (!aggregate) row["repetition_index"] = measured ? run.repetition_index : 0;
  if (!measured) {
    add_reason(row, outcome);
    return row;
  }
  const bool ratio = aggregate && run.aggregate_unit == benchmark::kPercentage;
  add_number(row, "real_time", ratio ? run.real_accumulated_time : run.GetAdjustedRealTime());
  add_number(row, "cpu_time", ratio ? run.cpu_accumulated_time : run.GetAdjustedCPUTime());
  for (const auto& counter : run.counters) add_number(row, counter.first, counter.second);
  if (aggregate) {
    row["aggregate_name"] = run.aggregate_name;
    row["aggregate_unit"] = ratio ? "percentage" : "time";
    // The spread of a limit means nothing, so aggregates carry the check that came closest to it.
    row["check_error"] = outcome.worst.error;
    row["check_limit"] = outcome.worst.limit;
  }
  add_fields(row, outcome.fields);
  return row;
}

// Google Benchmark hands over a case's repetitions and its aggregates apart. This joins them, and
// makes one row of a case that was skipped or failed.
class RowCollector {
 public:
  explicit RowCollector(OutcomeOf outcome_of) : outcome_of_(std::move(outcome_of)) {}

  // All the rows of a case once they are complete, and none before or after.
  Json add(const std::vector<Run>& runs) {
    if (runs.empty() || runs.front().run_name.function_name == finished_) return Json::array();
    const std::string& name = runs.front().run_name.function_name;
    const Outcome& outcome = outcome_of_(name);
    if (outcome.status != Outcome::Status::measured) {
      rows_ = Json::array({row_of(runs.front(), outcome)});
    } else {
      for (const Run& run : runs) rows_.push_back(row_of(run, outcome));
      if (runs.size() > 1 && runs.front().run_type == Run::RT_Iteration) return Json::array();
    }
    finished_ = name;
    return std::exchange(rows_, Json::array());
  }

 private:
  OutcomeOf outcome_of_;
  Json rows_ = Json::array();
  std::string finished_;
};

class StreamReporter : public benchmark::BenchmarkReporter {
 public:
  StreamReporter(OutcomeOf outcome_of, bool silent)
      : collector_(std::move(outcome_of)), silent_(silent) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    const Json rows = collector_.add(runs);
    if (rows.empty() || silent_) return;
    print_event({{"event", "rows"}, {"case", runs.front().run_name.function_name}, {"rows", rows}});
  }

 private:
  RowCollector collector_;
  bool silent_;
};

class JsonReporter : public benchmark::JSONReporter {
 public:
  explicit JsonReporter(OutcomeOf outcome_of) : collector_(std::move(outcome_of)) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Json& row : collector_.add(runs)) {
      GetOutputStream() << std::exchange(separator_, ",\n    ") << text_of(row);
    }
  }

 private:
  RowCollector collector_;
  const char* separator_ = "    ";
};

void add_gpus(Json& machine) {
  machine["gpus"] = Json::array();
  machine["gpu_unavailable"] = kWithCuda ? "" : kNoCudaBuild;
  machine["cuda_driver"] = "";
  if constexpr (kWithCuda) {
    machine["cuda_driver"] = gpu::driver_version();
    try {
      for (const GpuInfo& card : gpu::list()) {
        machine["gpus"].push_back(
            {{"index", card.index},
             {"name", card.name},
             {"uuid", card.uuid},
             {"pci_bus_id", card.pci_bus_id},
             {"compute_capability", std::to_string(card.major) + "." + std::to_string(card.minor)},
             {"sms", card.sms},
             {"memory_bytes", card.memory_bytes},
             {"cache_bytes", card.cache_bytes}});
      }
    } catch (const Unavailable& reason) {
      machine["gpu_unavailable"] = reason.what();
    }
  }
}

}  // namespace

void print_cases(const Kernel& kernel, const std::vector<NamedCase>& cases) {
  Json list = Json::array();
  for (const NamedCase& spec : cases) {
    list.push_back({{"name", spec.name},
                    {"suite", name_of(spec.suite)},
                    {"unit", spec.unit},
                    {"ceiling", spec.ceiling},
                    {"baseline", spec.baseline_name},
                    {"definition", spec.definition},
                    {"definition_hash", stable_hash(spec.definition)},
                    {"revision", kernel.revision}});
    if (const std::optional<Size>& size = spec.facts.size) {
      list.back()["size"] = {{"value", size->value},
                             {"unit", size->unit},
                             {"family", size->family},
                             {"option", size->option},
                             {"dimensions", size->dimensions}};
    }
    add_fields(list.back()["parameters"] = Json::object(), spec.facts.parameters);
    add_fields(list.back()["limits"] = Json::object(), spec.facts.limits);
    if (spec.headline) list.back()["headline"] = true;
    if (!spec.process.empty()) list.back()["process"] = spec.process;
  }
  std::cout << text_of({{"kernel", kernel.name}, {"cases", list}}) << "\n";
}

void print_machine() {
  const CpuInfo& host = cpu::describe();
  Json machine{{"build",
                {{"version", kVersion},
                 {"compiler", kCompiler},
                 {"flags", kCompilerFlags},
                 {"cuda", kWithCuda ? kCudaVersion : ""},
                 {"cuda_architectures", kWithCuda ? kCudaArchitectures : ""},
                 {"benchmark", FLOPWISE_BENCHMARK_VERSION},
                 {"backends", {{"cuda", kWithCuda}, {"nccl", kWithNccl}}}}},
               {"cpu",
                {{"model", host.model},
                 {"cores", host.cores},
                 {"hardware_threads", host.hardware_threads},
                 {"packages", host.packages},
                 {"numa_nodes", host.numa_nodes},
                 {"cache_bytes", host.cache_bytes},
                 {"memory_bytes", host.memory_bytes},
                 {"vector_bits", 8 * kVectorBytes}}},
               {"mpi", comm::mpi_version()}};
  add_gpus(machine);
  std::cout << text_of(machine) << "\n";
}

void print_start(const std::string& name) { print_event({{"event", "start"}, {"case", name}}); }

void print_timing(const std::string& name, const std::vector<std::string>& gpu_uuids) {
  print_event({{"event", "timing"}, {"case", name}, {"gpu_uuids", gpu_uuids}});
}

void print_window(const std::string& name, const EnergyWindow& window) {
  print_event({{"event", "window"},
               {"case", name},
               {"iterations", window.iterations},
               {"seconds", window.seconds},
               {"is_sample", window.is_sample}});
}

void print_ready(const Measurement& measurement, const std::vector<std::string>& gpu_uuids) {
  const Outcome& outcome = measurement.outcome();
  if (outcome.status != Outcome::Status::measured) return print_turn(measurement, {});
  print_event({{"event", "ready"},
               {"case", measurement.spec().name},
               {"gpu_uuids", gpu_uuids},
               {"iteration_seconds", outcome.warm_iteration_seconds}});
}

void print_turn(const Measurement& measurement, const Sample& sample) {
  const std::string& name = measurement.spec().name;
  const Outcome& outcome = measurement.outcome();
  Json row{{"name", name + "/manual_time"},
           {"run_type", "iteration"},
           {"iterations", sample.iterations},
           {"real_time", 0.0},
           {"time_unit", "us"}};
  if (outcome.status == Outcome::Status::measured) {
    row["real_time"] = 1e6 * sample.seconds / static_cast<double>(sample.iterations);
    row["cpu_time"] = 1e6 * sample.cpu_seconds / static_cast<double>(sample.iterations);
    if (sample.waited) row["waited"] = *sample.waited;
    for (const auto& [counter, value] : sample.counters) add_number(row, counter, value);
    add_fields(row, outcome.fields);
  } else {
    add_reason(row, outcome);
  }
  print_event({{"event", "rows"}, {"case", name}, {"rows", Json::array({row})}});
}

void print_progress(double fraction) {
  print_event({{"event", "progress"}, {"fraction", fraction}});
}

void print_result(const Fields& result) {
  Json object = Json::object();
  add_fields(object, result);
  print_event({{"event", "result"}, {"result", object}});
}

std::unique_ptr<benchmark::BenchmarkReporter> make_stream_reporter(OutcomeOf outcome_of) {
  return std::make_unique<StreamReporter>(std::move(outcome_of), false);
}

std::unique_ptr<benchmark::BenchmarkReporter> make_json_reporter(OutcomeOf outcome_of) {
  return std::make_unique<JsonReporter>(std::move(outcome_of));
}

std::unique_ptr<benchmark::BenchmarkReporter> make_silent_reporter(OutcomeOf outcome_of) {
  return std::make_unique<StreamReporter>(std::move(outcome_of), true);
}

}  // namespace flopwise::bench
