#include "caffe/runtime/buffer_pool.hpp"

#include <gtest/gtest.h>

#include "support/errors.hpp"

namespace caffe::testing {
namespace {

constexpr Index kMebibyte = Index{1} << 20;

class BufferPoolTest : public ::testing::Test {
 protected:
  int created_ = 0;
  int released_ = 0;
  BufferPool pool_{
      nullptr,
      4096 * kMebibyte,
      {[this](Index) -> void* { return &++created_; }, [this](void*) { ++released_; }}};
};

TEST_F(BufferPoolTest, ReusesADroppedBuffer) {
  const Memory* first = pool_.Allocate(kMebibyte).get();
  EXPECT_EQ(pool_.Allocate(kMebibyte).get(), first);
  EXPECT_EQ(created_, 1);
}

TEST_F(BufferPoolTest, NeverHandsOutOneInUse) {
  const auto held = pool_.Allocate(kMebibyte);
  EXPECT_NE(pool_.Allocate(kMebibyte), held);
  EXPECT_EQ(pool_.peak_reserved_bytes(), 2 * kMebibyte);
}

TEST_F(BufferPoolTest, TrimFreesOnlyIdleBuffers) {
  const auto held = pool_.Allocate(kMebibyte);
  pool_.Allocate(kMebibyte);
  pool_.Trim();
  EXPECT_EQ(released_, 1);
  EXPECT_EQ(pool_.reserved_bytes(), kMebibyte);
}

TEST_F(BufferPoolTest, StaysBoundedWhileSizesKeepGrowing) {
  for (Index size = 1; size <= 200; ++size) pool_.Allocate(size * kMebibyte);
  EXPECT_LE(pool_.peak_reserved_bytes(), (2 * 200 + 256) * kMebibyte);
}

// As in DenseNet, where each blob is a little larger than the one that it replaces.
TEST_F(BufferPoolTest, SettlesOnARepeatedPassOfGrowingSizes) {
  const auto pass = [&] {
    std::shared_ptr<Memory> held;
    for (Index size = 1; size <= 200; ++size) held = pool_.Allocate(size * kMebibyte);
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) pass();
  const int created = created_;
  pass();
  EXPECT_EQ(created_, created);
}

TEST_F(BufferPoolTest, GivesUpIdleBuffersBeforeItFails) {
  pool_.Allocate(2000 * kMebibyte);
  const auto held = pool_.Allocate(3000 * kMebibyte);
  const std::string error = ErrorOf([&] { pool_.Allocate(2000 * kMebibyte); });
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "2000 MiB are wanted, and 3000 of 4096", error);
}

}  // namespace
}  // namespace caffe::testing
