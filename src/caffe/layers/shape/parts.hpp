// What Concat and Slice share: each one's backward pass is the other's forward pass.
#pragma once

#include <vector>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// Lays `parts` side by side along `axis`, in the format that suits them.
void JoinParts(Context& ctx, int axis, const std::vector<const Array*>& parts, Array& whole);

/// The data or the diff of a blob.
using Side = Array& (Variable::*)();

/// Gives each wanted part its stretch of `whole` along `axis`, in the format that `whole` has.
void CutParts(Context& ctx, int axis, const Array& whole, Blobs parts, Side side, Flags wanted);

}  // namespace caffe
