#pragma once

#include <map>
#include <utility>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"

namespace caffe {

/// A layer that multiplies rows of the run's activation type by its parameters. `weights` and
/// `bias` are the numbers of parameters.
class ProjectingLayer : public BuiltinLayer {
 protected:
  ProjectingLayer(LayerBase& owner, const LayerTraits& traits);

  static Format Activations(const Context& ctx) { return RowMajor(ctx.activation_type()); }

  /// Throws ConfigError unless the axes of `shape` from `axis` on make a row for the weights.
  void CheckFeatures(std::string_view which, const Shape& shape, int axis, int weights) const;

  /// Where the fast host keeps one part of a parameter packed. Null outside the TEST phase.
  ops::ConvCache* CacheOf(int weights, int part = 0) const;

  /// y = W x + bias for each row of x. The bias is optional.
  void Project(Context& ctx, int weights, const Tensor& x, const Tensor& bias,
               const Tensor& y) const;
  /// Its gradients. Those of parameters are added, if they learn.
  void ProjectBack(Context& ctx, int weights, const Tensor& dy, const Tensor& dx) const;
  void LearnWeights(Context& ctx, int weights, const Tensor& x, const Tensor& dy) const;
  void LearnBias(Context& ctx, int bias, const Tensor& dy) const;

 private:
  mutable std::map<std::pair<int, int>, ops::ConvCache> caches_;
};

}  // namespace caffe
