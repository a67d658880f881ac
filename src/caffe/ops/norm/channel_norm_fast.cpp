// The per-channel passes on the fast host.
#include <algorithm>
#include <vector>

#include "caffe/ops/norm/channel_norm_backends.hpp"
#include "caffe/ops/norm/pixel_rows.hpp"

namespace caffe::ops {
namespace {

/// A transform with every operand present.
class FilledTransform {
 public:
  FilledTransform(const ChannelTransform& transform, const PixelRows& pixels)
      : zeros_(pixels.operands(), 0),
        ones_(pixels.operands(), 1),
        channels_(pixels.channels()),
        scale(Or(transform.scale, ones_)),
        shift(Or(transform.shift, zeros_)),
        mean(Or(transform.mean, zeros_)),
        inverse_std(Or(transform.inverse_std, ones_)),
        centre(transform.from_batch ? mean : zeros_.data()) {}

  simd::ChannelMap MapFrom(Index operand) const {
    return {centre + operand, scale + operand, shift + operand, channels_};
  }

 private:
  static const float* Or(const Tensor& operand, const std::vector<float>& otherwise) {
    return operand ? operand.host<const float>().data() : otherwise.data();
  }

  std::vector<float> zeros_;
  std::vector<float> ones_;
  Index channels_;

 public:
  const float* const scale;
  const float* const shift;
  const float* const mean;
  const float* const inverse_std;
  const float* const centre;
};

class FastTransformGradient {
 public:
  explicit FastTransformGradient(const TransformGradientCall& call)
      : call_(call),
        pixels_(call.dy, call.transform.per_sample),
        transform_(call.transform, pixels_),
        sums_(pixels_),
        gradient_{.dy = pixels_.Of<const float>(call.dy),
                  .x = pixels_.Of<const float>(call.x),
                  .gate = pixels_.Of<const std::uint8_t>(call.gate),
                  .bend = simd::BendOf(call.rectifier)} {}

  void Run() {
    const TransformGradients& wanted = call_.gradients;
    const bool corrects = call_.transform.from_batch;
    const bool sums = corrects || wanted.gamma || wanted.beta || wanted.offset;
    const bool stores = wanted.x || wanted.residual;
    pixels_.ForEachBlock([&](Index thread, IndexRange rows, Index operand) {
      if (sums) Sum(thread, rows, operand);
      if (stores && !corrects) Store(rows, operand);
    });
    if (sums) FinishSums();
    if (!stores || !corrects) return;
    pixels_.ForEachBlock(
        [&](Index /*thread*/, IndexRange rows, Index operand) { Store(rows, operand); });
  }

 private:
  simd::GatedGradient GradientFrom(Index row, Index operand) const {
    return {.dy = gradient_.dy.From(row),
            .x = gradient_.x.From(row),
            .gate = gradient_.gate.From(row),
            .map = transform_.MapFrom(operand),
            .bend = gradient_.bend,
            .mean = transform_.mean + operand};
  }

  void Sum(Index thread, IndexRange rows, Index operand) {
    const Index channels = pixels_.channels();
    float* const block = sums_.NewBlock(thread);
    simd::ActiveKernels().sum_gradients(rows.size(), GradientFrom(rows.first, operand), block,
                                        block + channels);
    for (Index c = 0; c < channels; ++c) {
      sums_.Add(thread, operand + c, block[c], block[channels + c]);
    }
  }

  void FinishSums() {
    const auto size = static_cast<double>(pixels_.operand_reach());
    for (Index c = 0; c < pixels_.operands(); ++c) {
      const auto [sum, centred_product] = sums_.Total(c);
      const double product = centred_product * transform_.inverse_std[c];
      PutChannelGradient(call_.gradients.gamma, c, product);
      PutChannelGradient(call_.gradients.beta, c, sum);
      PutChannelGradient(call_.gradients.offset, c,
                         call_.transform.from_batch ? 0 : transform_.scale[c] * sum);
      if (!call_.transform.from_batch) continue;
      offsets_.push_back(static_cast<float>(sum / size));
      slopes_.push_back(call_.transform.inverse_std
                            ? static_cast<float>(product / size * transform_.inverse_std[c])
                            : 0);
    }
  }

  void Store(IndexRange rows, Index operand) const {
    simd::ActiveKernels().store_gradients(
        rows.size(), GradientFrom(rows.first, operand),
        {.dx = pixels_.Of<float>(call_.gradients.x.tensor).From(rows.first),
         .adds = call_.gradients.x.add,
         .dresidual = pixels_.Of<float>(call_.gradients.residual).From(rows.first),
         .offset = offsets_.empty() ? nullptr : &offsets_[operand],
         .slope = slopes_.empty() ? nullptr : &slopes_[operand]});
  }

  const TransformGradientCall& call_;
  PixelRows pixels_;
  FilledTransform transform_;
  ChannelSums sums_;
  simd::GatedGradient gradient_;
  /// What the batch's statistics take from each channel's gradient.
  std::vector<float> offsets_;
  std::vector<float> slopes_;
};

}  // namespace

std::vector<ChannelMoments> MomentsOnFastHost(const Tensor& x) {
  const PixelRows pixels(x, false);
  const Index channels = pixels.channels();
  const simd::Rows<const float> values = pixels.Of<const float>(x);
  ChannelSums sums(pixels);
  // A block is summed in float about its own first pixel, and the blocks in double about the very
  // first. So a mean far from zero costs the variance no digits.
  pixels.ForEachBlock([&](Index thread, IndexRange rows, Index /*operand*/) {
    float* const block = sums.NewBlock(thread);
    simd::ActiveKernels().sum_moments(rows.size(), values.From(rows.first), channels, block,
                                      block + channels);
    const auto count = static_cast<double>(rows.size());
    for (Index c = 0; c < channels; ++c) {
      const double move = static_cast<double>(values[rows.first][c]) - values[0][c];
      sums.Add(thread, c, block[c] + count * move,
               block[channels + c] + move * (2 * block[c] + count * move));
    }
  });
  const auto size = static_cast<double>(pixels.operand_reach());
  std::vector<ChannelMoments> moments(channels);
  for (Index c = 0; c < channels; ++c) {
    const auto [sum, squares] = sums.Total(c);
    moments[c] = {values[0][c] + sum / size, std::max((squares - sum * sum / size) / size, 0.0)};
  }
  return moments;
}

void TransformOnFastHost(const Context& ctx, const TransformCall& call) {
  const PixelRows pixels(call.x, call.transform.per_sample);
  const FilledTransform transform(call.transform, pixels);
  Tensor gate;
  if (call.gate != nullptr) gate = *call.gate = ctx.Allocate({call.x.count()}, DataType::kUint8);
  const auto x = pixels.Of<const float>(call.x);
  const auto residual = pixels.Of<const float>(call.residual);
  const auto y = pixels.Of<float>(call.y);
  const auto passes = pixels.Of<std::uint8_t>(gate);
  pixels.ForEachBlock([&](Index /*thread*/, IndexRange rows, Index operand) {
    simd::ActiveKernels().transform(rows.size(), x.From(rows.first), transform.MapFrom(operand),
                                    residual.From(rows.first), simd::BendOf(call.rectifier),
                                    y.From(rows.first), passes.From(rows.first));
  });
}

void TransformGradientOnFastHost(const TransformGradientCall& call) {
  FastTransformGradient(call).Run();
}

}  // namespace caffe::ops
