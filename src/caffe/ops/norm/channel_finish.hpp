// The small steps between two passes over a tensor on a device. Each is a kernel argument, so that
// the second pass can take it along instead (channel_finish.clh).
#pragma once

#include <optional>

#include "caffe/ops/norm/channel_norm.hpp"
#include "caffe/ops/norm/channel_walk.hpp"

namespace caffe::ops {

/// From moments to a batch's transform and the next running statistics.
struct StatisticsStep {
  void Bind(Arguments& arguments) const;
  /// As a launch of its own.
  void Run(const Context& ctx) const;

  Tensor moments;  ///< (parts, 2, channels).
  Tensor pivots;   ///< What the moments are about; 0 if absent.
  Index channel_size = 0;
  BatchRule rule;
  Tensor operands;  ///< (3, channels), for the scale, the mean and inverse_std.
};

/// From the sums of a backward pass to the gradients of the per-channel operands.
struct GradientStep {
  void Bind(Arguments& arguments) const;
  /// As a launch of its own, which leaves what a second pass needs in the optional `corrections`.
  void Run(const Context& ctx, const Tensor& corrections = {}) const;

  Tensor partials;  ///< (parts, 1 or 2, channels).
  Index channel_size = 1;
  const ChannelTransform& transform;
  const TransformGradients& gradients;
};

/// How many columns a work-group takes in a pass that begins with such a step, or nothing if the
/// tensor is so large that another launch costs less than narrow tiles.
std::optional<Index> FinishingTile(const Tensor& tensor);

/// Whether every work-group can afford to add up these sums for a tile of its own.
bool AreFewParts(const DeviceInfo& device, const Tensor& partials, Index tile);

}  // namespace caffe::ops
