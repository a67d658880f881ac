// One pass over a tensor that evaluates a formula, stores some of its terms and sums others. Every
// element-wise layer, normalisation and gradient of either runs as such passes.
#pragma once

#include <span>

#include "caffe/core/context.hpp"
#include "caffe/ops/map/formula.hpp"

namespace caffe::ops {

/// Axes [first, last) of a shape.
struct AxisSpan {
  int first = 0;
  int last = 0;

  bool empty() const { return first == last; }
  bool operator==(const AxisSpan&) const = default;
};

/// The elements that a map runs over. Each entry of the axes `channels` is a *channel*.
struct MapDomain {
  Shape shape;
  /// That of every tensor with a value for each element. Unless `channels` is empty, the layout is
  /// channels-last if they end with axis 1, and row-major if not.
  Format format;
  AxisSpan channels;
};

/// An operand that goes by channel has a value for each, or one for all, or, where the channels are
/// axes 0 and 1, one for each entry of axis 1. It is `real`, or of the domain's type.
enum class Role {
  kElements,  ///< A value for each element. It may be a run of channels (Tensor::Channels).
  kMask,      ///< A compact record of where a term was not 0, for a later map on the same domain.
  kChannels,  ///< By channel. As an input, no tensor stands for zeros.
  /// By channel, as reals of shape (parts, channels) that add up to the value. As an output, the
  /// sum of a term over the elements of each channel.
  kPartialSums,
  kFirstElements,  ///< An input only: a value for each element, of which each channel's first
                   ///< counts.
};

struct MapInput {
  Role role;
  Tensor tensor;
};

struct MapOutput {
  Role role;
  int term;
  /// Map allocates masks and partial sums. Elements may replace those of an input.
  Tensor tensor;
  /// For kChannels, whose term depends on no elements: the factor for the old value, which is
  /// added.
  double keep = 0;
  /// For kPartialSums: how many sums there are.
  Index count = 0;
};

/// The most operands, inputs and outputs together, that every device's kernels can take.
inline constexpr int kMostMapOperands = 32;

void Map(const Context& ctx, const MapDomain& domain, const Formula& formula,
         std::span<const MapInput> inputs, std::span<MapOutput> outputs);

/// `tensor` if it is dense, else a dense copy.
Tensor Dense(const Context& ctx, const Tensor& tensor);

}  // namespace caffe::ops
