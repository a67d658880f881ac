#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Turns each `quantization_param` of a Convolution or an InnerProduct into `int8_param` and, for
/// an 8-bit top, a Quantize layer named "NAME/quantize".
///
/// Intel Caffe first merges into a layer the BatchNorm, the Scale, the sum and the ReLU that follow
/// it, and its scales are those of the merged layer. So the Quantize layer comes after all of
/// these. Returns whether anything changed. Throws ConfigError.
bool TranslateIntelQuantization(NetParameter& net);

}  // namespace caffe::io
