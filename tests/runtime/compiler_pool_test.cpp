#include "caffe/config.hpp"

#if CAFFE_HAS_OPENCL
#include <gtest/gtest.h>

#include <future>

#include "caffe/runtime/opencl/compiler_pool.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

using opencl::CompilerPool;

opencl::CompileJob JobThatStores(int value) {
  return {"kernel void store_value(global int* y) { *y = VALUE; }",
          "-w -DVALUE=" + std::to_string(value)};
}

TEST(CompilerPoolTest, GivesEachJobItsOwnProgram) {
  REQUIRE_DEVICE();
  CompilerPool pool(TestDevice()->info(), 2, CompilerPool::InstalledProgram());
  std::vector<std::future<std::optional<std::string>>> binaries(3);
  for (int i = 0; i < 3; ++i) {
    binaries[i] = std::async(std::launch::async, [&, i] { return pool.Compile(JobThatStores(i)); });
  }
  const cl::Device device = opencl::NumberedDevices().at(TestDevice()->info().number);
  const cl::Context context(device);
  const cl::CommandQueue queue(context, device);
  const cl::Buffer y(context, CL_MEM_READ_WRITE, sizeof(int));
  for (int i = 0; i < 3; ++i) {
    const std::optional<std::string> binary = binaries[i].get();
    ASSERT_TRUE(binary);
    cl::Kernel kernel(opencl::Compiler(context, device).Load(*binary), "store_value");
    kernel.setArg(0, y);
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1));
    int stored = -1;
    queue.enqueueReadBuffer(y, CL_TRUE, 0, sizeof(stored), &stored);
    EXPECT_EQ(stored, i);
  }
}

TEST(CompilerPoolTest, GoesOnAfterAWrongProgramAndAfterTrimming) {
  REQUIRE_DEVICE();
  CompilerPool pool(TestDevice()->info(), 1, CompilerPool::InstalledProgram());
  EXPECT_FALSE(pool.Compile({"kernel void broken(", ""}));
  EXPECT_TRUE(pool.Compile(JobThatStores(0)));
  pool.Trim();
  EXPECT_TRUE(pool.Compile(JobThatStores(0)));
}

TEST(CompilerPoolTest, LeavesTheJobToTheCallerIfNoProcessServesIt) {
  REQUIRE_DEVICE();
  DeviceInfo another = TestDevice()->info();
  another.name += " of another kind";
  EXPECT_FALSE(
      CompilerPool(another, 1, CompilerPool::InstalledProgram()).Compile(JobThatStores(0)));
  CompilerPool pool(TestDevice()->info(), 1, "/no/such/program");
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(pool.Compile(JobThatStores(0)));
}

}  // namespace
}  // namespace caffe::testing
#endif
