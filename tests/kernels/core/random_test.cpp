#include "core/random.hpp"

#include <gtest/gtest.h>

namespace flopwise {
namespace {

using Words = std::array<std::uint32_t, 4>;

Words scalar(const Words& counter, std::uint64_t key) {
  return philox(counter[0], counter[1], counter[2], counter[3], PhiloxKey(key));
}

// The known-answer vectors that come with Random123.
TEST(Philox, GivesThePublishedVectors) {
  EXPECT_EQ(scalar({0, 0, 0, 0}, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(scalar({~0U, ~0U, ~0U, ~0U}, ~0ULL),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(scalar({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

template <class Integer>
void expect_lanes_match_scalars() {
  constexpr std::uint64_t kKey = 0xfedcba9876543210;
  const auto counter_of = [](int lane) {
    return scalar({static_cast<std::uint32_t>(lane), 0, 0, 0}, 1);
  };
  std::array<Lanes<Integer>, 4> counter{};
  for (int lane = 0; lane < kLanes<Integer>; ++lane) {
    for (int i = 0; i < 4; ++i) counter[i][lane] = counter_of(lane)[i];
  }
  const auto words = philox(counter[0], counter[1], counter[2], counter[3], PhiloxKey(kKey));
  for (int lane = 0; lane < kLanes<Integer>; ++lane) {
    for (int i = 0; i < 4; ++i) EXPECT_EQ(words[i][lane], scalar(counter_of(lane), kKey)[i]);
  }
}

TEST(Philox, LanesMatchScalars) {
  expect_lanes_match_scalars<std::uint32_t>();
  expect_lanes_match_scalars<std::uint64_t>();
}

TEST(OpenUnit, IsSymmetricAndNeverReachesTheEnds) {
  EXPECT_EQ(open_unit<float>(0U), 0x1p-24F);
  EXPECT_EQ(open_unit<float>(~0U), 1 - 0x1p-24F);
  EXPECT_EQ(open_unit<double>(std::uint64_t{0}), 0x1p-33);
  EXPECT_EQ(open_unit<double>(std::uint64_t{~0U}), 1 - 0x1p-33);
}

}  // namespace
}  // namespace flopwise
