#pragma once

#include <array>
#include <csignal>
#include <string>

namespace flopwise::comm {

// While it lives, a crash or a hang ends this process with `subject` and the cause in words, and
// the launcher then ends the other ranks. An MPI that cannot handle device memory gives no error
// code: it segfaults.
class TrialGuard {
 public:
  TrialGuard(const std::string& subject, unsigned limit_seconds);
  TrialGuard(const TrialGuard&) = delete;
  TrialGuard& operator=(const TrialGuard&) = delete;
  ~TrialGuard();

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGABRT, SIGALRM};
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace flopwise::comm
