#pragma once

#include "caffe/base/shape.hpp"

namespace caffe::ops {

/// An array as (outer, channels, inner), for ops that treat each channel by itself.
struct ChannelExtents {
  /// The channels are axis 1, or with `per_sample` axes 0 and 1. With fewer axes there is one.
  explicit ChannelExtents(const Shape& shape, bool per_sample = false) : outer(shape.count()) {
    if (shape.rank() < 2) return;
    outer = per_sample ? 1 : shape[0];
    channels = per_sample ? shape.count(0, 2) : shape[1];
    inner = shape.count(2);
  }

  Index channel_size() const { return outer * inner; }

  Index outer;
  Index channels = 1;
  Index inner = 1;
};

}  // namespace caffe::ops
