// A solver's update of many parameters in one pass over memory.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// include/caffe/sgd_solvers.hpp has the formulas.
enum class UpdateRule {
  kSgd,
  kNesterov,
  kAdaGrad,
  kRmsProp,
  kAdaDelta,
  kAdam,
  kAdamW,
  kLars,
  kLamb
};

/// Whether weight decay bypasses the history.
constexpr bool DecouplesDecay(UpdateRule rule) {
  return rule == UpdateRule::kAdamW || rule == UpdateRule::kLamb;
}

constexpr bool KeepsAdamMoments(UpdateRule rule) {
  return rule == UpdateRule::kAdam || DecouplesDecay(rule);
}

/// Whether each parameter's rate is multiplied by a ratio of norms, its trust.
constexpr bool UsesTrust(UpdateRule rule) {
  return rule == UpdateRule::kLars || rule == UpdateRule::kLamb;
}

/// How many values a rule remembers for each element.
constexpr int HistoryDepth(UpdateRule rule) {
  return rule == UpdateRule::kAdaDelta || KeepsAdamMoments(rule) ? 2 : 1;
}

struct UpdateSettings {
  UpdateRule rule = UpdateRule::kSgd;
  /// For Adam, with its bias correction.
  double rate = 0;
  /// For AdamW and LAMB, whose rate also scales the decay: the bias correction.
  double correction = 1;
  /// For LARS.
  double trust_coefficient = 0;
  /// The new values' share in a block's average.
  double average_share = 0;
  /// For RMSProp, `rms_decay`.
  double momentum = 0;
  double momentum2 = 0;
  double delta = 0;
  /// Multiplies the gradient before weight decay is added.
  double gradient_factor = 1;
  double weight_decay = 0;
  /// Decays by the sign of a value instead of the value. Not for AdamW, LARS or LAMB.
  bool decay_is_l1 = false;
  /// Replaces the gradients with what was subtracted.
  bool keep_update = false;
  /// Optional, one real. Unless it is finite, the step is zero and the history is left alone.
  Tensor loss;
  /// Optional, on a device: one integer. With it, nothing changes if a kernel has reported a fault
  /// that the host has not seen yet. The first such update replaces a 0 there with its `number`.
  Tensor first_skipped;
  Index number = 0;
};

/// One parameter's place in a ParameterBlock.
struct Segment {
  /// Offsets are multiples of this, and the gaps between segments belong to the block. Matrix
  /// kernels want their operands on 128-byte boundaries, in 16-bit types too.
  static constexpr Index kAlignment = 64;

  Index offset;
  Index count;
  float rate_multiplier;
  float decay_multiplier;
};

constexpr size_t kAverageSlot = 2;
constexpr size_t kHistorySlots = 3;

/// Flat tensors that hold parameters side by side, each at the same offset in all of them.
struct ParameterBlock {
  std::vector<Segment> segments;
  /// On a device: `CutIntoTiles(segments)`.
  Tensor tiles;
  /// On a device: `FirstTiles(segments)`.
  Tensor first_tiles;
  Tensor values;
  Tensor gradients;
  /// The first HistoryDepth() of these, and optionally at kAverageSlot a moving average of the
  /// values.
  std::array<Tensor, kHistorySlots> history;
  /// Optional, on a device: receives the new values in a 16-bit type.
  Tensor narrow_values;
};

/// The table that gives each work-group a piece of one segment.
Tensor CutIntoTiles(const Context& ctx, std::span<const Segment> segments);
/// The number of each segment's first tile, and then the count of all.
Tensor FirstTiles(const Context& ctx, std::span<const Segment> segments);

/// The limits of a dynamic loss scale, whose state is a tensor of two reals: the scale, and the
/// number of steps since it last changed. It halves when a gradient overflows, and doubles after
/// kLossScalePatience steps in which none did.
constexpr double kMinLossScale = 1;
constexpr double kMaxLossScale = 0x1p24;
constexpr Index kLossScalePatience = 2000;

/// Measures all gradients and returns one real, the factor for Update: it undoes the loss scale
/// and, unless `max_norm` is negative, brings the gradients' L2 norm down to that. If they have
/// overflowed under a loss scale, the factor is negative. Advances `loss_scale`, which is optional,
/// unless a kernel has reported a fault that the host has not seen yet.
Tensor JudgeGradients(const Context& ctx, std::span<const ParameterBlock> blocks, double max_norm,
                      const Tensor& loss_scale);

/// Subtracts one step of the rule from the values. `verdict`, from JudgeGradients, is optional; a
/// negative one makes the step zero and leaves the history alone.
void Update(const Context& ctx, const UpdateSettings& settings, const ParameterBlock& block,
            const Tensor& verdict);

namespace host {
void JudgeGradients(std::span<const ParameterBlock> blocks, double max_norm,
                    const Tensor& loss_scale, const Fault& overflow, const Tensor& verdict);
void Update(const UpdateSettings& settings, const ParameterBlock& block, const Tensor& verdict);
}  // namespace host

}  // namespace caffe::ops
