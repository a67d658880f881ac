#pragma once

#include <algorithm>
#include <bit>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// `GROUP` in this family's kernels: a power of two.
inline Index UpdateGroupSize(const Context& ctx) {
  const auto limit = static_cast<size_t>(std::min<Index>(256, ctx.device_info().max_group_size));
  return static_cast<Index>(std::bit_floor(limit));
}

}  // namespace caffe::ops
