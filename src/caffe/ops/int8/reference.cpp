// The definitions, on row-major tensors.
#include <algorithm>
#include <cmath>

#include "caffe/ops/int8/int8.hpp"
#include "caffe/ops/pool/pool_window.hpp"

namespace caffe::ops::int8::reference {
namespace {

std::uint8_t Rounded(const Rounding& rounding, float real) {
  return rounding.to.ByteOf(real > rounding.low ? std::min(real, rounding.high) : rounding.low);
}

void StoreReal(const Output& output, Index position, float real) {
  const auto& [early, residual, result] = output.epilogue;
  if (early) real = early->to.RealOf(Rounded(*early, real));
  if (residual) real += residual->RealOf(output.residual.host<std::uint8_t>()[position]);
  if (result) {
    output.y.host<std::uint8_t>()[position] = Rounded(*result, real);
  } else {
    output.y.host<float>()[position] = real;
  }
}

/// `image` starts at the first channel of the filter's group.
std::int32_t SumOfWindow(const Problem& problem, const std::uint8_t* image,
                         const std::int8_t* filter, Index row, Index column) {
  const Axis& rows = problem.rows;
  const Axis& columns = problem.columns;
  const Index channels = problem.group_channels();
  const Index plane = rows.input * columns.input;
  const Index taps = problem.taps();
  std::int32_t sum = 0;
  for (Index tap = 0; tap < taps; ++tap) {
    const Index y = row * rows.stride - rows.pad + tap / columns.kernel * rows.dilation;
    const Index x = column * columns.stride - columns.pad + tap % columns.kernel * columns.dilation;
    if (y < 0 || y >= rows.input || x < 0 || x >= columns.input) continue;
    for (Index c = 0; c < channels; ++c) {
      sum +=
          filter[c * taps + tap] * (image[c * plane + y * columns.input + x] - problem.zero_point);
    }
  }
  return sum;
}

}  // namespace

void Convert(const Tensor& x, const Quantization& from, const Output& output) {
  const bool has_bytes = x.type() == DataType::kUint8;
  for (Index i = 0; i < x.count(); ++i) {
    StoreReal(output, i, has_bytes ? from.RealOf(x.host<std::uint8_t>()[i]) : x.host<float>()[i]);
  }
}

void Pool(const PoolProblem& problem, const Tensor& x, const Quantization& from,
          const Output& output) {
  const Index outputs = output.y.shape().count(2);
  for (Index i = 0; i < output.y.count(); ++i) {
    const std::uint8_t* const plane =
        x.host<std::uint8_t>().data() + i / outputs * x.shape().count(2);
    const PoolWindow window(problem, i % outputs);
    int largest = -1;
    std::int32_t sum = 0;
    window.ForEachInput([&](Index at) {
      largest = std::max<int>(largest, plane[at]);
      sum += plane[at] - from.zero_point;
    });
    if (problem.method == PoolMethod::kMax) {
      output.y.host<std::uint8_t>()[i] = largest < 0 ? from.zero_point : largest;
    } else {
      const float factor = from.scale * (1 / static_cast<float>(window.padded_size()));
      StoreReal(output, i, std::fma(static_cast<float>(sum), factor, 0.0F));
    }
  }
}

void Convolve(const ProductCall& call) {
  const Problem& problem = call.problem;
  const auto* const filters =
      reinterpret_cast<std::int8_t*>(call.packed.host<std::uint8_t>().data());
  const Index width = problem.columns.output;
  const Index outputs = problem.rows.output * width;
  const Index group_size = problem.group_channels() * problem.rows.input * problem.columns.input;
  for (Index plane = 0; plane < problem.batch * problem.out_channels; ++plane) {
    const Index k = plane % problem.out_channels;
    const std::uint8_t* const image =
        call.x.host<std::uint8_t>().data() + plane / problem.group_filters() * group_size;
    const float factor = call.factors.host<float>()[k];
    const float offset = call.offsets.host<float>()[k];
    for (Index i = 0; i < outputs; ++i) {
      const std::int32_t sum =
          SumOfWindow(problem, image, filters + k * problem.depth(), i / width, i % width);
      StoreReal(call.output, plane * outputs + i,
                std::fma(static_cast<float>(sum), factor, offset));
    }
  }
}

}  // namespace caffe::ops::int8::reference
