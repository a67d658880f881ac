#pragma once

#include <memory>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// An RNN, a GRU or an LSTM for which each stream is one whole sequence.
std::unique_ptr<BuiltinLayer> MakeSequenceLayer(LayerBase& owner);

/// Caffe's layer of a type that has both forms, unless the settings state a direction.
template <typename CaffeLayer>
std::unique_ptr<BuiltinLayer> MakeUnlessDirected(LayerBase& owner) {
  if (owner.layer_param().recurrent_param().has_direction()) return MakeSequenceLayer(owner);
  return std::make_unique<CaffeLayer>(owner);
}

}  // namespace caffe
