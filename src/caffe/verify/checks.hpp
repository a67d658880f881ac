// Everything that `caffe verify` compares with the host.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "caffe/verify/net_comparison.hpp"

namespace caffe::verify {

struct DeviceCheck {
  /// Its row of the report: "layers", "fusion", "int8", "solvers", or an engine and an algorithm.
  std::string group;
  std::string name;
  /// Returns nothing if it does not apply to the device and the precision. May throw Error.
  std::function<std::optional<Finding>(const Context&)> run;
};

std::vector<DeviceCheck> AllDeviceChecks();

}  // namespace caffe::verify
