#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <random>
#include <thread>

#include "comm/cuda_awareness.hpp"
#include "comm/payload.hpp"
#include "comm/transports/channel.hpp"
#include "comm/transports/kinds.hpp"
#include "comm/trial_guard.hpp"
#include "support/transports.hpp"

namespace flopwise::comm {
namespace {

using test::ranks;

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
  constexpr std::size_t kSizes[] = {0, 4, 1000, 70'000, 1'300'004, 5'000'004};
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

// Ranks 0 and 1 stand for one node, and ranks 2 and 3 for another.
Communicator node_of_two() { return ranks().split(ranks().rank() / 2); }

TEST(TransportRanks, GpuStagesEveryByteBetweenNodes) {
  FLOPWISE_NEED_GPU();
  if constexpr (kWithCuda) {
    for (const Communicator& node : {Communicator{}, node_of_two()}) {
      expect_every_byte(Backend::gpu, *open_staged(ranks(), node), gpu::make_stream().get());
    }
  }
}

TEST(ChannelRanks, TakeTheMessagesWithinANodeAndLeaveTheRest) {
  const int me = ranks().rank();
  Pattern pattern;
  for (int peer = 0; peer < ranks().size(); ++peer) pattern.sends.push_back({peer, 0, 100});
  pattern.receives = pattern.sends;
  const Communicator node = node_of_two();
  const Channels channels(BoxLayout(pattern, me), ranks(), node);
  for (const std::vector<Channel>& ends : {channels.outgoing, channels.incoming}) {
    ASSERT_EQ(std::ssize(ends), node.size() - 1);
    for (const Channel& channel : ends) EXPECT_EQ(channel.parcel().peer, me ^ 1);
  }
  EXPECT_EQ(std::ssize(channels.rest.outgoing), ranks().size() - node.size());
  EXPECT_EQ(std::ssize(channels.rest.incoming), ranks().size() - node.size());
}

TEST(ChannelRanks, AreLeftToMpiByAllIfOneGetsNoMemory) {
  if (ranks().size() == 1) GTEST_SKIP() << "needs two ranks";
  const std::size_t too_long = std::size_t{1} << 60;
  Pattern pattern;
  if (ranks().rank() == 0) pattern = {{{1, 0, too_long}}, {{1, 0, 8}}};
  if (ranks().rank() == 1) pattern = {{{0, 0, 8}}, {{0, 0, too_long}}};
  const Channels channels(BoxLayout(pattern, ranks().rank()), ranks(), ranks());
  EXPECT_FALSE(channels.shared);
  EXPECT_TRUE(channels.outgoing.empty() && channels.incoming.empty());
  EXPECT_EQ(channels.rest.outgoing.size(), pattern.sends.size());
  EXPECT_EQ(channels.rest.incoming.size(), pattern.receives.size());
}

TEST(ChannelRanks, ASenderNeverOverwritesWhatASlowReceiverStillReads) {
  if (ranks().size() == 1) GTEST_SKIP() << "needs two ranks";
  constexpr std::size_t kBytes = 5000;
  constexpr std::size_t kFirstPiece = 3000;
  Pattern pattern;
  if (ranks().rank() == 0) pattern.sends.push_back({1, 7, kBytes});
  if (ranks().rank() == 1) pattern.receives.push_back({0, 7, kBytes});
  Channels channels(BoxLayout(pattern, ranks().rank()), ranks(), ranks());
  ASSERT_EQ(channels.outgoing.size() + channels.incoming.size(), ranks().rank() < 2 ? 1U : 0U);
  for (int round = 1; round <= 20; ++round) {
    const auto mark = static_cast<std::byte>(round);
    for (Channel& channel : channels.outgoing) {
      channel.begin_sending(ranks());
      std::fill_n(channel.message(), kFirstPiece, mark);
      channel.publish(kFirstPiece);
      // In the later rounds the receiver is the faster one.
      if (round > 10) std::this_thread::sleep_for(std::chrono::milliseconds(3));
      std::fill_n(channel.message() + kFirstPiece, kBytes - kFirstPiece, mark);
      channel.publish(kBytes - kFirstPiece);
    }
    for (Channel& channel : channels.incoming) {
      channel.begin_receiving();
      std::vector<std::byte> got;
      while (got.size() < kBytes) {
        const std::span<const std::byte> part = channel.poll();
        std::this_thread::sleep_for(std::chrono::microseconds(round > 10 ? 10 : 1000));
        got.insert(got.end(), part.begin(), part.end());
      }
      EXPECT_EQ(got, std::vector(kBytes, mark)) << "round " << round;
    }
  }
}

TEST(Transport, NamesGoBothWays) {
  for (const TransportKind kind : kGpuTransports) EXPECT_EQ(transport_named(name_of(kind)), kind);
  EXPECT_THROW(transport_named("pigeon"), InputError);
}

}  // namespace
}  // namespace flopwise::comm
