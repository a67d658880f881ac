#pragma once

#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {

/// A layer whose top shares the bottom's data under another shape.
class AliasLayer : public LoweredLayer {
 public:
  explicit AliasLayer(LayerBase& owner, const LayerTraits& traits = {})
      : LoweredLayer(owner, traits) {
    mutable_traits().shares_bottom = true;
  }

  void Reshape(Blobs bottom, Blobs top) final {
    top[0].Reshape(ShapeFor(bottom[0].shape()));
    top[0].data().Share(bottom[0].data());
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const final {
    return {graph::Reshape(bottom[0], ShapeFor(bottom[0].shape()))};
  }

 private:
  /// The top's shape, which has the same count.
  virtual Shape ShapeFor(const Shape& bottom) const = 0;
};

}  // namespace caffe
