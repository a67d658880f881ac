#include "caffe/core/arrangement.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/elementwise/dropout.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Live<RandomKey>, Plain<std::uint32_t>, Real, Divisor, Divisor, In, Out>
    kDropout{"ops/elementwise/dropout.cl", "dropout"};

}  // namespace

void Dropout(Context& ctx, const DropoutMask& mask, const Tensor& x, const Tensor& y) {
  if (ctx.on_host() && Arrangement(x).is_row_major()) return host::Dropout(mask, x, y);
  if (ctx.on_host()) {
    const Tensor copy = InFormat(ctx, x, RowMajor(x.type()));
    host::Dropout(mask, copy, copy);
    return Transfer(ctx, copy, y);
  }
  if (x.count() == 0) return;
  const bool permuted = x.layout() == Layout::kChannelsLast && x.shape().rank() > 2;
  const Index channels = permuted ? x.shape()[1] : x.count();
  const Index plane = permuted ? x.shape().count(2) : 1;
  const Index width = VectorWidth(channels, {x, y});
  const Index vectors = x.count() / width;
  ctx.Launch(kDropout, Specialization(x.type()).Define("WIDTH", width), Grid::Items(vectors),
             vectors, {&mask.key}, mask.threshold(), mask.scale(), channels, plane, x, y);
}

}  // namespace caffe::ops
