// What users see when a driver fails. The failures are injected by support/driver_shim.
#include "caffe/config.hpp"
#if CAFFE_HAS_OPENCL

#include <CL/cl.h>

#include <cstdlib>

#include "caffe/runtime/driver.hpp"
#include "support/devices.hpp"
#include "support/driver_shim.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

/// Opens the test device afresh, so that its pool is empty and no kernel has been built or run.
class DeviceFaultTest : public ::testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_DEVICE();
    Reopen();
  }

  void TearDown() override {
    if (device_ != nullptr) device_->Finish();
  }

  /// Each blob of the net has 3 MiB, and each layer a kernel of its own.
  void Reopen() {
    net_ = MakeNet(InputText("x", {3, 1 << 18}) + LayerText("squash", "TanH", "x", "y") +
                       LayerText("turn", "Reverse", "y", "z") +
                       LayerText("twice", "Eltwise", "x z", "sum"),
                   TEST);
    device_ = opencl::CreateDevice(TestDevice()->info());
  }

  void Enqueue() {
    Context ctx(device_.get(), DataType::kFloat);
    net_->impl().Forward(ctx);
  }

  std::string ErrorOfAPass() {
    return ErrorOf([&] {
      Enqueue();
      device_->Finish();
    });
  }

  void ExpectPassToFail(const InjectedFailure::Plan& plan,
                        std::initializer_list<const char*> parts) {
    const InjectedFailure failure(plan);
    const std::string error = ErrorOfAPass();
    for (const char* part : parts) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, error);
  }

  void ExpectPassToBeRight() {
    ASSERT_EQ(ErrorOfAPass(), "");
    const float x = net_->blob_by_name("x")->data_at({1, 0});  // The middle row stays in place.
    EXPECT_NEAR(net_->blob_by_name("sum")->data_at({1, 0}), x + std::tanh(x), 1e-5);
  }

  static constexpr const char* kSquash = R"(test.prototxt: layer "squash" (TanH))";
  static constexpr const char* kSquashKernel = "map_elements";

  std::unique_ptr<Device> device_;
  std::unique_ptr<Net<float>> net_;
};

TEST_F(DeviceFaultTest, OutOfMemoryNamesTheLayerTheSizeAndARemedyWheneverItIsReported) {
  for (const auto& [stage, size] : {std::pair{DriverStage::kAllocation, "3 MiB are wanted"},
                                    {DriverStage::kWrite, "3 MiB are wanted"},
                                    {DriverStage::kLaunch, "6 MiB are wanted"},
                                    {DriverStage::kRun, "6 MiB are wanted"}}) {
    for (const int status : {CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES}) {
      ExpectPassToFail({stage, status}, {kSquash, "out of", "memory", size, "smaller batch"});
    }
  }
  ExpectPassToBeRight();
}

TEST_F(DeviceFaultTest, IdleBuffersAreGivenBackBeforeMemoryRunsOut) {
  for (const DriverStage stage :
       {DriverStage::kAllocation, DriverStage::kWrite, DriverStage::kLaunch}) {
    constexpr Index kIdleBytes = 32 << 20;
    Reopen();
    device_->Allocate(kIdleBytes);
    const InjectedFailure once(
        {.stage = stage, .status = CL_MEM_OBJECT_ALLOCATION_FAILURE, .times = 1});
    ExpectPassToBeRight();
    EXPECT_LT(device_->statistics().reserved_bytes, kIdleBytes);
  }
}

TEST_F(DeviceFaultTest, AFailedBuildShowsItsLog) {
  ExpectPassToFail({DriverStage::kBuild, CL_BUILD_PROGRAM_FAILURE},
                   {kSquash, "map.cl", kInjectedBuildLog});
}

TEST_F(DeviceFaultTest, AKernelThatFailsInItsFirstRunIsNamedWithItsLayer) {
  ExpectPassToFail({DriverStage::kRun, CL_INVALID_COMMAND_QUEUE, kSquashKernel},
                   {kSquash, "kernel map_elements failed", "CL_INVALID_COMMAND_QUEUE"});
}

TEST_F(DeviceFaultTest, AKernelThatFailsLaterIsNamedAmongThoseSinceTheLastWait) {
  ExpectPassToBeRight();
  ExpectPassToFail({DriverStage::kRun, CL_OUT_OF_RESOURCES, kSquashKernel},
                   {kSquashKernel, "CL_OUT_OF_RESOURCES", "CAFFE_LAUNCH_BLOCKING=1"});
}

TEST_F(DeviceFaultTest, BlockingLaunchesSingleItOut) {
  setenv("CAFFE_LAUNCH_BLOCKING", "1", 1);
  Reopen();
  unsetenv("CAFFE_LAUNCH_BLOCKING");
  ExpectPassToBeRight();
  ExpectPassToFail({DriverStage::kRun, CL_OUT_OF_RESOURCES, kSquashKernel},
                   {kSquash, "kernel map_elements failed"});
}

TEST_F(DeviceFaultTest, ASteadyPassNeitherWaitsNorAllocatesNorAsksForEvents) {
  Enqueue();
  Enqueue();
  const DriverCounts before = CountDriverCalls();
  Enqueue();
  const DriverCounts after = CountDriverCalls();
  EXPECT_GT(after.launches, before.launches);
  EXPECT_EQ(after.waits, before.waits);
  EXPECT_EQ(after.events, before.events);
  EXPECT_EQ(after.allocations, before.allocations);
}

TEST_F(DeviceFaultTest, AConvolutionDoesNotUnfoldItsFrame) {
  constexpr Index kUnfoldedBytes = Index{4} * 64 * 128 * 128 * 5 * 5;
  const auto net = MakeNet(
      "force_backward: true " + InputText("x", {1, 64, 128, 128}) +
      LayerText("y", "Convolution", "x", "y",
                "loss_weight: 1 convolution_param { num_output: 8 kernel_size: 5 pad: 2 }"));
  Context ctx(device_.get(), DataType::kFloat);
  net->impl().Forward(ctx);
  net->impl().Backward(ctx);
  device_->Finish();
  EXPECT_LT(device_->statistics().peak_reserved_bytes, kUnfoldedBytes / 2);
}

TEST_F(DeviceFaultTest, EmptyBlobsLaunchNothing) {
  const auto net = MakeNet(
      "force_backward: true " + InputText("x", {0, 4, 6, 6}) +
      LayerText("conv", "Convolution", "x", "conv",
                "convolution_param { num_output: 4 kernel_size: 3 pad: 1 }") +
      LayerText("relu", "ReLU", "conv", "conv") + LayerText("sum", "Eltwise", "x conv", "sum") +
      LayerText("join", "Concat", "sum x", "join") + LayerText("lrn", "LRN", "join", "lrn") +
      LayerText("pool", "Pooling", "lrn", "pool", "pooling_param { kernel_size: 2 }") +
      DenseText("score", "pool") + LayerText("prob", "Softmax", "score", "prob"));
  Context ctx(device_.get(), DataType::kFloat);
  // Parameters are not empty, so the first pass may bring them into their format.
  net->impl().Forward(ctx);
  const DriverCounts before = CountDriverCalls();
  net->impl().Forward(ctx);
  EXPECT_EQ(CountDriverCalls().launches, before.launches);
  net->impl().Backward(ctx);
  EXPECT_EQ(net->blob_by_name("prob")->shape(), (std::vector{0, 4}));
  for (const Blob<float>* param : net->learnable_params()) EXPECT_EQ(param->asum_diff(), 0);
}

}  // namespace
}  // namespace caffe::testing

#endif  // CAFFE_HAS_OPENCL
