// Most models are exported for one batch size, which is then written into their shapes. Training
// needs others, and they are safe wherever each sample can be followed through every layer.
#pragma once

#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

/// Where Reshape's `target` for x starts with a multiple of the stated size, makes that of any.
void FreeBatch(const DraftBlob& x, Extents& target);

/// Whether the layer would give each sample of a larger batch what it gives that one alone.
bool KeepsSamplesApart(const DraftLayer& layer);

}  // namespace caffe::onnx
