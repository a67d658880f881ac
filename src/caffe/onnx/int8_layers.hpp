#pragma once

#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

/// The same values from a layer with `int8_param`, if `y` comes from a convolution, an inner
/// product or an average of dequantized bytes that such a layer can do. Else null.
Operand AsInt8Layer(Operand y);

}  // namespace caffe::onnx
