// The ops that do not multiply.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/int8/host/host.hpp"
#include "caffe/ops/pool/pool_window.hpp"

namespace caffe::ops::int8::host {
namespace {

using SixteenBytes = std::uint8_t __attribute__((vector_size(16)));

/// The channels that a pooling has in hand at once.
constexpr Index kPooledChannels = 256;

void KeepLarger(const std::uint8_t* from, Index count, std::uint8_t* to) {
  constexpr Index kStep = sizeof(SixteenBytes);
  Index c = 0;
  for (; c + kStep <= count; c += kStep) {
    SixteenBytes a;
    SixteenBytes b;
    std::memcpy(&a, from + c, kStep);
    std::memcpy(&b, to + c, kStep);
    b = a > b ? a : b;
    std::memcpy(to + c, &b, kStep);
  }
  for (; c < count; ++c) to[c] = std::max(to[c], from[c]);
}

void PoolLargest(const PoolWindow& window, const std::uint8_t* image, Index channels,
                 int zero_point, std::uint8_t* to) {
  bool is_empty = true;
  std::memset(to, 0, channels);
  window.ForEachInput([&](Index pixel) {
    KeepLarger(image + pixel * channels, channels, to);
    is_empty = false;
  });
  if (is_empty) std::memset(to, zero_point, channels);
}

/// For `count` of the channels, which `image` starts at.
std::array<float, kPooledChannels> Average(const PoolWindow& window, const std::uint8_t* image,
                                           Index channels, Index count, const Quantization& from) {
  std::array<std::int32_t, kPooledChannels> sums{};
  const int zero_point = from.zero_point;
  window.ForEachInput([&](Index pixel) {
    const std::uint8_t* const bytes = image + pixel * channels;
    for (Index c = 0; c < count; ++c) sums[c] += bytes[c] - zero_point;
  });
  const float factor = from.scale * (1 / static_cast<float>(window.padded_size()));
  std::array<float, kPooledChannels> averages{};
  for (Index c = 0; c < count; ++c) averages[c] = static_cast<float>(sums[c]) * factor;
  return averages;
}

}  // namespace

Target TargetOf(const Output& output, Index first) {
  const bool rounds = output.epilogue.result.has_value();
  return {Finish(output.epilogue),
          output.residual ? &output.residual.host<std::uint8_t>()[first] : nullptr,
          rounds ? &output.y.host<std::uint8_t>()[first] : nullptr,
          rounds ? nullptr : &output.y.host<float>()[first]};
}

Target TargetOf(const ProductCall& call) {
  Target target = TargetOf(call.output);
  // The floor keeps the reals themselves finite.
  const float inverse = std::max(std::abs(target.finish.result.inverse), 0x1p-64F);
  const auto are_below = [&](const Tensor& values, float bound) {
    // Unlike a search, a count runs in vectors.
    const auto is_below = [&](float value) { return std::abs(value) * inverse < bound; };
    return std::ranges::count_if(values.host<float>(), is_below) == values.count();
  };
  target.is_bounded = are_below(call.factors, 0.25F) && are_below(call.offsets, 0x1p29F);
  return target;
}

void Convert(const Kernels& kernels, const Tensor& x, const Quantization& from,
             const Output& output) {
  constexpr Index kBlock = 1024;
  const bool has_bytes = x.type() == DataType::kUint8;
  const float* const reals = has_bytes ? nullptr : x.host<float>().data();
  const std::uint8_t* const bytes = has_bytes ? x.host<std::uint8_t>().data() : nullptr;
  const Target target = TargetOf(output);
  ForEachRange(CeilDiv(x.count(), kBlock), kBlock / 3, [&](IndexRange blocks) {
    kernels.convert(reals, bytes, from, blocks.first * kBlock,
                    std::min(blocks.last * kBlock, x.count()), target);
  });
}

void Pool(const Kernels& kernels, const PoolProblem& problem, const Tensor& x,
          const Quantization& from, const Output& output) {
  const Index channels = x.shape()[1];
  const Index outputs = output.y.shape().count(2);
  const Index image_size = x.shape().count(1);
  const std::uint8_t* const images = x.host<std::uint8_t>().data();
  const bool is_max = problem.method == PoolMethod::kMax;
  std::uint8_t* const largest = is_max ? output.y.host<std::uint8_t>().data() : nullptr;
  const Index cycles = problem.axes[0].window * problem.axes[1].window * CeilDiv(channels, 8);
  ForEachRange(x.shape()[0] * outputs, cycles, [&](IndexRange pixels) {
    for (Index pixel = pixels.first; pixel < pixels.last; ++pixel) {
      const PoolWindow window(problem, pixel % outputs);
      const std::uint8_t* const image = images + pixel / outputs * image_size;
      if (is_max) PoolLargest(window, image, channels, from.zero_point, largest + pixel * channels);
      for (Index c = 0; !is_max && c < channels; c += kPooledChannels) {
        const Index count = std::min(kPooledChannels, channels - c);
        kernels.convert(Average(window, image + c, channels, count, from).data(), nullptr, {}, 0,
                        count, TargetOf(output, pixel * channels + c));
      }
    }
  });
}

void CopyChannels(const Tensor& part, const Tensor& whole, Index first) {
  const Index channels = part.shape()[1];
  const Index pitch = whole.shape()[1];
  const std::uint8_t* const from = part.host<std::uint8_t>().data();
  std::uint8_t* const to = whole.host<std::uint8_t>().data() + first;
  ForEachRange(part.count() / channels, CeilDiv(channels, 8), [&](IndexRange pixels) {
    for (Index pixel = pixels.first; pixel < pixels.last; ++pixel) {
      std::memcpy(to + pixel * pitch, from + pixel * channels, channels);
    }
  });
}

}  // namespace caffe::ops::int8::host
