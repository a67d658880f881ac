// Unfolding as an op of its own, over row-major `real` tensors in any place.
#pragma once

#include <span>

#include "caffe/ops/conv/conv.hpp"

namespace caffe::ops {

/// `images` is (planes, inputs...) and `columns` is (planes, kernels..., outputs...).
/// Each element of `columns` becomes what its tap reads for its output pixel; padding reads as 0.
void Im2col(Context& ctx, std::span<const ConvAxis> axes, const Tensor& images,
            const Tensor& columns);

/// The gradient of Im2col: each element of `images` becomes the sum of those that read it.
void Col2im(Context& ctx, std::span<const ConvAxis> axes, const Tensor& columns,
            const Tensor& images);

}  // namespace caffe::ops
