// The implicit GEMM's choice of tile, on devices that no test machine has.
#include <gtest/gtest.h>

#include "caffe/ops/conv/implicit_gemm/tiles.hpp"
#include "caffe/tuning/gpu_family.hpp"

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

/// With the limits that the drivers of such GPUs report, and the most sums that fit a work-item.
TEST(GemmTilesTest, UnmeasuredFamiliesGetTilesWithinTheirLimits) {
  const auto gpu = [](Vendor vendor, Index units, Index group_size, Index local_kib) {
    return DeviceInfo{.vendor = vendor,
                      .is_gpu = true,
                      .compute_units = units,
                      .max_group_size = group_size,
                      .local_bytes = local_kib << 10};
  };
  for (const auto& [device, most_sums] : {std::pair{gpu(Vendor::kAmd, 60, 256, 64), 32},
                                          {gpu(Vendor::kIntel, 96, 512, 64), 32},
                                          {gpu(Vendor::kIntel, 12, 256, 64), 32},
                                          {gpu(Vendor::kArm, 4, 384, 32), 16},
                                          {gpu(Vendor::kArm, 2, 64, 16), 16},
                                          {gpu(Vendor::kOther, 8, 256, 32), 32}}) {
    SCOPED_TRACE(tuning::DescribeDefaults(device));
    EXPECT_TRUE(tuning::DescribeDefaults(device).ends_with("(unmeasured)"));
    for (const ConvDirection direction :
         {ConvDirection::kForward, ConvDirection::kDataGradient, ConvDirection::kWeightGradient}) {
      Index largest = 0;
      for (const auto& [tile, splits, cost] :
           PlansOn(device, DataType::kFloat, kLargeLayer, direction)) {
        EXPECT_LE(tile.items(), device.max_group_size);
        EXPECT_LE(2 * tile.depth * (tile.rows + tile.columns) * 4, device.local_bytes);
        largest = std::max(largest, tile.item_rows * tile.item_columns);
      }
      EXPECT_EQ(largest, most_sums);
    }
  }
}

TEST(GemmTilesTest, IntelsExecutionUnitsAreNotCores) {
  DeviceInfo device{.vendor = Vendor::kIntel, .is_gpu = true, .compute_units = 96};
  EXPECT_EQ(tuning::CoresOf(device), 6);
  device.is_gpu = false;
  EXPECT_EQ(tuning::CoresOf(device), 96);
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
