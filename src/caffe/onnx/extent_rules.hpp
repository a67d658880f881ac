// What is known of a layer's tops for inputs of every size. It serves to leave out a model's shape
// arithmetic, and to recognise its patterns. Where there is no rule, an extent is a new unknown.
#pragma once

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

/// Sets the `extents` and the `contents` of the tops.
void InferExtents(const DraftLayer& layer, const LayerTraits& traits);

/// Those of a constant too. Nothing unless it is a short list of integers.
std::optional<Extents> ContentsOf(const DraftBlob& blob);

/// What Reshape makes of `bottom`, where `target` may have a -1, and 0 if that copies an extent.
/// The -1 stays if it cannot be worked out.
Extents ReshapedExtents(const Extents& bottom, Extents target, bool zero_copies);

}  // namespace caffe::onnx
