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
///
/// The same formula serves in two more ways, both on the host and in double. If all the bottoms are
/// folded, it is evaluated once for each Reshape. If it takes integers and gives no reals, it is
/// evaluated on each pass.
class LoweredLayer : public BuiltinLayer {
 public:
  LoweredLayer(LayerBase& owner, const LayerTraits& traits);
  ~LoweredLayer() override;

  /// The tops, in the shapes of the last Reshape. Called when those or the plan change.
  virtual Values Lower(const Values& bottom, const Values& param) const = 0;
  /// Called before each forward pass, for a layer that draws random numbers.
  virtual void BeginPass() {}

  LoweredLayer* lowered() final { return is_exact_ ? nullptr : this; }
  /// These run the layer by itself.
  void Forward(Context& ctx, Blobs bottom, Blobs top) final;
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final;

  /// The values of each bottom that holds settings, as of the last Reshape.
  const std::vector<std::vector<double>>& setting_bottoms() const { return setting_bottoms_; }

 protected:
  /// Settings that come from data are unknown until the first pass. Till then the tops take the
  /// first bottom's elements in so many axes.
  virtual int ProvisionalRank(Blobs bottom) const { return bottom[0].shape().rank(); }

 private:
  bool ChooseHowToRun(Blobs bottom, Blobs top) final;
  void Refit(Blobs bottom, Blobs top) final;
  void ReshapeWithSettings(Blobs bottom, Blobs top);
  void Compile(const Context& ctx, Blobs bottom, Blobs top);

  bool is_exact_ = false;
  bool has_provisional_tops_ = true;
  std::vector<std::vector<double>> setting_bottoms_;
  std::unique_ptr<Stage> alone_;
  std::vector<Index> alone_key_;
  std::vector<Shape> alone_shapes_;
};

}  // namespace caffe
