// LRN on the fast host. Its rare forms run the reference on row-major copies.
#include <algorithm>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/norm/lrn.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops::fast_host {
namespace {

bool HasVectorLoop(const LocalResponse& response) {
  return response.across_channels && response.has_positive_base();
}

/// Calls `body(settings, offset)` for each pixel of x.
template <typename Body>
void ForEachRespondingPixel(const LocalResponse& response, const Tensor& x, const Body& body) {
  if (x.count() == 0) return;
  const Index channels = x.shape()[1];
  const Index radius = std::min(response.radius, channels - 1);
  ForEachRange(x.count() / channels, 2 * channels, [&](IndexRange pixels) {
    std::vector<float> scratch(2 * (channels + 2 * radius));
    const simd::ChannelResponse settings{.channels = channels,
                                         .radius = radius,
                                         .bias = static_cast<float>(response.bias),
                                         .factor = static_cast<float>(response.factor),
                                         .power = static_cast<float>(response.power),
                                         .scratch = scratch.data()};
    for (Index pixel = pixels.first; pixel < pixels.last; ++pixel) body(settings, pixel * channels);
  });
}

}  // namespace

void NormalizeLocally(const Context& ctx, const LocalResponse& response, const Tensor& x,
                      const Tensor& y) {
  if (!HasVectorLoop(response)) {
    const Tensor plain = ctx.Allocate(y.shape(), y.type());
    host::NormalizeLocally(response, InFormat(ctx, x, plain.format()), plain);
    return Transfer(ctx, plain, y);
  }
  const float* const from = x.host<const float>().data();
  float* const to = y.host<float>().data();
  ForEachRespondingPixel(response, x, [&](const simd::ChannelResponse& settings, Index offset) {
    simd::ActiveKernels().respond(settings, from + offset, to + offset);
  });
}

void NormalizeLocallyGradient(const Context& ctx, const LocalResponse& response, const Tensor& x,
                              const Tensor& dy, const Tensor& dx) {
  if (!HasVectorLoop(response)) {
    const Tensor plain = ctx.Allocate(dx.shape(), dx.type());
    host::NormalizeLocallyGradient(response, InFormat(ctx, x, plain.format()),
                                   InFormat(ctx, dy, plain.format()), plain);
    return Transfer(ctx, plain, dx);
  }
  const float* const input = x.host<const float>().data();
  const float* const from = dy.host<const float>().data();
  float* const to = dx.host<float>().data();
  ForEachRespondingPixel(response, x, [&](const simd::ChannelResponse& settings, Index offset) {
    simd::ActiveKernels().respond_gradient(settings, input + offset, from + offset, to + offset);
  });
}

}  // namespace caffe::ops::fast_host
