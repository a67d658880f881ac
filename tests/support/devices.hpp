#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "caffe/core/context.hpp"

namespace caffe::testing {

/// The device whose number the test binary was given (default 0); null if there is none.
Device* TestDevice();

/// Contexts on the test device: fp32, bf16, fp16, and double and tf32 where it has them.
std::vector<Context> DeviceContexts();

/// The host, and the test device if there is one, in float.
std::vector<Context> FloatContexts();

}  // namespace caffe::testing

/// Reports the test as skipped when there is no OpenCL device.
#define REQUIRE_DEVICE() \
  if (::caffe::testing::TestDevice() == nullptr) GTEST_SKIP() << "no OpenCL device"
