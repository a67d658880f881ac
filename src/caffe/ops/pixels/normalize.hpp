// The last step from pictures to a net's input. Until then they are bytes, a quarter of the size.
#pragma once

#include <array>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// y = (x - mean) * factor, by channel. `channel_scaling_t` on a device.
struct ChannelScaling {
  static constexpr Index kMostChannels = 4;

  std::array<float, kMostChannels> mean{};
  std::array<float, kMostChannels> factor{};
};

/// `bytes` and `y` are row-major, batch x channels x height x width, and lie where `ctx` runs. On
/// the host, the calling thread does it all.
void NormalizePixels(Context& ctx, const Tensor& bytes, const ChannelScaling& scaling,
                     const Tensor& y);

}  // namespace caffe::ops
