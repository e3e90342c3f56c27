#pragma once

#include <gtest/gtest.h>

#include "comm/world.hpp"

namespace flopwise::test {

// The job that the test program runs in: one rank, or several under a launcher.
const comm::World& world();

inline const comm::Communicator& ranks() { return world().ranks(); }

}  // namespace flopwise::test

#define FLOPWISE_NEED_GPU() \
  if (!::flopwise::test::world().gpu()) GTEST_SKIP() << ::flopwise::test::world().gpu_unavailable()
