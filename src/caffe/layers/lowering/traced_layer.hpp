#pragma once

#include <vector>

#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {

/// A layer that is nothing but its formula. Reshape tries that out, for its checks and its shapes.
class TracedLayer : public LoweredLayer {
 protected:
  using LoweredLayer::LoweredLayer;

  ElementType type_of_bottom(int index) const { return bottom_types_[index]; }

 private:
  void Reshape(Blobs bottom, Blobs top) final;

  std::vector<ElementType> bottom_types_;
};

}  // namespace caffe
