// What forks of Caffe spell differently, put in the terms that the layers know.
#pragma once

#include <set>
#include <span>
#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// | fork            | spelling                              | becomes                          |
/// |-----------------|---------------------------------------|----------------------------------|
/// | DeepLab         | `hole`, `hole_h`, `hole_w`            | `dilation`                       |
/// | Bayesian SegNet | Dropout's `sample_weights_test`       | `phase: TRAIN`                   |
/// | Intel Caffe     | `quantization_param`                  | `int8_param` and a Quantize layer|
/// | NVCaffe         | BatchNorm's `scale_bias` or a filler  | a Scale layer, "NAME/scale_bias" |
/// | SSD             | DetectionEvaluate's `name_size_file`  | a third bottom, for the batch    |
///
/// Returns whether anything changed. Throws ConfigError if two spellings of a setting meet.
bool TranslateForkSpellings(NetParameter& net);

/// The types that are other names for built-in ones.
std::set<std::string> ForkTypes();
/// Rewrites a layer of such a type. Returns whether it is one.
bool TranslateForkType(LayerParameter& layer);

/// Divides the five blobs of each of NVCaffe's BatchNorm layers in `weights` between the two layers
/// that it is read as, if both are among a net's `layer_names`.
void TranslateForkWeights(std::span<const std::string> layer_names, NetParameter& weights);

}  // namespace caffe::io
