#include "caffe/runtime/device.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "caffe/core/transfer.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

TEST(DivisorTest, DividesExactly) {
  for (const Index divisor : {1, 2, 3, 7, 641, 65536, 1000003, INT_MAX}) {
    const Divisor magic(divisor);
    for (const Index n : {Index{0}, divisor - 1, divisor, Index{123456789}, Index{INT_MAX}}) {
      EXPECT_EQ(((n * magic.multiplier >> 32) + n) >> magic.shift, n / divisor);
    }
  }
}

TEST(DeviceTest, AnAbsentNumberIsNamed) {
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "device 99", ErrorOf([] { OpenDevice(99); }));
}

TEST(DeviceTest, AFailedBuildGivesItsLog) {
  REQUIRE_DEVICE();
  const auto refusal = TestDevice()->Refusal(
      {"core/fill.cl", "fill_elements"}, Specialization(DataType::kFloat).Define("WIDTH", 5), 1);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "float5", refusal.value_or(""));
}

TEST(DeviceTest, TracesLaunchesByScope) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  ctx.scope = "here";
  TestDevice()->BeginTrace();
  Fill(ctx, ctx.Allocate({8}, DataType::kFloat), 1);
  Fill(ctx, ctx.Allocate({0}, DataType::kFloat), 1);
  const std::vector<TracedLaunch> launches = TestDevice()->EndTrace();
  ASSERT_EQ(launches.size(), 1);
  EXPECT_EQ(launches[0].kernel, "fill_elements");
  EXPECT_EQ(launches[0].scope, "here");
}

TEST(DeviceTest, StagingDeliversEachRound) {
  REQUIRE_DEVICE();
  const Context ctx(TestDevice(), DataType::kFloat);
  const auto staging = TestDevice()->CreateStaging(sizeof(float));
  const Tensor copies = ctx.Allocate({3}, DataType::kFloat);
  for (int round = 0; round < 3; ++round) {
    const auto value = static_cast<float>(round + 1);
    std::memcpy(staging->host().data(), &value, sizeof value);
    staging->Upload();
    Transfer(ctx, {staging->buffer(), 0, {1}, copies.format()}, copies.Slice(round, 1));
    staging->Recycle();
  }
  EXPECT_EQ(ValuesOf(copies), (Values{1, 2, 3}));
}

TEST(DeviceTest, UseAfterForkIsAnError) {
  REQUIRE_DEVICE();
  Device* device = TestDevice();
  const pid_t child = fork();
  if (child == 0) {
    _exit(ErrorOf([&] { device->Allocate(4); }).find("fork") == std::string::npos ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace caffe::testing
