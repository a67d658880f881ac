// What a pass of a net will do and hold, found without running it on a device.
#pragma once

#include <string>
#include <vector>

#include "caffe/base/shape.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::tools {

struct PlannedStep {
  bool is_backward;
  /// The layers whose work it does.
  std::string layers;
  std::string op;
  /// The shape, layout and type of its result, if that is a tensor of its own.
  std::string result;
  std::string algorithms;
};

/// Both take a model as ReadOutline gives it, and go by the calling thread's mode and precision. In
/// phase TRAIN, a pass is forward and backward.
std::vector<PlannedStep> PlanOf(const NetParameter& model);
/// With the parameters and their gradients, and on a device with its algorithms' scratch memory.
Index PeakBytesOf(const NetParameter& model);

}  // namespace caffe::tools
