#include "caffe/ops/pixels/normalize.hpp"

#include "caffe/ops/pixels/planes.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Divisor, Divisor, Plain<ChannelScaling>, In, Out> kNormalizePixels{
    "ops/pixels/normalize.cl", "normalize_pixels"};

}  // namespace

void NormalizePixels(Context& ctx, const Tensor& bytes, const ChannelScaling& scaling,
                     const Tensor& y) {
  const Index channels = y.shape()[1];
  const Index pixels = y.shape().count(2);
  if (!ctx.on_host()) {
    const Index width = VectorWidth(pixels, {y, bytes});
    const Index vectors = y.count() / width;
    return ctx.Launch(kNormalizePixels, Specialization(y.type()).Define("WIDTH", width),
                      Grid::Items(vectors), vectors, pixels, channels, scaling, bytes, y);
  }
  const std::uint8_t* const from = bytes.host<std::uint8_t>().data();
  WithRealType(y.type(), [&]<typename T>(T) {
    T* const to = y.host<T>().data();
    for (Index plane = 0; plane < y.count() / pixels; ++plane) {
      NormalizeRun(from + plane * pixels, pixels, T{scaling.mean[plane % channels]},
                   T{scaling.factor[plane % channels]}, to + plane * pixels);
    }
  });
}

}  // namespace caffe::ops
