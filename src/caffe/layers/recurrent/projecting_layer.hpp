#pragma once

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// A layer that multiplies rows of the run's activation type by its parameters. `weights` and
/// `bias` are the numbers of parameters.
class ProjectingLayer : public BuiltinLayer {
 protected:
  ProjectingLayer(LayerBase& owner, const LayerTraits& traits) : BuiltinLayer(owner, traits) {}

  static Format Activations(const Context& ctx) { return RowMajor(ctx.activation_type()); }

  /// Throws ConfigError unless the axes of `shape` from `axis` on make a row for the weights.
  void CheckFeatures(std::string_view which, const Shape& shape, int axis, int weights) const;

  /// y = W x + bias for each row of x. The bias is optional.
  void Project(Context& ctx, int weights, const Tensor& x, const Tensor& bias,
               const Tensor& y) const;
  /// Its gradients. Those of parameters are added, if they learn.
  void ProjectBack(Context& ctx, int weights, const Tensor& dy, const Tensor& dx) const;
  void LearnWeights(Context& ctx, int weights, const Tensor& x, const Tensor& dy) const;
  void LearnBias(Context& ctx, int bias, const Tensor& dy) const;
};

}  // namespace caffe
