#include <algorithm>
#include <cmath>

#include "caffe/ops/update/update.hpp"

namespace caffe::ops::host {
namespace {

/// Below this many elements, starting threads costs more than they save.
constexpr Index kParallelUpdateFrom = 1 << 15;

template <typename T>
struct RuleConstants {
  T rate;
  T momentum;
  T momentum2;
  T delta;
  T correction;
};

/// Advances one element's history `h`, `k` by its gradient `g`, and returns what to subtract.
template <UpdateRule kRule, typename T>
T StepOfRule(const RuleConstants<T>& c, T g, T& h, T& k) {
  if constexpr (kRule == UpdateRule::kSgd || kRule == UpdateRule::kLars) {
    h = c.momentum * h + c.rate * g;
    return h;
  } else if constexpr (kRule == UpdateRule::kNesterov) {
    const T before = h;
    h = c.momentum * h + c.rate * g;
    return (1 + c.momentum) * h - c.momentum * before;
  } else if constexpr (kRule == UpdateRule::kAdaGrad) {
    h += g * g;
    return c.rate * g / (std::sqrt(h) + c.delta);
  } else if constexpr (kRule == UpdateRule::kRmsProp) {
    h = c.momentum * h + (1 - c.momentum) * g * g;
    return c.rate * g / (std::sqrt(h) + c.delta);
  } else if constexpr (kRule == UpdateRule::kAdaDelta) {
    h = c.momentum * h + (1 - c.momentum) * g * g;
    const T step = g * std::sqrt((k + c.delta) / (h + c.delta));
    k = c.momentum * k + (1 - c.momentum) * step * step;
    return c.rate * step;
  } else {
    h = c.momentum * h + (1 - c.momentum) * g;
    k = c.momentum2 * k + (1 - c.momentum2) * g * g;
    return c.rate * h / (std::sqrt(k) + c.delta);
  }
}

/// What AdamW subtracts at a rate of 1. Advances the history.
template <typename T>
T DecoupledDirection(const RuleConstants<T>& c, T g, T pull, T& h, T& k) {
  return StepOfRule<UpdateRule::kAdam>({c.correction, c.momentum, c.momentum2, c.delta, 1}, g, h,
                                       k) +
         pull;
}

/// From the sums of the squares of a parameter's values, and of its gradient or LAMB's direction.
double TrustOf(const UpdateSettings& settings, double decay, double values, double direction) {
  if (values == 0 || direction == 0) return 1;
  const double norm = std::sqrt(values);
  if (settings.rule == UpdateRule::kLamb) return norm / std::sqrt(direction);
  return settings.trust_coefficient * norm / (std::sqrt(direction) + decay * norm);
}

template <typename T>
void AdvanceAverage(double share, const ParameterBlock& block, const Segment& segment) {
  const T* const values = block.values.host<T>().data() + segment.offset;
  T* const average = block.history[kAverageSlot].host<T>().data() + segment.offset;
  const auto weight = static_cast<T>(share);
#pragma omp parallel for simd if (parallel : segment.count >= kParallelUpdateFrom)
  for (Index i = 0; i < segment.count; ++i) average[i] += weight * (values[i] - average[i]);
}

template <UpdateRule kRule, typename T>
void UpdateSegment(const UpdateSettings& settings, const ParameterBlock& block,
                   const Segment& segment, double verdict) {
  RuleConstants<T> constants{static_cast<T>(settings.rate * segment.rate_multiplier),
                             static_cast<T>(settings.momentum), static_cast<T>(settings.momentum2),
                             static_cast<T>(settings.delta), static_cast<T>(settings.correction)};
  const auto factor = static_cast<T>(settings.gradient_factor * verdict);
  const auto decay = static_cast<T>(settings.weight_decay * segment.decay_multiplier);
  const bool decay_is_l1 = settings.decay_is_l1;
  const bool keep_update = settings.keep_update;
  const auto part = [&](const Tensor& tensor) { return tensor.host<T>().data() + segment.offset; };
  T* const values = part(block.values);
  T* const gradients = part(block.gradients);
  T* const h = part(block.history[0]);
  T* const k = part(block.history[HistoryDepth(kRule) - 1]);
  if (verdict < 0 || (settings.loss && !std::isfinite(settings.loss.host<T>()[0]))) {
    if (keep_update) std::fill_n(gradients, segment.count, T{0});
    return;
  }
  if (UsesTrust(kRule) && segment.decay_multiplier != 0) {
    double value_squares = 0;
    double direction_squares = 0;
    for (Index i = 0; i < segment.count; ++i) {
      T direction = factor * gradients[i];
      if constexpr (kRule == UpdateRule::kLamb) {
        T next_h = h[i];
        T next_k = k[i];
        direction = DecoupledDirection(constants, direction, decay * values[i], next_h, next_k);
      }
      value_squares += double{values[i]} * values[i];
      direction_squares += double{direction} * direction;
    }
    constants.rate *= static_cast<T>(TrustOf(settings, decay, value_squares, direction_squares));
  }
#pragma omp parallel for simd if (parallel : segment.count >= kParallelUpdateFrom)
  for (Index i = 0; i < segment.count; ++i) {
    const T value = values[i];
    const T pull = decay_is_l1 ? static_cast<T>((value > 0) - (value < 0)) : value;
    const T penalty = decay == 0 ? 0 : decay * pull;
    const T step = DecouplesDecay(kRule)
                       ? constants.rate * DecoupledDirection(constants, factor * gradients[i],
                                                             penalty, h[i], k[i])
                       : StepOfRule<kRule>(constants, factor * gradients[i] + penalty, h[i], k[i]);
    values[i] = value - step;
    if (keep_update) gradients[i] = step;
  }
}

template <typename T>
double SumOfSquaredGradients(std::span<const ParameterBlock> blocks) {
  double sum = 0;
  for (const ParameterBlock& block : blocks) {
    for (const Segment& segment : block.segments) {
      for (const double g : block.gradients.host<T>().subspan(segment.offset, segment.count)) {
        sum += g * g;
      }
    }
  }
  return sum;
}

template <typename T>
void AdvanceLossScale(std::span<T> state, bool overflowed, const Fault& overflow) {
  T& scale = state[0];
  T& steps = state[1];
  if (overflowed) {
    if (scale <= kMinLossScale) overflow.Raise(scale);
    scale = std::max(scale / 2, static_cast<T>(kMinLossScale));
    steps = 0;
  } else if (++steps >= kLossScalePatience) {
    scale = std::min(2 * scale, static_cast<T>(kMaxLossScale));
    steps = 0;
  }
}

}  // namespace

void JudgeGradients(std::span<const ParameterBlock> blocks, double max_norm,
                    const Tensor& loss_scale, const Fault& overflow, const Tensor& verdict) {
  WithRealType(verdict.type(), [&]<typename T>(T) {
    const double scale = loss_scale ? loss_scale.host<T>()[0] : 1;
    const double norm = std::sqrt(SumOfSquaredGradients<T>(blocks)) / scale;
    const bool overflowed = loss_scale && !std::isfinite(norm);
    const double clip = max_norm >= 0 && norm > max_norm ? max_norm / norm : 1;
    verdict.host<T>()[0] = static_cast<T>(overflowed ? -1 : clip / scale);
    if (loss_scale) AdvanceLossScale(loss_scale.host<T>(), overflowed, overflow);
  });
}

void Update(const UpdateSettings& settings, const ParameterBlock& block, const Tensor& verdict) {
  WithRealType(block.values.type(), [&]<typename T>(T) {
    using enum UpdateRule;
    constexpr std::array kByRule{
        UpdateSegment<kSgd, T>,     UpdateSegment<kNesterov, T>, UpdateSegment<kAdaGrad, T>,
        UpdateSegment<kRmsProp, T>, UpdateSegment<kAdaDelta, T>, UpdateSegment<kAdam, T>,
        UpdateSegment<kAdamW, T>,   UpdateSegment<kLars, T>,     UpdateSegment<kLamb, T>};
    for (const Segment& segment : block.segments) {
      kByRule[static_cast<size_t>(settings.rule)](settings, block, segment,
                                                  verdict ? verdict.host<T>()[0] : 1);
      if (block.history[kAverageSlot]) AdvanceAverage<T>(settings.average_share, block, segment);
    }
  });
}

}  // namespace caffe::ops::host
