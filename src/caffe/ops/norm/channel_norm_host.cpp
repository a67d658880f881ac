#include <cmath>
#include <cstdint>
#include <span>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/elementwise/optional_operand.hpp"
#include "caffe/ops/norm/channel_extents.hpp"
#include "caffe/ops/norm/channel_norm_backends.hpp"

namespace caffe::ops {
namespace {

/// An optional Destination on the host.
template <typename T>
class OptionalDestination {
 public:
  explicit OptionalDestination(const Destination& destination)
      : values_(destination.tensor.host<T>()), add_(destination.add) {}
  void Put(Index position, double value) const {
    if (!values_.empty()) {
      values_[position] = static_cast<T>(add_ ? values_[position] + value : value);
    }
  }

 private:
  std::span<T> values_;
  bool add_;
};

template <typename T>
struct HostTransform {
  explicit HostTransform(const ChannelTransform& transform)
      : scale(transform.scale, 1),
        shift(transform.shift, 0),
        mean(transform.mean, 0),
        inverse_std(transform.inverse_std, 1),
        from_batch(transform.from_batch) {}

  T Apply(Index channel, T x) const {
    return (from_batch ? x - mean[channel] : x) * scale[channel] + shift[channel];
  }

  OptionalOperand<T> scale;
  OptionalOperand<T> shift;
  OptionalOperand<T> mean;
  OptionalOperand<T> inverse_std;
  bool from_batch;
};

double RectifierDerivative(Rectifier rectifier, double input) {
  if (rectifier.is_identity()) return 1;  // Even an infinite input has met no ceiling.
  if (input > 0) return input < rectifier.ceiling ? 1 : 0;
  return rectifier.negative_slope;
}

template <typename T>
ChannelMoments MomentsOfChannel(const ChannelExtents& extents, Index channel,
                                std::span<const T> x) {
  const auto size = static_cast<double>(extents.channel_size());
  double sum = 0;
  extents.ForEachIn(channel, [&](Index i) { sum += x[i]; });
  const double mean = sum / size;
  double squares = 0;
  extents.ForEachIn(channel, [&](Index i) { squares += (x[i] - mean) * (x[i] - mean); });
  return {mean, squares / size};
}

template <typename T>
void HostBatchStatistics(const Tensor& input, std::span<const ChannelMoments> all_moments,
                         const BatchRule& rule, const ChannelTransform& result) {
  const ChannelExtents extents(input.shape());
  const auto size = static_cast<double>(extents.channel_size());
  const OptionalOperand<T> gamma(rule.affine.gamma, 1);
  const OptionalOperand<T> offset(rule.affine.offset, 0);
  const OptionalDestination<T> scale({result.scale});
  const OptionalDestination<T> mean({result.mean});
  const OptionalDestination<T> inverse_std({result.inverse_std});
  const auto mean_sum = rule.running.mean_sum.host<T>();
  const auto variance_sum = rule.running.variance_sum.host<T>();
  for (Index c = 0; c < extents.channels; ++c) {
    const ChannelMoments& moments = all_moments[c];
    const double deviation = std::sqrt(moments.variance + rule.variance_epsilon);
    const double factor = rule.divides ? 1 / (deviation + rule.deviation_epsilon) : 1;
    scale.Put(c, gamma[c] * factor);
    mean.Put(c, moments.mean);
    inverse_std.Put(c, factor);
    if (!rule.running.mean_sum) continue;
    const double share = rule.running.weight ? 1 : 1 - rule.decay;
    const double correction = rule.running.weight && size > 1 ? size / (size - 1) : 1;
    mean_sum[c] = static_cast<T>(rule.decay * mean_sum[c] + share * (moments.mean + offset[c]));
    variance_sum[c] =
        static_cast<T>(rule.decay * variance_sum[c] + share * correction * moments.variance);
  }
  for (T& weight : rule.running.weight.host<T>()) weight = static_cast<T>(rule.decay * weight + 1);
}

template <typename T>
void HostRunningTransform(const ChannelAffine& affine, double epsilon,
                          const RunningStatistics& running, const Tensor& operands) {
  const Index channels = operands.shape()[1];
  const OptionalOperand<T> gamma(affine.gamma, 1);
  const OptionalOperand<T> beta(affine.beta, 0);
  const OptionalOperand<T> offset(affine.offset, 0);
  const OptionalOperand<T> mean_sum(running.mean_sum, 0);
  const OptionalOperand<T> variance_sum(running.variance_sum, 0);
  const double weight = OptionalOperand<T>(running.weight, 1)[0];
  const double factor = weight == 0 ? 0 : 1 / weight;
  const OptionalDestination<T> result({operands});
  for (Index c = 0; c < channels; ++c) {
    const double mean = factor * mean_sum[c] - offset[c];
    const double inverse_std =
        running.mean_sum ? 1 / std::sqrt(factor * variance_sum[c] + epsilon) : 1;
    const double scale = gamma[c] * inverse_std;
    result.Put(c, scale);
    result.Put(channels + c, beta[c] - mean * scale);
    result.Put(2 * channels + c, mean);
    result.Put(3 * channels + c, inverse_std);
  }
}

template <typename T>
void HostApplyTransform(const TransformCall& call, std::span<std::uint8_t> gate) {
  const ChannelExtents extents(call.x.shape(), call.transform.per_sample);
  const HostTransform<T> transform(call.transform);
  const auto x = call.x.host<const T>();
  const OptionalOperand<T> residual(call.residual, 0);
  const auto y = call.y.host<T>();
  const auto slope = static_cast<T>(call.rectifier.negative_slope);
  const auto ceiling = static_cast<T>(call.rectifier.ceiling);
#pragma omp parallel for if (ThreadsFor(4 * call.x.count()) > 1)
  for (Index c = 0; c < extents.channels; ++c) {
    extents.ForEachIn(c, [&](Index i) {
      const T sum = transform.Apply(c, x[i]) + residual[i];
      const T leaked = sum > 0 ? sum : sum * slope;
      y[i] = leaked > ceiling ? ceiling : leaked;
      if (!gate.empty()) gate[i] = sum > 0 && sum < ceiling ? 1 : 0;
    });
  }
}

template <typename T>
void HostTransformGradient(const TransformGradientCall& call) {
  const ChannelExtents extents(call.dy.shape(), call.transform.per_sample);
  const auto size = static_cast<double>(extents.channel_size());
  const HostTransform<T> transform(call.transform);
  const OptionalOperand<T> x(call.x, 0);
  const auto dy = call.dy.host<const T>();
  const auto gate = call.gate.host<const std::uint8_t>();
  const OptionalDestination<T> dx(call.gradients.x);
  const OptionalDestination<T> dresidual({call.gradients.residual});
  const OptionalDestination<T> dgamma(call.gradients.gamma);
  const OptionalDestination<T> dbeta(call.gradients.beta);
  const OptionalDestination<T> doffset(call.gradients.offset);
  const auto gated = [&](Index c, Index i) -> double {
    if (!gate.empty()) return gate[i] != 0 ? dy[i] : dy[i] * call.rectifier.negative_slope;
    return dy[i] * RectifierDerivative(call.rectifier, transform.Apply(c, x[i]));
  };
#pragma omp parallel for if (ThreadsFor(8 * call.dy.count()) > 1)
  for (Index c = 0; c < extents.channels; ++c) {
    const auto normalized = [&](Index i) -> double {
      return (x[i] - transform.mean[c]) * transform.inverse_std[c];
    };
    double sum = 0;
    double product = 0;
    extents.ForEachIn(c, [&](Index i) {
      const double g = gated(c, i);
      sum += g;
      product += g * normalized(i);
    });
    dgamma.Put(c, product);
    dbeta.Put(c, sum);
    doffset.Put(c, transform.from_batch ? 0 : transform.scale[c] * sum);
    const double through_variance = call.transform.inverse_std ? product / size : 0;
    extents.ForEachIn(c, [&](Index i) {
      const double g = gated(c, i);
      const double correction =
          transform.from_batch ? sum / size + normalized(i) * through_variance : 0;
      dx.Put(i, transform.scale[c] * (g - correction));
      dresidual.Put(i, g);
    });
  }
}

}  // namespace

std::vector<ChannelMoments> MomentsOnHost(const Tensor& x) {
  const ChannelExtents extents(x.shape());
  std::vector<ChannelMoments> moments(extents.channels);
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto values = x.host<const T>();
    ForEachRange(extents.channels, 8 * extents.channel_size(), [&](IndexRange channels) {
      for (Index c = channels.first; c < channels.last; ++c) {
        moments[c] = MomentsOfChannel(extents, c, values);
      }
    });
  });
  return moments;
}

void BatchStatisticsOnHost(const Tensor& x, std::span<const ChannelMoments> moments,
                           const BatchRule& rule, const ChannelTransform& result) {
  WithRealType(x.type(), [&]<typename T>(T) { HostBatchStatistics<T>(x, moments, rule, result); });
}

void RunningTransformOnHost(const ChannelAffine& affine, double epsilon,
                            const RunningStatistics& running, const Tensor& operands) {
  WithRealType(operands.type(),
               [&]<typename T>(T) { HostRunningTransform<T>(affine, epsilon, running, operands); });
}

void TransformOnHost(const Context& ctx, const TransformCall& call) {
  std::span<std::uint8_t> passed;
  if (call.gate != nullptr) {
    *call.gate = ctx.Allocate({call.x.count()}, DataType::kUint8);
    passed = call.gate->host<std::uint8_t>();
  }
  WithRealType(call.x.type(), [&]<typename T>(T) { HostApplyTransform<T>(call, passed); });
}

void TransformGradientOnHost(const TransformGradientCall& call) {
  WithRealType(call.dy.type(), [&]<typename T>(T) { HostTransformGradient<T>(call); });
}

}  // namespace caffe::ops
