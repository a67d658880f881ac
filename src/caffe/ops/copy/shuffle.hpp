#pragma once

#include <span>

#include "caffe/ops/copy/join.hpp"

namespace caffe::ops {

/// The most tensors on either side of a shuffle.
inline constexpr int kMostShuffledParts = 4;

/// Lays the channels of `from` side by side, makes channel j of group i channel j * groups + i, and
/// copies those parts of the result that `to` names. All have one format, which on a device is
/// channels-last. Those of `from` may be runs of channels (Tensor::Channels).
void ShuffleChannels(Context& ctx, Index groups, std::span<const Tensor> from,
                     std::span<const Part> to);

namespace host {
void ShuffleChannels(Index groups, std::span<const Tensor> from, std::span<const Part> to);
}  // namespace host

}  // namespace caffe::ops
