// Moves elements between a tensor and the parts that it is made of along one axis.
// All tensors of a call have one format, which may be any.
#pragma once

#include <span>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// The entries from `start` on along the axis, as many as `tensor` has.
struct Part {
  Tensor tensor;
  Index start;
};

enum class Towards { kWhole, kParts };

/// Copies the parts into `whole`, or out of it. They are in order and do not overlap; what lies
/// between them is not touched.
void CopyParts(Context& ctx, Towards towards, int axis, std::span<const Part> parts,
               const Tensor& whole);

namespace host {
void CopyParts(Towards towards, int axis, std::span<const Part> parts, const Tensor& whole);
}  // namespace host

}  // namespace caffe::ops
