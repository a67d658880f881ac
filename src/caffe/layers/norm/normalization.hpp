// What the layers that normalise each channel share.
#pragma once

#include "caffe/graph/values.hpp"

namespace caffe {

/// (x - mean) / sqrt(variance + epsilon), where the two have a value for each entry of `channels`.
inline graph::Value Standardize(graph::Value x, graph::Value mean, graph::Value variance,
                                double epsilon, graph::AxisSpan channels) {
  const Shape shape = x.shape();
  return (x - Broadcast(mean, shape, channels)) *
         Broadcast(1 / Sqrt(variance + epsilon), shape, channels);
}

}  // namespace caffe
