// What channel_norm.cpp hands to the host and to a device, once it has allocated the results and
// dealt with empty tensors.
#pragma once

#include "caffe/ops/norm/channel_norm.hpp"

namespace caffe::ops {

/// How a batch's statistics become a transform, with
/// inverse_std = 1 / (sqrt(variance + variance_epsilon) + deviation_epsilon).
struct BatchRule {
  ChannelAffine affine;
  double variance_epsilon = 0;
  double deviation_epsilon = 0;
  RunningStatistics running;  ///< Optional.
  double decay = 0;
};

/// Write the scale and the mean of `result`, and its inverse_std if it has one.
void BatchStatisticsOnHost(const Tensor& x, const BatchRule& rule, const ChannelTransform& result);
void BatchStatisticsOnDevice(const Context& ctx, const Tensor& x, const Tensor& moments,
                             const BatchRule& rule, const ChannelTransform& result);

/// Write `operands`, of shape (4, channels): scale, shift, mean and inverse_std.
void RunningTransformOnHost(const ChannelAffine& affine, double epsilon,
                            const RunningStatistics& running, const Tensor& operands);
void RunningTransformOnDevice(const Context& ctx, const ChannelAffine& affine, double epsilon,
                              const RunningStatistics& running, const Tensor& operands);

/// A gate has a byte for each element on the host, and for each vector on a device.
void TransformOnHost(const Context& ctx, const Tensor& x, const ChannelTransform& transform,
                     const Tensor& residual, Rectifier rectifier, const Tensor& y, Tensor* gate);
void TransformOnDevice(const Context& ctx, const Tensor& x, const ChannelTransform& transform,
                       const Tensor& residual, Rectifier rectifier, const Tensor& y, Tensor* gate);

/// The arguments of ApplyTransformGradient.
struct TransformGradientCall {
  const Tensor& x;
  const ChannelTransform& transform;
  Rectifier rectifier;
  const Tensor& gate;
  const Tensor& dy;
  const TransformGradients& gradients;
};

void TransformGradientOnHost(const TransformGradientCall& call);
void TransformGradientOnDevice(const Context& ctx, const TransformGradientCall& call);

/// Adds up the (parts, 1, channels) sums that a ChannelWalk has left on a device.
void FinishChannelSums(const Context& ctx, const Tensor& partials, const Destination& sums);

}  // namespace caffe::ops
