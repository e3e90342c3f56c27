#include "tasks/environment.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace flopwise::tasks {
namespace {

class PrivateFolder {
 public:
  PrivateFolder() {
    const char* parent = std::getenv("TMPDIR");
    const std::string home = parent != nullptr && *parent != '\0' ? parent : "/tmp";
    path_ = home + "/flopwise-starpu-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(),
                              "cannot make a folder for StarPU's models in " + home);
    }
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const char* path() const { return path_.c_str(); }

 private:
  std::string path_;
};

}  // namespace

void prepare_environment(const std::string& scheduler) {
  static const PrivateFolder folder;
  for (const char* name : {"STARPU_NCPU", "STARPU_NCPUS", "STARPU_NCUDA", "STARPU_NOPENCL",
                           "STARPU_NHIP", "STARPU_WORKERS_CUDAID", "STARPU_NWORKER_PER_CUDA",
                           "STARPU_CALIBRATE", "STARPU_PERF_MODEL_PATH", "STARPU_SCHED_LIB"}) {
    unsetenv(name);
  }
  setenv("STARPU_SCHED", scheduler.c_str(), 1);
  // Without the first, StarPU would also look for models in the user's home.
  setenv("STARPU_HOME", folder.path(), 1);
  setenv("STARPU_PERF_MODEL_DIR", folder.path(), 1);
  // Ten samples of a large batch would take seconds, and one odd sample would void the others.
  setenv("STARPU_CALIBRATE_MINIMUM", "2", 1);
  setenv("STARPU_HISTORY_MAX_ERROR", "100000000", 1);
  setenv("STARPU_WORKERS_GETBIND", "1", 0);  // Keeps to the cores that the job was given.
  setenv("STARPU_SILENT", "1", 0);
}

}  // namespace flopwise::tasks
