#pragma once

#include <vector>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Row-major tensors of reals in one buffer. A map passes that to the driver once for all of them.
inline std::vector<Tensor> AllocateTogether(const Context& ctx, const std::vector<Shape>& shapes) {
  constexpr Index kAlignment = 32;
  Index count = 0;
  for (const Shape& shape : shapes) count += RoundUp(shape.count(), kAlignment);
  std::vector<Tensor> tensors;
  if (shapes.empty()) return tensors;
  tensors.reserve(shapes.size());
  const Tensor all = ctx.Allocate({count}, ctx.real_type());
  Index first = 0;
  for (const Shape& shape : shapes) {
    tensors.push_back(all.Slice(first, shape.count()).Reshaped(shape));
    first += RoundUp(shape.count(), kAlignment);
  }
  return tensors;
}

}  // namespace caffe::ops
