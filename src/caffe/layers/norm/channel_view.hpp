#pragma once

#include "caffe/core/array.hpp"
#include "caffe/ops/norm/channel_norm.hpp"

namespace caffe {

/// Presents a blob to the per-channel ops, for a layer whose operands span axes [first, last) of
/// it. Each entry of those axes becomes a channel.
class ChannelView {
 public:
  ChannelView() = default;
  ChannelView(const Shape& shape, int first, int last)
      : flattened_{shape.count(0, first), shape.count(first, last), shape.count(last)},
        is_native_(last == 2 && first < last),
        per_sample_(is_native_ && first == 0) {}

  /// A view as (outer, channels, inner) even of axes that the ops could take as they lie.
  static ChannelView Flattened(const Shape& shape, int first, int last) {
    ChannelView view(shape, first, last);
    view.is_native_ = view.per_sample_ = false;
    return view;
  }

  /// The format in which the layer takes `bottom`, and keeps its top and the gradients of both.
  Format FormatFor(const Context& ctx, const Array& bottom) const {
    const Format present = bottom.format(ctx);
    if (is_native_) return ChannelsLast(present.type);
    return flattened_[1] == 1 ? present : RowMajor(present.type);
  }

  /// The view of a tensor in that format.
  Tensor operator()(const Tensor& tensor) const {
    return is_native_ || !tensor ? tensor : tensor.Reshaped(flattened_);
  }

  /// The view of a bottom's values. If they are `kept` for backward, an in-place top spares them.
  Tensor Read(const Context& ctx, const Array& bottom, Format format, bool kept) const {
    return (*this)(kept ? bottom.Snapshot(ctx, format) : bottom.Read(ctx, format));
  }

  /// y = x * scale + shift, from optional row-major operands.
  ops::ChannelTransform Affine(const Tensor& scale, const Tensor& shift) const {
    return {.scale = scale, .shift = shift, .per_sample = per_sample_};
  }

  /// Whether the channels are those of axis 1.
  bool is_axis_one() const { return is_native_ && !per_sample_; }

 private:
  Shape flattened_;
  bool is_native_ = false;
  bool per_sample_ = false;
};

}  // namespace caffe
