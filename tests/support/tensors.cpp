#include "support/tensors.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/core/random.hpp"
#include "caffe/core/transfer.hpp"

namespace caffe::testing {

Values RandomValues(Index count, std::uint64_t seed, double low, double high) {
  RandomSequence random(RandomKey::FromBits(seed));
  // Multiples of this are exact in half too, which has few exponents.
  const double finest = 0x1p-14;
  Values values(count);
  for (double& value : values) {
    value = low + (high - low) * random.Uniform();
    const double step = std::max(finest, std::ldexp(1.0, std::ilogb(value) - 7));
    value = std::floor(value / step) * step;
    if (value < low) value += step;
  }
  return values;
}

Tensor MakeTensor(const Context& ctx, const Shape& shape, Format format,
                  std::span<const double> values) {
  const Context host = Context::Host(RealTypeOf(format.type));
  const Tensor staged = host.Allocate({std::ssize(values)}, host.real_type());
  WithRealType(staged.type(),
               [&]<typename T>(T) { std::ranges::copy(values, staged.host<T>().begin()); });
  Tensor tensor = ctx.Allocate(shape, format);
  Transfer(ctx, staged, tensor);
  return tensor;
}

Tensor PoisonedTensor(const Context& ctx, const Shape& shape, Format format) {
  Tensor tensor = ctx.Allocate(shape, format);
  Fill(ctx, tensor, std::numeric_limits<double>::quiet_NaN());
  return tensor;
}

Values ValuesOf(const Tensor& tensor) {
  const Context host = Context::Host(RealTypeOf(tensor.type()));
  const Tensor plain = InFormat(host, tensor, RowMajor(host.real_type()));
  return WithRealType(plain.type(), [&]<typename T>(T) {
    return Values(plain.host<T>().begin(), plain.host<T>().end());
  });
}

double ToleranceFor(DataType type) {
  switch (type) {
    case DataType::kDouble:
      return 1e-12;
    case DataType::kHalf:
      return 1e-3;
    case DataType::kBFloat16:
      return 8e-3;
    default:
      return 2e-5;
  }
}

::testing::AssertionResult AllClose(std::span<const double> actual,
                                    std::span<const double> expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return ::testing::AssertionFailure()
           << actual.size() << " values, expected " << expected.size();
  }
  double scale = 1e-6;
  for (const double value : expected) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance * scale) continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << wrong << " of " << actual.size() << " values are off by more than " << tolerance * scale
         << "; element " << first << " is " << actual[first] << ", expected " << expected[first];
}

}  // namespace caffe::testing
