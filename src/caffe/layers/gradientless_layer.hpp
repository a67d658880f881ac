#pragma once

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// A layer whose tops, if any, count as constants: the gradient of every bottom is zero.
class GradientlessLayer : public BuiltinLayer {
 public:
  void Backward(Context& /*ctx*/, Blobs /*top*/, Flags propagate_down, Blobs bottom) final {
    for (int i = 0; i < bottom.size(); ++i) {
      if (propagate_down[i]) bottom[i].diff().SetZero();
    }
  }

 protected:
  GradientlessLayer(LayerBase& owner, LayerTraits traits)
      : BuiltinLayer(owner, WithoutGradient(traits)) {}

 private:
  static LayerTraits WithoutGradient(LayerTraits traits) {
    traits.first_bottom_without_gradient = 0;
    traits.backward_reads_bottoms = traits.backward_reads_tops = false;
    return traits;
  }
};

}  // namespace caffe
