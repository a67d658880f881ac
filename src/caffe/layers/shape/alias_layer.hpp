#pragma once

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// A layer whose top shares the bottom's data under another shape.
class AliasLayer : public BuiltinLayer {
 public:
  explicit AliasLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false, .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) final {
    top[0].Reshape(ShapeFor(bottom[0].shape()));
    top[0].data().Share(bottom[0].data());
  }

  void Forward(Context& /*ctx*/, Blobs bottom, Blobs top) final {
    top[0].data().Share(bottom[0].data());
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final {
    if (propagate_down[0]) bottom[0].diff().CopyFrom(ctx, top[0].diff());
  }

 private:
  /// The top's shape, which has the same count.
  virtual Shape ShapeFor(const Shape& bottom) const = 0;
};

}  // namespace caffe
