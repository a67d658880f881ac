#include "caffe/core/random.hpp"

#include <gtest/gtest.h>

#include "caffe/settings.hpp"

namespace caffe::testing {
namespace {

// Snapshots store keys and counters, so the streams must never change.
TEST(RandomTest, IsPhilox) {
  const std::array<std::uint32_t, 4> published = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
  EXPECT_EQ(RandomKey{}.Block(0), published);
}

TEST(RandomTest, ASeedRepeatsItsKeys) {
  Caffe::set_random_seed(7);
  const std::uint64_t first = DrawRandomKey().bits();
  EXPECT_NE(DrawRandomKey().bits(), first);
  Caffe::set_random_seed(7);
  EXPECT_EQ(DrawRandomKey().bits(), first);
}

}  // namespace
}  // namespace caffe::testing
