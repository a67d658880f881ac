#pragma once

#include <memory>
#include <vector>

#include "caffe/graph/values.hpp"
#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

class Stage;
using graph::Value;
using graph::Values;

/// A layer that says what it computes, and leaves the rest to the compiler: it knows no back end
/// and has no backward pass. In a net its ops fuse with those of its neighbours.
class LoweredLayer : public BuiltinLayer {
 public:
  LoweredLayer(LayerBase& owner, const LayerTraits& traits);
  ~LoweredLayer() override;

  /// The tops, in the shapes of the last Reshape. Called when those or the plan change.
  virtual Values Lower(const Values& bottom, const Values& param) const = 0;
  /// Called before each forward pass, for a layer that draws random numbers.
  virtual void BeginPass() {}

  LoweredLayer* lowered() final { return this; }
  /// These run the layer by itself.
  void Forward(Context& ctx, Blobs bottom, Blobs top) final;
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final;

 private:
  void Compile(const Context& ctx, Blobs bottom, Blobs top);

  std::unique_ptr<Stage> alone_;
  std::vector<Index> alone_key_;
  std::vector<Shape> alone_shapes_;
};

}  // namespace caffe
