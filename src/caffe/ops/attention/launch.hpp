// Attention on a device.
#pragma once

#include "caffe/ops/attention/attention.hpp"

namespace caffe::ops {

/// The ATTENTION_PARAMETERS of sizes.clh, for groups that each take one tile of a head's positions
/// and one strip of its columns.
struct AttentionLaunch {
  const AttentionCall& call;
  Index tiles;
  Index strips = 1;
  OperandSteps gradient_steps = {};

  Grid GridOf(Index items) const {
    return Grid::Groups(call.batch() * call.heads() * tiles * strips, items);
  }
  void Bind(Arguments& arguments) const;
};

/// The portable kernels, which take every call.
void AttendByTiles(const Context& ctx, const AttentionCall& call, const Tensor& y);
void AttendGradientByTiles(const Context& ctx, const AttentionCall& call,
                           const AttentionGradients& gradients);

}  // namespace caffe::ops
