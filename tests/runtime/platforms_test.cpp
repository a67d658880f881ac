// Finding NVIDIA's driver, for which mock_driver.cpp stands in.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>

#include "caffe/config.hpp"
#include "support/command.hpp"

#if CAFFE_HAS_OPENCL

namespace caffe::testing {
namespace {

/// Whether there is a device, and so the exit status, depends on the machine.
std::string QueryBesideMockDriver(std::string_view variables) {
  CaffeProcess query("device_query", fmt::format("-u OCL_ICD_VENDORS LD_LIBRARY_PATH={} {}",
                                                 CAFFE_MOCK_DRIVER_FOLDER, variables));
  EXPECT_NE(query.Finish(), -1) << query.output();
  return query.output();
}

TEST(NvidiaDriverTest, IsListedOnceWhetherRegisteredOrNot) {
  // The registering file of the second case lies beside the mock.
  for (const char* variables : {"", "OPENCL_VENDOR_PATH=" CAFFE_MOCK_DRIVER_FOLDER}) {
    const std::string output = QueryBesideMockDriver(variables);
    EXPECT_NE(output.find(": Mock GPU"), std::string::npos) << output;
    EXPECT_EQ(output.find(": Mock GPU"), output.rfind(": Mock GPU")) << output;
  }
}

TEST(NvidiaDriverTest, StaysOutWhenTheUserChoosesOthers) {
  const std::string output = QueryBesideMockDriver("OCL_ICD_VENDORS=absent.icd");
  EXPECT_EQ(output.find("Mock GPU"), std::string::npos) << output;
}

TEST(NvidiaDriverTest, AsksToBeRegisteredIfOnlyTheLoaderCanSetItUp) {
  const std::string output =
      QueryBesideMockDriver("OPENCL_VENDOR_PATH=absent MOCK_ICD_VERSION_2=1");
  EXPECT_EQ(output.find("Mock GPU"), std::string::npos) << output;
  ExpectLines(output, {"libnvidia-opencl.so.1 works only once it is registered"});
}

}  // namespace
}  // namespace caffe::testing

#endif  // CAFFE_HAS_OPENCL
