// The state of the process that StarPU reads when it starts.
#pragma once

#include <string>

namespace flopwise::tasks {

// Drops the variables that would make a case other than its name says, and points StarPU to a
// folder for its models that is this process's alone and ends with it. Other variables stay the
// user's.
void prepare_environment(const std::string& scheduler);

}  // namespace flopwise::tasks
