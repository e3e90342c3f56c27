#include <unistd.h>

#include <cmath>
#include <csignal>
#include <map>
#include <random>

#include "comm/binding.hpp"
#include "comm/cuda_awareness.hpp"
#include "comm/payload.hpp"
#include "comm/trial_guard.hpp"
#include "support/transports.hpp"

namespace flopwise::comm {
namespace {

using test::ranks;

Environment with(const std::map<std::string, std::string>& variables) {
  return [variables](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  };
}

TEST(Binding, PrefersMpirunsLocalRankToSlurms) {
  EXPECT_EQ(local_rank(with({{"OMPI_COMM_WORLD_LOCAL_RANK", "3"}, {"SLURM_LOCALID", "0"}}))->rank,
            3);
  EXPECT_EQ(local_rank(with({{"SLURM_LOCALID", "5"}}))->rank, 5);
  EXPECT_FALSE(local_rank(with({{"MPI_LOCALRANKID", "2x"}, {"SLURM_LOCALID", ""}})));
}

TEST(Binding, ABatchScriptIsNoLauncher) {
  EXPECT_FALSE(started_by_launcher(with({{"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"}})));
  EXPECT_TRUE(started_by_launcher(with({{"SLURM_PROCID", "0"}, {"PMIX_RANK", "0"}})));
}

TEST(Binding, EightRanksTakeEightGpus) {
  for (int rank = 0; rank < 8; ++rank) {
    EXPECT_EQ(device_for(rank, 8, {}), rank);
    EXPECT_EQ(device_for(rank, 1, {}), 0);
    EXPECT_EQ(device_for(rank, 8, {6, 2}), rank % 2 == 0 ? 6 : 2);
  }
  EXPECT_THROW(device_for(0, 2, {0, 2}), InputError);
  EXPECT_THROW(device_for(0, 2, {-1}), InputError);
}

TEST(Binding, CoreSharesAreEqualAndApart) {
  const std::vector<Core> cores{{0, 8}, {1, 9}, {2, 10}, {3, 11}, {4, 12}};
  EXPECT_EQ(core_share(cores, 0, 1), cores);
  EXPECT_EQ(core_share(cores, 0, 2), (std::vector<Core>{{0, 8}, {1, 9}}));
  EXPECT_EQ(core_share(cores, 1, 2), (std::vector<Core>{{2, 10}, {3, 11}}));
  EXPECT_EQ(core_share(cores, 6, 7), (std::vector<Core>{{1, 9}}));
}

TEST(BindingRanks, GpuContextIsOnTheOwnCardOnly) {
  FLOPWISE_NEED_GPU();
  if constexpr (kWithCuda) {
    EXPECT_EQ(gpu::open_contexts(), std::vector{test::world().gpu()->index});
  }
}

TEST(Binding, WrongCardMessageSaysHowToRebuild) {
  GpuInfo card;
  card.name = "Tesla T4";
  card.major = 7;
  card.minor = 5;
  const std::string message = wrong_architecture_message("86,90", card);
  EXPECT_TRUE(message.starts_with("built for sm_86, sm_90, but GPU 0 (Tesla T4) is sm_75"))
      << message;
  EXPECT_NE(message.find("-DCMAKE_CUDA_ARCHITECTURES=75"), std::string::npos);
}

TEST(CudaAwareness, OnlyAClaimOrAProofAllowsDeviceMemory) {
  CudaAwareness mpi;
  EXPECT_NE(objection_to(mpi).find("does not support"), std::string::npos);
  mpi.claimed = mpi.built_in = true;
  EXPECT_EQ(objection_to(mpi), "");
  mpi.proven = false;
  EXPECT_NE(objection_to(mpi).find("failed a trial"), std::string::npos);
  mpi.switched_on = false;
  EXPECT_NE(objection_to(mpi).find("switched off"), std::string::npos);
  mpi.claimed = false;
  mpi.proven = true;
  EXPECT_EQ(objection_to(mpi), "");
}

TEST(TrialGuardDeathTest, PutsACrashAndAHangIntoWords) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto guarded = [](bool crash) {
    const TrialGuard guard("transport x", 1);
    if (crash) std::raise(SIGSEGV);
    pause();
  };
  EXPECT_EXIT(guarded(true), testing::ExitedWithCode(1), "transport x: a trial transfer crashed");
  EXPECT_EXIT(guarded(false), testing::ExitedWithCode(1), "did not end in 1 s");
}

TEST(CommunicatorRanks, Collectives) {
  const int me = ranks().rank();
  const int count = ranks().size();
  EXPECT_EQ(ranks().sum(me + 1), count * (count + 1) / 2);
  EXPECT_EQ(ranks().max(me), count - 1);
  EXPECT_TRUE(std::isnan(ranks().max(me == count - 1 ? std::nan("") : 1.0)));
  EXPECT_FALSE(ranks().all(me != count - 1));
  EXPECT_EQ(ranks().first_reason(me == count - 1 ? "last" : ""), "last");
  EXPECT_EQ(ranks().gather_strings(std::string(me, 'x')).back(), std::string(count - 1, 'x'));
  EXPECT_EQ(ranks().split(me % 2).size(), (count + 1 - me % 2) / 2);

  std::vector<double> values{1.0, static_cast<double>(me)};
  ranks().sum(std::span(values));
  EXPECT_EQ(values, (std::vector{1.0 * count, 0.5 * count * (count - 1)}));
  std::vector<int> sent(me == 0 ? 3 : 0, 7);
  ranks().broadcast(sent);
  EXPECT_EQ(sent, std::vector(3, 7));
}

TEST(Payload, WrongBytesAreCounted) {
  std::vector<std::byte> data(64);
  write_payload(Backend::cpu, data.data(), data.size(), 5, nullptr);
  EXPECT_EQ(wrong_bytes(Backend::cpu, data.data(), data.size(), 5, nullptr), 0U);
  EXPECT_GT(wrong_bytes(Backend::cpu, data.data(), data.size(), 6, nullptr), 48U);
  data[63] ^= std::byte{1};
  EXPECT_EQ(wrong_bytes(Backend::cpu, data.data(), data.size(), 5, nullptr), 1U);
}

// One-way and empty messages, messages to oneself, and some long enough to be cut into pieces.
Pattern random_pattern(unsigned seed) {
  constexpr std::size_t kSizes[] = {0, 4, 1000, 70'000, 1'300'004};
  std::mt19937 random(seed);
  Pattern pattern;
  for (int tag = 8; tag > 0; --tag) {
    const int from = static_cast<int>(random() % ranks().size());
    const int to = static_cast<int>(random() % ranks().size());
    const std::size_t bytes = kSizes[random() % std::size(kSizes)];
    if (from == ranks().rank()) pattern.sends.push_back({to, tag, bytes});
    if (to == ranks().rank()) pattern.receives.insert(pattern.receives.begin(), {from, tag, bytes});
  }
  return pattern;
}

void expect_every_byte(Backend backend, Transport& transport, StreamHandle stream) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Pattern pattern = random_pattern(seed);
    const auto exchange = transport.make_exchange(pattern);
    for (int round = 0; round < 3; ++round) {
      exchange->open(stream);
      for (std::size_t i = 0; i < pattern.sends.size(); ++i) {
        const Message& send = pattern.sends[i];
        write_payload(backend, exchange->outbox(i), send.bytes, 10 * send.tag + round, stream);
      }
      exchange->start(stream);
      exchange->finish(stream);
      for (std::size_t i = 0; i < pattern.receives.size(); ++i) {
        const Message& receive = pattern.receives[i];
        ASSERT_EQ(wrong_bytes(backend, exchange->inbox(i), receive.bytes, 10 * receive.tag + round,
                              stream),
                  0U)
            << "seed " << seed;
      }
    }
  }
}

TEST(TransportRanks, DeliversEveryByte) {
  expect_every_byte(Backend::cpu, *open_transport(ranks(), Backend::cpu), nullptr);
}

TEST(TransportRanks, GpuDeliversEveryByte) {
  FLOPWISE_NEED_GPU();
  if constexpr (kWithCuda) {
    test::for_each_gpu_transport([](Transport& transport) {
      expect_every_byte(Backend::gpu, transport, gpu::make_stream().get());
    });
  }
}

TEST(Transport, NamesGoBothWays) {
  for (const TransportKind kind : kGpuTransports) EXPECT_EQ(transport_named(name_of(kind)), kind);
  EXPECT_THROW(transport_named("pigeon"), InputError);
}

}  // namespace
}  // namespace flopwise::comm
