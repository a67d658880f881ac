// What the layers that take `int8_param` share. The checks throw ConfigError.
#pragma once

#include <optional>

#include "caffe/graph/ops/integers.hpp"
#include "caffe/ops/conv/conv.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// How the layer rounds its bottom, if it does.
std::optional<graph::Quantization> QuantizationOfBottom(const LayerParameter& layer);

void CheckIntegerProduct(const Int8Parameter& given, const ops::ConvProblem& problem);

/// `surplus` is the padding before each axis that `problem` counts among its inputs, and `inputs`
/// is the extents without any such.
graph::IntegerProductSettings IntegerSettingsOf(const Int8Parameter& given,
                                                const ops::ConvProblem& problem,
                                                const Shape& inputs, const Shape& surplus);

}  // namespace caffe
