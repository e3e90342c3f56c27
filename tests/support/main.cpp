#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "support/world.hpp"

namespace flopwise::test {
namespace {

// A rank that leaves a test early would leave the others waiting in a collective.
class EndJobOnFailure : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    const std::string file = result.file_name() != nullptr ? result.file_name() : "";
    comm::end_job(file + ":" + std::to_string(result.line_number()) + ": " + result.message(), 1);
  }
};

}  // namespace

const comm::World& world() {
  static const comm::World job({});
  return job;
}

}  // namespace flopwise::test

int main(int argc, char** argv) {
  using namespace flopwise::test;
  testing::InitGoogleTest(&argc, argv);
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (ranks().rank() != 0) delete listeners.Release(listeners.default_result_printer());
  if (ranks().size() > 1) listeners.Append(new EndJobOnFailure);
  if (world().ranks_on_gpu() > 1) {
    // NCCL takes ranks on one GPU only if it believes that they are on different hosts.
    setenv("NCCL_HOSTID", ("rank" + std::to_string(ranks().rank())).c_str(), 0);
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  }
  return RUN_ALL_TESTS();
}
