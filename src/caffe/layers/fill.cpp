#include "caffe/layers/fill.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {
namespace {

/// Sets element i to `draw(random, i)`. Each run has its own stream, so threads change nothing.
template <typename Draw>
void Generate(RandomKey key, Array& array, Draw draw) {
  constexpr Index kRun = 1 << 14;
  const Index count = array.count();
  WithRealType(array.type(), [&]<typename T>(T) {
    T* values = array.WriteHost().host<T>().data();
#pragma omp parallel for if (count > 8 * kRun)
    for (Index first = 0; first < count; first += kRun) {
      RandomSequence random(key.Derive(first));
      for (Index i = first; i < std::min(count, first + kRun); ++i) {
        values[i] = static_cast<T>(draw(random, i));
      }
    }
  });
}

Index OutputsOf(const Shape& shape) { return shape.rank() > 0 ? shape[0] : 1; }

/// The number of connections that Xavier and MSRA scale by.
double Fan(const FillerParameter& filler, const Shape& shape) {
  const auto count = static_cast<double>(shape.count());
  const double fan_in = count / static_cast<double>(OutputsOf(shape));
  const double fan_out = shape.rank() > 1 ? count / static_cast<double>(shape[1]) : count;
  if (filler.variance_norm() == FillerParameter::AVERAGE) return (fan_in + fan_out) / 2;
  return filler.variance_norm() == FillerParameter::FAN_OUT ? fan_out : fan_in;
}

void FillUniform(double low, double high, RandomKey key, Array& values) {
  if (low > high) throw ConfigError("the filler's min ({}) exceeds its max ({})", low, high);
  Generate(key, values,
           [=](RandomSequence& random, Index) { return low + (high - low) * random.Uniform(); });
}

void FillConstant(const FillerParameter& filler, RandomKey /*key*/, Array& values) {
  Fill(Context::Host(values.type()), values.WriteHost(), filler.value());
}

void FillRange(const FillerParameter& filler, RandomKey key, Array& values) {
  FillUniform(filler.min(), filler.max(), key, values);
}

/// With `sparse`, each input keeps that many of its weights on average.
void FillGaussian(const FillerParameter& filler, RandomKey key, Array& values) {
  if (filler.std() < 0) throw ConfigError("the filler's std ({}) is negative", filler.std());
  const double kept = filler.sparse() / static_cast<double>(OutputsOf(values.shape()));
  Generate(key, values, [&](RandomSequence& random, Index) {
    if (filler.sparse() >= 0 && random.Uniform() >= kept) return 0.0;
    return filler.mean() + filler.std() * random.Gaussian();
  });
}

void FillXavier(const FillerParameter& filler, RandomKey key, Array& values) {
  const double bound = std::sqrt(3 / Fan(filler, values.shape()));
  FillUniform(-bound, bound, key, values);
}

void FillMsra(const FillerParameter& filler, RandomKey key, Array& values) {
  const double deviation = std::sqrt(2 / Fan(filler, values.shape()));
  Generate(key, values,
           [=](RandomSequence& random, Index) { return deviation * random.Gaussian(); });
}

/// Positive weights that sum to 1 for each output.
void FillPositiveUnitball(const FillerParameter& /*filler*/, RandomKey key, Array& values) {
  Generate(key, values, [](RandomSequence& random, Index) { return 1 - random.Uniform(); });
  WithRealType(values.type(), [&]<typename T>(T) {
    const std::span<T> all = values.ModifyHost().host<T>();
    const size_t length = all.size() / OutputsOf(values.shape());
    for (size_t first = 0; first < all.size(); first += length) {
      const std::span<T> row = all.subspan(first, length);
      const auto sum = static_cast<T>(std::accumulate(row.begin(), row.end(), 0.0));
      for (T& value : row) value /= sum;
    }
  });
}

/// The centred tent that makes a Deconvolution of stride ceil(size / 2) interpolate, on each axis.
void FillBilinear(const FillerParameter& /*filler*/, RandomKey key, Array& values) {
  const Shape& shape = values.shape();
  if (shape.rank() < 3) {
    throw ConfigError("the bilinear filler needs a convolution's filters, not a blob of shape {}",
                      shape);
  }
  Generate(key, values, [&](RandomSequence&, Index position) {
    double weight = 1;
    for (int axis = shape.rank() - 1; axis >= 2; position /= shape[axis--]) {
      const Index size = shape[axis];
      const Index twice_the_distance = std::abs(2 * (position % size) - (size - 1));
      weight *=
          1 - static_cast<double>(twice_the_distance) / static_cast<double>(2 * CeilDiv(size, 2));
    }
    return weight;
  });
}

}  // namespace

void FillArray(const FillerParameter& filler, RandomKey key, Array& values) {
  using Rule = void (*)(const FillerParameter&, RandomKey, Array&);
  constexpr std::pair<std::string_view, Rule> kRules[] = {
      {"constant", FillConstant}, {"uniform", FillRange},
      {"gaussian", FillGaussian}, {"xavier", FillXavier},
      {"msra", FillMsra},         {"positive_unitball", FillPositiveUnitball},
      {"bilinear", FillBilinear}};
  std::vector<std::string> known;
  for (const auto& [type, rule] : kRules) {
    known.emplace_back(type);
    if (type != filler.type()) continue;
    if (filler.sparse() != -1 && (filler.sparse() < 0 || rule != FillGaussian)) {
      throw ConfigError("sparse: {} does not suit the {} filler: it is a count, for gaussian only",
                        filler.sparse(), type);
    }
    if (values.count() > 0) rule(filler, key, values);
    return;
  }
  throw ConfigError("unknown filler type \"{}\".{}", filler.type(),
                    DidYouMean(filler.type(), known));
}

FillerParameter FillerOfConstant(float value) {
  FillerParameter filler;
  filler.set_value(value);
  return filler;
}

}  // namespace caffe
