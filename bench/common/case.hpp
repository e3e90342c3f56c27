// What a kernel tells the timing loop. A bench file fills in a Kernel and calls bench::run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "comm/footprint.hpp"
#include "comm/transport.hpp"
#include "comm/world.hpp"
#include "core/backend.hpp"
#include "core/check.hpp"
#include "core/error.hpp"

namespace flopwise::bench {

// Named values for a row or a result, in order. Units go in the names.
using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<double>>;
using Fields = std::vector<std::pair<std::string, Value>>;

// Where a case or an evaluation runs.
class Context {
 public:
  Context(const comm::World& job, Backend on, Precision in, comm::TransportKind kind,
          bool may_skip = false)
      : world(job),
        ranks(job.ranks()),
        backend(on),
        precision(in),
        kind_(kind),
        may_skip_(may_skip) {}

  // Opened at the first call, which is collective. Rows record the transport if it was opened.
  // One that does not work skips a case that names it, and is refused where the user named it.
  comm::Transport& transport() {
    try {
      transport_ = &world.transport(backend, kind_);
    } catch (const Unavailable& reason) {
      if (may_skip_) throw;
      throw InputError(reason.what());
    }
    return *transport_;
  }
  const comm::Transport* opened_transport() const { return transport_; }

  const comm::World& world;
  const comm::Communicator& ranks;
  const Backend backend;
  const Precision precision;
  std::vector<int> devices;  // As --device gave them, for a case that drives several GPUs.

 private:
  comm::TransportKind kind_;
  bool may_skip_;
  comm::Transport* transport_ = nullptr;
};

// The mean work of one iteration, over all ranks.
struct Work {
  double items = 0;
  double bytes = 0;  // Needed with the triad ceiling.
  double flops = 0;  // Needed with the fma ceiling.
  // Other figures of the run. They go into its row as they are.
  std::vector<std::pair<std::string, double>> figures = {};
  // Like `items`, these go into the row multiplied by the iterations in a second.
  std::vector<std::pair<std::string, double>> rates = {};
};

// A case that has been set up. The loop calls each member on every rank, so they may be collective.
// Each repetition is reset, run, check, work.
class Trial {
 public:
  virtual ~Trial() = default;

  // Untimed. Restores the inputs and poisons the outputs, and returns when that is done.
  virtual void reset() = 0;
  // Timed. Returns when the device has finished. The count is the same on every rank.
  virtual void run(std::int64_t iterations) = 0;
  // The longest run whose output can still be checked tightly. The loop cuts longer ones up.
  virtual std::int64_t most_iterations() const { return std::numeric_limits<std::int64_t>::max(); }
  // For a case whose one iteration may take many seconds: warms up on a part of it, and returns the
  // seconds that the whole should take. They must be the same on every rank.
  virtual std::optional<double> rehearse() { return std::nullopt; }
  // Untimed. Judges the output of the last run. The rank with the worst result counts.
  virtual Check check() = 0;
  // Of the last run.
  virtual Work work() = 0;
  // Untimed, and called once, after the first checked run. Rank 0's fields go into every row. It
  // may run the kernel again: stage times go here, as stage_<name>_seconds.
  virtual Fields details() { return {}; }
};

enum class Suite { smoke, quick, full };

using comm::Footprint;

// How large a case is, so that the harness can set it beside the same problem at other sizes.
struct Size {
  std::int64_t value = 0;
  std::string unit;         // What `value` counts: "starting electrons", "cells along an edge".
  std::string family;       // A kernel's cases of one family differ only in size.
  std::string option = {};  // The key of the option that gives `value`, unless the workload does.
  int dimensions = 1;       // The work grows as this power of `value`.
};

// What the harness's models need to know of a case. Its hash does not cover this.
struct Facts {
  std::optional<Size> size = {};
  Fields parameters = {};
  Fields limits = {};  // most_size is the largest size that the kernel takes.
};

struct Case {
  std::string kernel = {};  // In its name, where that is not the binary's own.
  std::string workload;
  Precision precision = Precision::fp64;
  Backend backend = Backend::cpu;
  bool hybrid = false;  // CPU cores work beside the GPU backend, and the name says so.
  std::vector<std::string> options = {};  // "key:value", at the end of the name.
  // Adds transport:<name> to the name, and skips the case where that transport does not work.
  std::optional<comm::TransportKind> transport = {};
  Suite suite = Suite::full;  // The smallest that holds it.
  // Cards are compared on it, so the harness times it even where it takes longer than planned.
  bool headline = false;
  bool metered = false;  // Whether the harness may ask for a long run, to read the GPU's energy.
  std::string unit;      // What items_per_second counts.
  std::string ceiling = {};   // "triad", "fma" or none.
  bool weak_scaling = false;  // Whether the work grows with the ranks.
  // Everything that decides the work and its error limit. Results compare only if it is the same.
  std::string definition;
  Facts facts = {};
  // The options of a case that does the same without communication or a task runtime, if any.
  std::optional<std::vector<std::string>> baseline = {};
  // The harness runs only cases with the same label in one process.
  std::string process = {};
  // Timed runs are a multiple of this long, for work that comes round every so many iterations.
  std::int64_t iteration_multiple = 1;
  Footprint footprint = {};
  std::string footprint_cause = {};  // What makes it large, for the message that it does not fit.
  // Sets the case up. Collective. May throw Unavailable to skip it.
  std::function<std::unique_ptr<Trial>(Context&)> make = {};
};

// A flag of the kernel's own. Its target is written before any case or evaluation is made, and
// keeps its value where the flag is not given. Numbers are finite.
struct Flag {
  std::string name;  // "--field-td"
  std::variant<std::string*, double*, std::int64_t*, bool*> target;
  std::string help;
  bool required = false;
};

struct EvalRequest {
  Context& context;
  std::uint64_t seed;
  std::function<void(double fraction)> progress;  // Any rank may call it; rank 0's calls count.
};

// `eval <name>`: the physics, untimed. It runs on every rank, and rank 0's fields are the result.
struct Evaluation {
  std::string name;
  std::string help;
  std::vector<Flag> flags;
  std::function<Fields(const EvalRequest&)> evaluate;
};

struct Kernel {
  std::string name;
  int revision = 1;  // Raise it with any change that moves the timings.
  std::vector<Flag> flags = {};
  // Must be quick, and must not need MPI or a GPU. May throw InputError.
  std::function<std::vector<Case>(int ranks)> cases;
  std::vector<Evaluation> evaluations = {};
};

// The whole of a bench binary's main.
int run(int argc, char** argv, const Kernel& kernel);

}  // namespace flopwise::bench
