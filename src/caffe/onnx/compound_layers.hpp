// Finds the layers that exporters spell out in primitives. What a replacement leaves without a
// reader is dropped when the net is written.
#pragma once

#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

/// A blob with the same values as `y`, from fewer layers, or else `y`.
Operand Recognized(Operand y);

}  // namespace caffe::onnx
