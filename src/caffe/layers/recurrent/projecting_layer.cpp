#include "caffe/layers/recurrent/projecting_layer.hpp"

#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/gemm/gemm.hpp"
#include "caffe/ops/map/sum_rows.hpp"

namespace caffe {
namespace {

LayerTraits HonouringLayouts(LayerTraits traits) {
  traits.honours_layouts = true;
  return traits;
}

}  // namespace

ProjectingLayer::ProjectingLayer(LayerBase& owner, const LayerTraits& traits)
    : BuiltinLayer(owner, HonouringLayouts(traits)) {}

ops::ConvCache* ProjectingLayer::CacheOf(int weights, int part) const {
  if (phase() != TEST) return nullptr;
  ops::ConvCache& cache = caches_[{weights, part}];
  cache.KeepWeights(param(weights).data().version());
  return &cache;
}

void ProjectingLayer::CheckFeatures(std::string_view which, const Shape& shape, int axis,
                                    int weights) const {
  const Index features = param(weights).shape()[1];
  if (shape.count(axis) != features) {
    throw ConfigError("the {} ({}) has {} features, but the weights were made for {}", which, shape,
                      shape.count(axis), features);
  }
}

void ProjectingLayer::Project(Context& ctx, int weights, const Tensor& x, const Tensor& bias,
                              const Tensor& y) const {
  const Shape& matrix = param(weights).shape();
  const ops::ConvProblem product{
      .batch = y.count() / matrix[0], .in_channels = matrix[1], .out_channels = matrix[0]};
  const Tensor w = param(weights).data().Read(ctx, Activations(ctx));
  ops::RunConvolution(
      ctx, {product, ops::ConvDirection::kForward, x, w, y, {.shift = bias}, {}, CacheOf(weights)});
}

void ProjectingLayer::ProjectBack(Context& ctx, int weights, const Tensor& dy,
                                  const Tensor& dx) const {
  const Shape& matrix = param(weights).shape();
  ops::Gemm(ctx, {.m = dy.count() / matrix[0], .n = matrix[1], .k = matrix[0]}, dy,
            param(weights).data().Read(ctx, Activations(ctx)), {dx});
}

void ProjectingLayer::LearnWeights(Context& ctx, int weights, const Tensor& x,
                                   const Tensor& dy) const {
  if (!learns(weights)) return;
  const Shape& matrix = param(weights).shape();
  ops::Gemm(ctx, {.m = matrix[0], .n = matrix[1], .k = dy.count() / matrix[0], .transpose_a = true},
            dy, x, param(weights).diff().Accumulate(ctx));
}

void ProjectingLayer::LearnBias(Context& ctx, int bias, const Tensor& dy) const {
  if (learns(bias)) ops::SumRows(ctx, dy, param(bias).diff().Accumulate(ctx));
}

}  // namespace caffe
