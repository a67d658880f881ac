// A net needs shapes from the start, and a model may leave extents free. So sizes are tried in turn
// until the model takes one.
#pragma once

#include <string>

#include "caffe/onnx/draft.hpp"
#include "caffe/onnx/schema.pb.h"

namespace caffe::onnx {

inline constexpr int kExampleAttempts = 12;

/// Adds a graph's input to the draft, with that attempt's sizes for its free extents.
Operand AddExampleInput(Draft& draft, const schema::Graph& graph, const schema::ValueInfo& input,
                        int attempt);

}  // namespace caffe::onnx
