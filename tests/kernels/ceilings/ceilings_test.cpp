#include "ceilings/ceiling.hpp"
#include "support/transports.hpp"

namespace flopwise::ceilings {
namespace {

using test::ranks;

// The planted fault is work that was not done.
void expect_check_to_need_the_run(Ceiling& ceiling) {
  ceiling.reset();
  EXPECT_FALSE(ranks().all(ceiling.check(3).passed()));
  ceiling.run(3);
  EXPECT_EQ(ceiling.error(3), 0);
  ceiling.reset();
  EXPECT_FALSE(ranks().all(ceiling.check(3).passed()));
}

void expect_checked_limits(Backend backend) {
  for (const Precision precision : kPrecisions) {
    const auto triad = make_triad(backend, precision, 3 << 12);
    EXPECT_EQ(triad->items(), (3 << 12) / static_cast<double>(size_of(precision)));
    expect_check_to_need_the_run(*triad);
    expect_check_to_need_the_run(*make_fma(backend, precision));
    const auto launch = make_launch(backend, precision);
    expect_check_to_need_the_run(*launch);
    launch->run(2);
    EXPECT_FALSE(launch->check(3).passed());
  }
}

void expect_checked_link(Backend backend, comm::Transport& transport) {
  const auto link = make_rank_link(backend, transport, {ranks().size() - 1, 0}, 600'004);
  EXPECT_EQ(ranks().sum(link->items()), 2);
  expect_check_to_need_the_run(*link);
}

TEST(Ceilings, AreChecked) { expect_checked_limits(Backend::cpu); }

TEST(Ceilings, AreCheckedOnTheGpu) {
  FLOPWISE_NEED_GPU();
  expect_checked_limits(Backend::gpu);
  expect_check_to_need_the_run(*make_host_link(Direction::host_to_device, 1004));
  expect_check_to_need_the_run(*make_host_link(Direction::device_to_host, 1004));
}

TEST(LinkRanks, IsChecked) {
  if (ranks().size() == 1) GTEST_SKIP() << "needs two ranks";
  expect_checked_link(Backend::cpu, *comm::open_transport(ranks(), Backend::cpu));
}

TEST(LinkRanks, IsCheckedOnTheGpu) {
  FLOPWISE_NEED_GPU();
  if (ranks().size() == 1) GTEST_SKIP() << "needs two ranks";
  test::for_each_gpu_transport(
      [](comm::Transport& transport) { expect_checked_link(Backend::gpu, transport); });
}

}  // namespace
}  // namespace flopwise::ceilings
