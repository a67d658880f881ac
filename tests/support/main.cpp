// test_all.testbin [gtest flags] [DEVICE]
#include <glog/logging.h>
#include <gtest/gtest.h>

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string_view>

#include "caffe/error.hpp"
#include "caffe/settings.hpp"
#include "support/devices.hpp"

namespace caffe::testing {

Device* TestDevice() { return ListDevices().empty() ? nullptr : &OpenDevice(Caffe::device()); }

std::vector<Context> FloatContexts() {
  std::vector<Context> contexts{Context::Host(DataType::kFloat)};
  if (TestDevice() != nullptr) contexts.emplace_back(TestDevice(), DataType::kFloat);
  return contexts;
}

std::vector<Context> DeviceContexts() {
  Device* device = TestDevice();
  std::vector<Context> contexts;
  for (const Precision precision : {Precision::kFp32, Precision::kBf16, Precision::kFp16}) {
    contexts.emplace_back(device, DataType::kFloat, precision);
  }
  if (device->info().has_double) contexts.emplace_back(device, DataType::kDouble);
  if (device->info().ptx_arch >= 80) {
    contexts.emplace_back(device, DataType::kFloat, Precision::kTf32);
  }
  return contexts;
}

}  // namespace caffe::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  FLAGS_logtostderr = true;
  FLAGS_minloglevel = google::GLOG_WARNING;
  google::InitGoogleLogging(argv[0]);
  // The user's tuning results stay out of it, also for the commands that tests start.
  setenv("CAFFE_TUNING_DIR", "off", 1);
  if (argc > 1) {
    const std::string_view text = argv[1];
    int number = 0;
    if (argc > 2 || std::from_chars(text.begin(), text.end(), number).ptr != text.end()) {
      std::cerr << "usage: " << argv[0] << " [gtest flags] [DEVICE NUMBER]\n";
      return 2;
    }
    try {
      caffe::Caffe::SetDevice(number);
    } catch (const caffe::Error& error) {
      std::cerr << error.what() << '\n';
      return 2;
    }
  }
  if (const caffe::Device* device = caffe::testing::TestDevice()) {
    std::cout << "Device " << device->info().number << ": " << device->info().name << '\n';
  }
  return RUN_ALL_TESTS();
}
