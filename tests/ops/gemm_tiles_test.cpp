// The implicit GEMM's choice of tile, on devices that no test machine has.
#include <gtest/gtest.h>

#include "caffe/ops/conv/implicit_gemm/tiles.hpp"

namespace caffe::ops {
namespace {

std::vector<GemmPlan> PlansOn(const DeviceInfo& device, DataType type, const std::string& text,
                              ConvDirection direction) {
  const ConvProblem problem = ConvProblem::Parse(text);
  const Tensor none;
  return RankGemmPlans(device, type, ImplicitGemm({problem, direction, none, none, none, {}}));
}

constexpr const char* kLargeLayer = "n64 c128 k128 g1 28k3s1p1d1 28k3s1p1d1";

TEST(GemmTilesTest, ASmallDeviceHasATileInEveryType) {
  const DeviceInfo device{.compute_units = 4, .max_group_size = 64, .local_bytes = 16 << 10};
  for (const DataType type : {DataType::kFloat, DataType::kDouble, DataType::kHalf}) {
    const std::vector plans = PlansOn(device, type, kLargeLayer, ConvDirection::kForward);
    EXPECT_FALSE(plans.empty()) << NameOf(type);
    for (const GemmPlan& plan : plans) EXPECT_LE(plan.tile.items(), 64);
  }
}

TEST(GemmTilesTest, OnlyASmallResultSplitsItsSum) {
  const DeviceInfo device{.compute_units = 132, .max_group_size = 1024, .local_bytes = 48 << 10};
  const auto splits = [&](ConvDirection direction) {
    return PlansOn(device, DataType::kFloat, kLargeLayer, direction).front().splits;
  };
  EXPECT_EQ(splits(ConvDirection::kForward), 1);
  EXPECT_GT(splits(ConvDirection::kWeightGradient), 8);
}

}  // namespace
}  // namespace caffe::ops
