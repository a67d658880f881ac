#pragma once

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/norm/channel_view.hpp"

namespace caffe {

/// A layer that derives a transform for each channel, by statistics that do not learn, and applies
/// it.
class NormalizingLayer : public BuiltinLayer {
 public:
  explicit NormalizingLayer(LayerBase& owner);

  void Reshape(Blobs bottom, Blobs top) override;
  void Forward(Context& ctx, Blobs bottom, Blobs top) final;
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final;

 protected:
  const ChannelView& view() const { return view_; }

 private:
  /// Checks the bottom's shape, and says which of its axes are the channels.
  virtual ChannelView ViewOf(const Shape& shape) const = 0;
  /// Whether the transform is a function of the bottom.
  virtual bool uses_batch() const = 0;
  /// Writes y, and returns the transform that gave it.
  virtual ops::ChannelTransform Normalize(Context& ctx, const Tensor& x, const Tensor& y) = 0;

  ChannelView view_;
  Format format_{};
};

}  // namespace caffe
