#pragma once

#include <string>
#include <utility>
#include <vector>

#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

using NamedOutputs = std::vector<std::pair<std::string, Operand>>;

/// The inputs, and the layers that the outputs and the assertions need, with their parameters.
NetParameter WriteNet(const Draft& draft, const NamedOutputs& outputs);

}  // namespace caffe::onnx
