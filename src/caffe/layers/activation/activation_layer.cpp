#include "caffe/layers/activation/activation_layer.hpp"

#include <cmath>

namespace caffe {

using Evidence = ops::Activation::Evidence;

void ActivationLayer::Reshape(Blobs bottom, Blobs top) { top[0].Reshape(bottom[0].shape()); }

void ActivationLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  const Evidence kept = ctx.backward_follows ? function_.evidence() : Evidence::kNone;
  const Format format = bottom[0].data().format(ctx);
  if (kept == Evidence::kInput) Save(0, bottom[0].data().Snapshot(ctx, format));
  const Tensor x = bottom[0].data().Read(ctx, format);
  ops::Activate(ctx, function_, x, top[0].data().Write(ctx, format));
  if (kept == Evidence::kOutput) Save(0, top[0].data().Snapshot(ctx, format));
}

void ActivationLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  if (!propagate_down[0]) return;
  const Tensor evidence = function_.evidence() == Evidence::kNone ? Tensor() : saved(0);
  const Format format = evidence ? evidence.format() : top[0].diff().format(ctx);
  const Tensor dy = top[0].diff().Read(ctx, format);
  ops::ActivationGradient(ctx, function_, evidence, dy, bottom[0].diff().Write(ctx, format));
}

double LogOfBase(double base) {
  if (base == -1) return 1;
  if (base > 0) return std::log(base);
  throw ConfigError("base is {}, but must be positive, or -1 for e", base);
}

}  // namespace caffe
