// What the task graphs need of StarPU. Only starpu.cpp sees its headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/backend.hpp"

namespace flopwise::tasks {

inline constexpr std::array<std::string_view, 6> kSchedulers{"eager", "lws",    "dm",
                                                             "dmda",  "peager", "pheft"};

// One CPU core, or one GPU.
struct Worker {
  int index = 0;  // In Runtime::workers().
  Backend backend = Backend::cpu;
  StreamHandle stream = nullptr;
};

// Memory that the runtime allocates and moves to wherever a task needs it. It has no value until a
// task has written it, and must not outlive the runtime.
struct Data;
using DataHandle = std::shared_ptr<Data>;

enum class Mode { read, write };

// A task waits for the earlier ones that write what it uses, or read what it writes.
struct Access {
  DataHandle data;
  Mode mode;
};

// Work that may be submitted many times. It must stay where it is until the runtime has waited.
struct Task {
  static constexpr std::size_t kMostAccesses = 8;

  std::vector<Access> accesses;
  // `memory` holds each access's address on the worker, aligned to 256 bytes.
  std::function<void(const Worker& worker, std::span<void* const> memory)> body;
  // Tasks of one kind take equally long, and share an entry of the performance model. Kind 0 is
  // set-up and checks, which are neither modelled nor counted.
  std::uint32_t kind = 0;
  bool gpu_only = false;
  // Whether the body only queues work on a GPU worker's stream, so that the next may be queued too.
  bool asynchronous = false;
};

struct Placed {
  int worker;
  Task task;
};

struct Link {
  std::string from;  // "ram", or "gpu" and the device's number.
  std::string to;
  double bytes = 0;
};

struct Usage {
  std::int64_t cpu_tasks = 0;
  std::int64_t gpu_tasks = 0;
  std::vector<Link> links;
};

// Workers spin while they look for tasks, so they are awake only from a submit() to the next
// wait().
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual std::string version() const = 0;
  // The policy in force, as StarPU names it.
  virtual std::string scheduler() const = 0;
  virtual const std::vector<Worker>& workers() const = 0;

  virtual DataHandle allocate(std::size_t bytes) = 0;
  // Declares that no task will write it again, which spares its readers the search for
  // dependencies.
  virtual void freeze(const DataHandle& data) = 0;
  // Copies its start to the host. Call it after wait().
  virtual void read(const DataHandle& data, std::span<std::byte> to) = 0;

  // Leaves the choice of worker to the scheduler.
  virtual void submit(const Task& task) = 0;
  virtual void submit_to(int worker, const Task& task) = 0;
  // Returns when every task is done, and throws what the first one to fail threw.
  virtual void wait() = 0;

  // Runs `task` on each GPU and on one core until its kind is modelled, and returns the seconds
  // that the model expects on each worker: infinity where it may not run. The model learns only
  // here.
  virtual std::vector<double> calibrate(const Task& task) = 0;
  // Since the last call.
  virtual Usage take_usage() = 0;

  // For a task's body. On a GPU, both are queued on the worker's stream.
  virtual void fill_bytes(const Worker& worker, void* to, int byte, std::size_t bytes) const = 0;
  virtual void copy_bytes(const Worker& worker, void* to, const void* from,
                          std::size_t bytes) const = 0;

  // The indices of the workers of one backend.
  std::vector<int> workers_of(Backend backend) const {
    std::vector<int> indices;
    for (const Worker& worker : workers()) {
      if (worker.backend == backend) indices.push_back(worker.index);
    }
    return indices;
  }

  // These two also wait.
  void run(const std::vector<Placed>& tasks) {
    for (const Placed& placed : tasks) submit_to(placed.worker, placed.task);
    wait();
  }
  void run_on_every_worker(const Task& task) {
    for (const Worker& worker : workers()) submit_to(worker.index, task);
    wait();
  }
};

struct RuntimeOptions {
  std::string scheduler;
  bool use_cpus = true;
  bool use_gpus = false;
  int threads = 1;                // The cores to use, those that drive the GPUs included.
  std::vector<int> devices = {};  // Empty means all.
};

// One at a time in a process, and before anything is allocated on a GPU: StarPU resets the GPUs
// when it first starts. Throws Unavailable without StarPU, or without the workers asked for.
std::unique_ptr<Runtime> start_runtime(const RuntimeOptions& options);

// Why this build has no runtime with these workers. Empty if it has.
std::string why_no_runtime(bool use_gpus);

}  // namespace flopwise::tasks
