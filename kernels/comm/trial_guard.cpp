#include "comm/trial_guard.hpp"

#include <unistd.h>

namespace flopwise::comm {
namespace {

// Made beforehand, since a signal handler may not allocate.
std::string crash_message;
std::string hang_message;

void explain_and_exit(int signal) {
  const std::string& message = signal == SIGALRM ? hang_message : crash_message;
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  _exit(1);
}

}  // namespace

TrialGuard::TrialGuard(const std::string& subject, unsigned limit_seconds) {
  const std::string advice = "; use --transport staged, and see `flopwise doctor`\n";
  crash_message = "flopwise: " + subject + ": a trial transfer crashed" + advice;
  hang_message = "flopwise: " + subject + ": a trial transfer did not end in " +
                 std::to_string(limit_seconds) + " s" + advice;
  struct sigaction action {};
  action.sa_handler = explain_and_exit;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
  alarm(limit_seconds);
}

TrialGuard::~TrialGuard() {
  alarm(0);
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
}

}  // namespace flopwise::comm
