#include "caffe/core/placement.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "caffe/core/random.hpp"

namespace caffe {
namespace {

TEST(PlacementTest, AChainTakesTwoBuffers) {
  const Lifetime chain[] = {{100, 0, 1}, {400, 1, 2}, {100, 2, 3}, {300, 3, 4}};
  EXPECT_EQ(Placement(chain).buffer_bytes(), (std::vector<Index>{400, 100}));
}

TEST(PlacementTest, AGivenBufferServesOnlyAfterItsLastUse) {
  const Lifetime values[] = {{100, Lifetime::kBefore, 2}, {50, 2, 3}, {80, 3, 4}};
  EXPECT_EQ(Placement(values).buffer_of(), (std::vector{0, 1, 0}));
}

TEST(PlacementTest, ASmallSurvivorDoesNotTieUpALargeBuffer) {
  const Lifetime values[] = {{1000, 0, 1}, {10, 2, Lifetime::kBeyond}};
  EXPECT_EQ(Placement(values).buffer_bytes(), (std::vector<Index>{1000, 10}));
}

TEST(PlacementTest, AValueIsProlongedOnlyIntoMemoryThatIsThere) {
  const Lifetime values[] = {{200, 0, 1}, {100, 0, 1}, {100, 2, 3}, {200, 4, 5}};
  Placement placement(values);
  EXPECT_EQ(placement.buffer_of(), (std::vector{0, 1, 1, 0}));
  EXPECT_TRUE(placement.TryProlong(1, 5));
  EXPECT_EQ(placement.buffer_of(), (std::vector{0, 1, 0, 0}));
  EXPECT_FALSE(placement.TryProlong(0, 2));
}

TEST(PlacementTest, ValuesThatShareABufferFitAndNeverMeet) {
  for (std::uint32_t seed = 0; seed < 50; ++seed) {
    RandomSequence random({seed, 0});
    std::vector<Lifetime> values(60);
    for (Lifetime& value : values) {
      const int first = static_cast<int>(random.Below(40)) - 1;
      const int last = first + static_cast<int>(random.Below(8));
      value = {1 + random.Below(1000), first, random.Below(8) == 0 ? Lifetime::kBeyond : last};
    }
    Placement placement(values);
    const std::vector<Index> buffers = placement.buffer_bytes();
    for (int i = 0; i < 60; i += 3) {
      if (placement.TryProlong(i, 30)) values[i].last = std::max(values[i].last, 30);
    }
    ASSERT_EQ(placement.buffer_bytes(), buffers) << seed;
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_GE(placement.buffer_bytes()[placement.buffer_of()[i]], values[i].bytes) << seed;
      for (size_t j = 0; j < i; ++j) {
        const bool meet = values[i].first <= values[j].last && values[j].first <= values[i].last;
        ASSERT_FALSE(meet && placement.buffer_of()[i] == placement.buffer_of()[j]) << seed;
      }
    }
  }
}

}  // namespace
}  // namespace caffe
