#pragma once

#include <stdexcept>

namespace flopwise {

// The user's input or flags are at fault: exit status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// This machine or build cannot do the work, so a case is skipped. Throw it on all ranks or none.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr const char* kNoCudaBuild = "built without CUDA (no CUDA toolkit was found)";

}  // namespace flopwise
