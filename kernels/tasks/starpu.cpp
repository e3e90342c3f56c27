// The runtime, on StarPU 1.3 or 1.4.
#include <fmt/format.h>
#include <omp.h>
#include <starpu.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <limits>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/gpu.hpp"
#include "core/host_buffer.hpp"
#include "tasks/environment.hpp"
#include "tasks/runtime.hpp"

#if FLOPWISE_WITH_CUDA && defined(STARPU_USE_CUDA)
#define FLOPWISE_STARPU_CUDA 1
#include "core/cuda.cuh"
#else
#define FLOPWISE_STARPU_CUDA 0
#endif

namespace flopwise::tasks {

struct Data {
  starpu_data_handle_t handle = nullptr;
};

namespace {

static_assert(Task::kMostAccesses <= STARPU_NMAXBUFS);

// StarPU drops a kind's first sample, and environment.cpp has it ask for two more.
constexpr int kCalibrationRuns = 3;

void require(int status, const char* call) {
  if (status != 0) throw std::runtime_error(fmt::format("{}: {}", call, std::strerror(-status)));
}

std::string library_version() {
  int major = 0;
  int minor = 0;
  int release = 0;
  starpu_get_version(&major, &minor, &release);
  return fmt::format("{}.{}.{}", major, minor, release);
}

std::vector<int> gpus_for([[maybe_unused]] const RuntimeOptions& options) {
  std::vector<int> devices;
#if FLOPWISE_STARPU_CUDA
  if (!options.use_gpus) return devices;
  for (const GpuInfo& card : gpu::list()) {
    const bool wanted =
        options.devices.empty() || std::ranges::count(options.devices, card.index) > 0;
    if (wanted && devices.size() < STARPU_MAXCUDADEVS) devices.push_back(card.index);
  }
#endif
  return devices;
}

starpu_conf configuration(const RuntimeOptions& options) {
  starpu_conf conf;
  require(starpu_conf_init(&conf), "starpu_conf_init");
  const std::vector<int> gpus = gpus_for(options);
  conf.ncuda = static_cast<int>(gpus.size());
  conf.use_explicit_workers_cuda_gpuid = 1;
  std::ranges::copy(gpus, conf.workers_cuda_gpuid);
  conf.nopencl = 0;
#if STARPU_MINOR_VERSION >= 4
  conf.nhip = 0;
#endif
  // Each GPU takes a core to drive it. The thread that submits then gets one too, or a GPU would
  // wait for it.
  const int spare = options.threads - (gpus.empty() ? 0 : conf.ncuda + 1);
  conf.ncpus = options.use_cpus ? std::clamp(spare, 1, STARPU_MAXCPUS) : 0;
  conf.calibrate = 2;  // Forgets what an earlier case left in the folder.
  conf.catch_signals = 0;
  return conf;
}

// Without GPUs, arrays get the huge pages that the plain versions have. With them, StarPU pins RAM.
void choose_allocator(const RuntimeOptions& options) {
  starpu_malloc_set_align(256);
  starpu_malloc_set_hooks(nullptr, nullptr);
  if (options.use_gpus) return;
  starpu_malloc_set_hooks(
      [](unsigned /*node*/, void** memory, std::size_t bytes, int /*flags*/) {
        try {
          *memory = allocate_aligned(bytes);
          return 0;
        } catch (const std::bad_alloc&) {
          return -ENOMEM;
        }
      },
      [](unsigned /*node*/, void* memory, std::size_t /*bytes*/, int /*flags*/) {
        std::free(memory);
        return 0;
      });
}

class StarPu final : public Runtime {
 public:
  explicit StarPu(const RuntimeOptions& options) {
    if (running_ != nullptr) throw std::logic_error("StarPU is already running");
    prepare_environment(options.scheduler);
    starpu_conf conf = configuration(options);
    choose_allocator(options);
    require(starpu_init(&conf), "starpu_init");
    running_ = this;
    sleep();
    model_.type = STARPU_HISTORY_BASED;
    model_.symbol = "flopwise";
    model_.footprint = [](starpu_task* task) { return task_of(task->cl_arg).kind; };
    for (int index = 0; index < static_cast<int>(starpu_worker_get_count()); ++index) {
      const bool cpu = starpu_worker_get_type(index) == STARPU_CPU_WORKER;
      workers_.push_back({index, cpu ? Backend::cpu : Backend::gpu});
    }
    counts_.resize(workers_.size());
  }
  StarPu(const StarPu&) = delete;
  StarPu& operator=(const StarPu&) = delete;

  ~StarPu() override {
    wake();
    starpu_shutdown();
    running_ = nullptr;
  }

  std::string version() const override { return library_version(); }
  std::string scheduler() const override {
    return starpu_sched_ctx_get_sched_policy(0)->policy_name;
  }
  const std::vector<Worker>& workers() const override { return workers_; }

  // StarPU's own vector can be copied from GPU to GPU. An interface without a cuda_to_cuda method
  // would go through RAM.
  DataHandle allocate(std::size_t bytes) override {
    constexpr std::size_t kElement = 256;  // StarPU 1.3 counts elements in 32 bits.
    const auto unregister = [this](Data* data) {
      wake();
      starpu_data_unregister_no_coherency(data->handle);
      sleep();
      delete data;
    };
    auto data = std::make_unique<Data>();
    starpu_vector_data_register(&data->handle, -1, 0, (bytes + kElement - 1) / kElement, kElement);
    return {data.release(), unregister};
  }

  void freeze(const DataHandle& data) override {
    starpu_data_set_sequential_consistency_flag(data->handle, 0);
  }

  void read(const DataHandle& data, std::span<std::byte> to) override {
    wake();
    require(starpu_data_acquire(data->handle, STARPU_R), "starpu_data_acquire");
    std::memcpy(to.data(), starpu_data_get_local_ptr(data->handle), to.size());
    starpu_data_release(data->handle);
    sleep();
  }

  void submit(const Task& task) override { hand_over(describe(task)); }

  void submit_to(int worker, const Task& task) override {
    starpu_task* described = describe(task);
    described->execute_on_a_specific_worker = 1;
    described->workerid = worker;
    hand_over(described);
  }

  void wait() override {
    require(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
    sleep();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  std::vector<double> calibrate(const Task& task) override {
    std::vector<int> samplers = workers_of(Backend::gpu);
    const std::vector<int> cores = workers_of(Backend::cpu);
    if (!task.gpu_only && !cores.empty()) samplers.push_back(cores.front());
    model_.benchmarking = 1;
    for (const int worker : samplers) {
      for (int run = 0; run < kCalibrationRuns; ++run) {
        submit_to(worker, task);
        wait();
      }
    }
    std::vector<double> seconds = expected_seconds(task);
    model_.benchmarking = 0;
    if (std::ranges::any_of(seconds, [](double value) { return std::isnan(value); })) {
      throw std::runtime_error("StarPU's performance model did not calibrate");
    }
    return seconds;
  }

  Usage take_usage() override {
    Usage usage;
    for (const Worker& worker : workers_) {
      (worker.backend == Backend::cpu ? usage.cpu_tasks : usage.gpu_tasks) +=
          std::exchange(counts_[worker.index].tasks, 0);
    }
    for (int bus = 0; bus < starpu_bus_get_count(); ++bus) {
      starpu_profiling_bus_info info{};
      require(starpu_bus_get_profiling_info(bus, &info), "starpu_bus_get_profiling_info");
      usage.links.push_back({node_name(starpu_bus_get_src(bus)), node_name(starpu_bus_get_dst(bus)),
                             static_cast<double>(info.transferred_bytes)});
    }
    return usage;
  }

  void fill_bytes(const Worker& worker, void* to, int byte, std::size_t bytes) const override {
    if (worker.backend == Backend::cpu) std::memset(to, byte, bytes);
#if FLOPWISE_STARPU_CUDA
    if (worker.backend == Backend::gpu) {
      FLOPWISE_CUDA(cudaMemsetAsync(to, byte, bytes, worker.stream));
    }
#endif
  }

  void copy_bytes(const Worker& worker, void* to, const void* from,
                  std::size_t bytes) const override {
    if (worker.backend == Backend::cpu) std::memcpy(to, from, bytes);
#if FLOPWISE_STARPU_CUDA
    if (worker.backend == Backend::gpu) {
      FLOPWISE_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, worker.stream));
    }
#endif
  }

 private:
  // On a cache line of its own, since each worker writes its own.
  struct alignas(64) Count {
    std::int64_t tasks = 0;
  };

  static const Task& task_of(void* argument) { return *static_cast<const Task*>(argument); }

  // What every codelet calls. An exception must not unwind through StarPU's C.
  static void execute(void** interfaces, void* argument) {
    const Task& task = task_of(argument);
    Worker worker = running_->workers_[starpu_worker_get_id()];
    std::array<void*, Task::kMostAccesses> memory{};
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
      memory[i] = reinterpret_cast<void*>(STARPU_VECTOR_GET_PTR(interfaces[i]));
    }
    // The kernels' parallel regions would otherwise start a thread for every core, in every worker.
    omp_set_num_threads(1);
#if FLOPWISE_STARPU_CUDA
    if (worker.backend == Backend::gpu) worker.stream = starpu_cuda_get_local_stream();
#endif
    try {
      task.body(worker, std::span(memory).first(task.accesses.size()));
#if FLOPWISE_STARPU_CUDA
      if (worker.backend == Backend::gpu && !task.asynchronous) gpu::synchronize(worker.stream);
#endif
    } catch (...) {
      const std::scoped_lock lock(running_->failure_mutex_);
      if (!running_->failure_) running_->failure_ = std::current_exception();
    }
    if (task.kind != 0) ++running_->counts_[worker.index].tasks;
  }

  starpu_codelet& codelet_for(const Task& task) {
    const auto [place, is_new] =
        codelets_.try_emplace({task.kind != 0, task.gpu_only, task.asynchronous});
    starpu_codelet& codelet = place->second;
    if (is_new) {
      starpu_codelet_init(&codelet);
      if (!task.gpu_only) codelet.cpu_funcs[0] = execute;
      codelet.cuda_funcs[0] = execute;
      codelet.cuda_flags[0] = task.asynchronous ? STARPU_CUDA_ASYNC : 0;
      codelet.nbuffers = STARPU_VARIABLE_NBUFFERS;
      codelet.model = task.kind != 0 ? &model_ : nullptr;
    }
    return codelet;
  }

  starpu_task* describe(const Task& task) {
    if (task.accesses.size() > Task::kMostAccesses) throw std::logic_error("too many accesses");
    starpu_task* described = starpu_task_create();
    described->cl = &codelet_for(task);
    described->cl_arg = const_cast<Task*>(&task);
    described->nbuffers = static_cast<int>(task.accesses.size());
    for (std::size_t i = 0; i < task.accesses.size(); ++i) {
      described->handles[i] = task.accesses[i].data->handle;
      described->modes[i] = task.accesses[i].mode == Mode::read ? STARPU_R : STARPU_W;
    }
    return described;
  }

  void hand_over(starpu_task* task) {
    wake();
    const int status = starpu_task_submit(task);
    // The caller's tasks may not outlive the exception, so the earlier ones must end first.
    if (status != 0) wait();
    require(status, "starpu_task_submit");
  }

  std::vector<double> expected_seconds(const Task& task) {
    starpu_task* described = describe(task);
    std::vector<double> seconds(workers_.size(), std::numeric_limits<double>::infinity());
    for (const Worker& worker : workers_) {
      if (task.gpu_only && worker.backend == Backend::cpu) continue;
      starpu_perfmodel_arch* arch =
          starpu_worker_get_perf_archtype(worker.index, STARPU_NMAX_SCHED_CTXS);
      seconds[worker.index] = 1e-6 * starpu_task_expected_length(described, arch, 0);
    }
    described->destroy = 0;
    starpu_task_destroy(described);
    return seconds;
  }

  std::string node_name(int node) const {
    for (const int worker : workers_of(Backend::gpu)) {
      if (static_cast<int>(starpu_worker_get_memory_node(worker)) == node) {
        return fmt::format("gpu{}", starpu_worker_get_devid(worker));
      }
    }
    return "ram";
  }

  void wake() {
    if (!std::exchange(awake_, true)) starpu_resume();
  }
  void sleep() {
    if (std::exchange(awake_, false)) starpu_pause();
  }

  static inline StarPu* running_ = nullptr;

  bool awake_ = true;
  std::vector<Worker> workers_;
  std::vector<Count> counts_;
  starpu_perfmodel model_{};
  std::map<std::tuple<bool, bool, bool>, starpu_codelet> codelets_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

}  // namespace

std::string why_no_runtime(bool use_gpus) {
  if (!use_gpus || FLOPWISE_STARPU_CUDA) return {};
  if (!kWithCuda) return kNoCudaBuild;
  return fmt::format("StarPU {} was built without CUDA (see docs/starpu.md)", library_version());
}

std::unique_ptr<Runtime> start_runtime(const RuntimeOptions& options) {
  if (const std::string reason = why_no_runtime(options.use_gpus); !reason.empty()) {
    throw Unavailable(reason);
  }
  auto runtime = std::make_unique<StarPu>(options);
  // StarPU only warns of a policy that it lacks, and takes its default.
  if (runtime->scheduler() != options.scheduler) {
    throw std::runtime_error(fmt::format("StarPU was asked for the scheduler {}, and runs {}",
                                         options.scheduler, runtime->scheduler()));
  }
  if (options.use_gpus && runtime->workers_of(Backend::gpu).empty()) {
    throw Unavailable("StarPU started no CUDA worker");
  }
  if (options.use_cpus && runtime->workers_of(Backend::cpu).empty()) {
    throw Unavailable("StarPU started no CPU worker");
  }
  return runtime;
}

}  // namespace flopwise::tasks
