// Blobs near 2^31 elements work or are refused, and none is wrapped.
#include <fmt/format.h>

#include "support/devices.hpp"
#include "support/files.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

std::string ErrorOfAnInput(const std::string& extents) {
  return ErrorOf([&] {
    Net<float>(FromText<NetParameter>(
        LayerText("x", "Input", "", "x", "input_param { shape { dim: [" + extents + "] } }")));
  });
}

TEST(LimitsTest, AShapeBeyondTheLimitsIsRefused) {
  EXPECT_EQ(ErrorOfAnInput("2147483647"), "");
  for (const char* extents : {"2147483648", "65536, 65536", "4294967296, 4294967296",
                              "0, 65536, 65536", "65536, 0, 65536"}) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "the limit is 2147483647", ErrorOfAnInput(extents));
  }
  std::string ones = "1";
  for (int axes = 1; axes < 32; ++axes) ones += ", 1";
  EXPECT_EQ(ErrorOfAnInput(ones), "");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "32 axes", ErrorOfAnInput(ones + ", 1"));
}

TEST(LimitsTest, NoTensorOnADeviceIsBeyondAKernelsIndices) {
  REQUIRE_DEVICE();
  const auto vast = std::make_shared<Memory>(TestDevice(), nullptr, Index{1} << 40);
  const Format format = RowMajor(DataType::kHalf);
  EXPECT_EQ(Tensor(vast, 0, {127, 1 << 24}, format).count(), 2130706432);
  EXPECT_ERROR(Tensor(vast, 0, {128, 1 << 24}, format), "too large for a device");
  EXPECT_ERROR(Tensor(vast, 1, {127, 1 << 24}, format), "too large for a device");
}

struct LargeCase {
  const char* type;
  const char* settings;
};

constexpr LargeCase kLargeCases[] = {
    {"TanH", ""},
    {"Softmax", ""},
    {"LRN", ""},
    {"BatchNorm", ""},
    {"Scale", "scale_param { bias_term: true }"},
    {"Pooling", "pooling_param { kernel_size: 3 pad: 1 }"},
    {"InnerProduct", "inner_product_param { num_output: 8 }"},
    {"Convolution", "convolution_param { num_output: 64 kernel_size: 1 }"},
    {"Convolution", "convolution_param { num_output: 64 kernel_size: 3 pad: 1 }"},
    {"Convolution", "convolution_param { num_output: 64 kernel_size: 3 pad: 1 group: 64 }"},
    {"Convolution", "convolution_param { num_output: 64 kernel_size: 5 stride: 2 }"},
};

/// A layer's result and gradient for the last of many equal images.
Values LastImagesResults(const LargeCase& layer, Index images, Precision precision) {
  const auto net =
      MakeNet("force_backward: true " + InputText("image", {1, 64, 64, 64}) +
                  LayerText("tile", "Tile", "image", "x",
                            fmt::format("tile_param {{ axis: 0 tiles: {} }}", images)) +
                  LayerText("y", layer.type, "x", "y", layer.settings) +
                  LayerText("pick", "Slice", "y", "others last",
                            fmt::format("slice_param {{ axis: 0 slice_point: {} }}", images - 1)) +
                  LayerText("drop", "Silence", "others", ""),
              TEST);
  net->KeepOnly({});
  Context ctx(TestDevice(), DataType::kFloat, precision);
  net->impl().Forward(ctx);
  Values results = ValuesOf(BlobOf(*net, "last").data());
  FillRandomly(BlobOf(*net, "last").diff(), 1);
  net->impl().Backward(ctx);
  const Values gradient = ValuesOf(BlobOf(*net, "image").diff());
  results.insert(results.end(), gradient.begin(), gradient.end());
  return results;
}

class LargestBlobTest : public ::testing::TestWithParam<LargeCase> {};

TEST_P(LargestBlobTest, GivesItsLastImageTheResultsOfASmallBatch) {
  constexpr Index kImagesAtTheLimit = 8128;
  REQUIRE_DEVICE();
  const DeviceInfo& info = TestDevice()->info();
  if (!info.is_gpu || info.global_bytes < Index{72} << 30) GTEST_SKIP() << "needs a GPU of 72 GiB";
  for (const auto& [precision, tolerance] :
       {std::pair{Precision::kFp32, 1e-4}, {Precision::kBf16, 2e-2}}) {
    EXPECT_TRUE(AllClose(LastImagesResults(GetParam(), kImagesAtTheLimit, precision),
                         LastImagesResults(GetParam(), 2, precision), tolerance));
    TestDevice()->Trim();
  }
}

INSTANTIATE_TEST_SUITE_P(, LargestBlobTest, ::testing::ValuesIn(kLargeCases), [](const auto& info) {
  return fmt::format("{}_{}", info.param.type, info.index);
});

}  // namespace
}  // namespace caffe::testing
