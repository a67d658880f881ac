#include "device_flags.hpp"

#include <glog/logging.h>

#include "../number_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/core/context.hpp"
#include "caffe/runtime/device.hpp"
#include "caffe/settings.hpp"
#include "command.hpp"

DEFINE_string(gpu, "", "The device, from `caffe device_query`. For train also 0,1 or all.");
DEFINE_string(precision, "",
              "fp32 (the default), tf32, bf16 or fp16. CPUs have fp32, and some infer in bf16.");
DEFINE_string(engine, "", "DEFAULT, CAFFE, LIBDNN, INTEL_SPATIAL or FFT, for every convolution.");
DEFINE_int32(threads, 0, "CPU threads. By default OMP_NUM_THREADS, else one for each core.");

namespace caffe::tools {
namespace {

std::vector<int> AllDeviceNumbers() {
  const std::vector<DeviceInfo>& devices = ListDevices();
  if (devices.empty()) throw DeviceError("{}", NoDeviceAdvice());
  std::vector<int> numbers;
  for (const DeviceInfo& device : devices) {
    if (device.is_gpu == devices.front().is_gpu) numbers.push_back(device.number);
  }
  return numbers;
}

}  // namespace

std::vector<int> NamedDevices() {
  if (FLAGS_gpu.empty()) return {};
  if (FLAGS_gpu == "all") return AllDeviceNumbers();
  const std::optional<std::vector<int>> numbers = ParseNumbers<int>(FLAGS_gpu);
  if (!numbers) {
    throw ConfigError(R"(-gpu is "{}", but takes a number from `caffe device_query`, or "all")",
                      FLAGS_gpu);
  }
  return *numbers;
}

void ChooseDevice(std::optional<int> fallback) {
  const std::vector<int> named = NamedDevices();
  if (named.size() > 1) {
    throw ConfigError("-gpu {} names {} devices, but only `caffe train` uses several. Give one",
                      FLAGS_gpu, named.size());
  }
  UseDevice(named.empty() ? fallback : named.front());
}

void UseDevice(std::optional<int> device) {
  if (!FLAGS_precision.empty()) Caffe::set_precision(ParsePrecision(FLAGS_precision));
  if (IsFlagGiven("threads")) Caffe::set_threads(FLAGS_threads);
  if (!FLAGS_engine.empty()) Caffe::set_engine(ParseEngine(FLAGS_engine));
  const std::string_view precision = PrecisionName(Caffe::precision());
  if (!device) {
    Caffe::set_mode(Caffe::CPU);
    LOG(INFO) << "Use CPU.";
    LOG_IF(WARNING, Context::Current(DataType::kFloat).precision() != Caffe::precision())
        << "This CPU computes in fp32; " << precision << " needs a device, which -gpu chooses.";
    return;
  }
  Caffe::SetDevice(*device);
  Caffe::set_mode(Caffe::GPU);
  LOG(INFO) << fmt::format("Using device {}: {}, in {}", *device, OpenDevice(*device).info().name,
                           precision);
}

}  // namespace caffe::tools
