#pragma once

#include <functional>
#include <string>
#include <vector>

#include "caffe/core/tensor.hpp"

namespace caffe::graph {

/// A step that does work, as `caffe time` and `caffe summary` show it.
struct StepReport {
  const std::vector<int>& layers;
  std::string op;
  /// No tensor unless the step has run, and left its first result where it can be seen.
  Tensor result;
};

/// Called before each step that does work, and with `is_done` after it.
using StepHook = std::function<void(const StepReport& step, bool is_done)>;

}  // namespace caffe::graph
