#include "caffe/solver/optimizer.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

/// The largest power of two that half precision holds, so a gradient of 1 does not overflow.
constexpr float kFirstLossScale = 0x1p15F;

/// Has a net's backward passes carry a loss scale for as long as it lives.
class ScaledBackward {
 public:
  ScaledBackward(NetImpl& net, const Tensor& scale) : net_(net) { net_.set_loss_scale(scale); }
  ScaledBackward(const ScaledBackward&) = delete;
  ScaledBackward& operator=(const ScaledBackward&) = delete;
  ~ScaledBackward() { net_.set_loss_scale(Tensor()); }

 private:
  NetImpl& net_;
};

bool HoldsOnlyZeros(const BlobProto& blob) {
  const auto is_zero = [](double value) { return value == 0; };
  return std::ranges::all_of(blob.data(), is_zero) &&
         std::ranges::all_of(blob.double_data(), is_zero);
}

}  // namespace

Optimizer::Optimizer(const SolverParameter& settings, NetImpl& net, DataType real_type)
    : settings_(settings),
      net_(net),
      rule_(RuleOfSolverType(settings.type())),
      average_(net.graph(), settings.ema_decay()) {
  for (int k = 0; k < ops::HistoryDepth(rule_); ++k) {
    for (const Variable* parameter : net.graph().params.learnable) {
      history_.emplace_back(real_type, parameter->shape());
    }
  }
  loss_scale_.Reshape({2});
  SetLossScale(kFirstLossScale, 0);
}

void Optimizer::Backward(Context& ctx) {
  diffs_are_scaled_ = ctx.precision() == Precision::kFp16;
  if (!diffs_are_scaled_) return net_.Backward(ctx);
  const ScaledBackward scaled(net_, loss_scale_.Read(ctx).Slice(0, 1));
  net_.Backward(ctx);
}

void Optimizer::Update(const Context& ctx, int iteration, double rate, const Tensor& loss) {
  Context scoped = ctx;
  scoped.scope = "update";
  const std::span<const ops::ParameterBlock> blocks =
      arenas_.Open(scoped, Learnables(), keep_update_);
  const Tensor scale = std::exchange(diffs_are_scaled_, false) ? loss_scale_.Modify(ctx) : Tensor();
  Tensor verdict;
  if (scale || settings_.clip_gradients() >= 0) {
    verdict = ops::JudgeGradients(scoped, blocks, settings_.clip_gradients(), scale);
  }
  ops::UpdateSettings update = SettingsFor(iteration, rate);
  update.loss = loss;
  if (loss && !ctx.on_host()) {
    if (first_skipped_.device() != ctx.device()) {
      first_skipped_ = ctx.Allocate({1}, DataType::kInt32);
      Fill(scoped, first_skipped_, 0);
    }
    update.first_skipped = first_skipped_;
    update.number = Index{iteration} + 1;
  }
  update.average_share = average_.TakeShare();
  for (const ops::ParameterBlock& block : blocks) ops::Update(scoped, update, block, verdict);
  arenas_.Close();
  // The first update also starts the average. One without blocks leaves no word of a skip.
  can_skip_ = !blocks.empty();
}

std::optional<int> Optimizer::TakeFirstSkipped() {
  const Tensor record = std::exchange(first_skipped_, {});
  if (!record) return std::nullopt;
  std::int32_t number = 0;
  record.device()->Read(*record.memory(), 0, std::as_writable_bytes(std::span(&number, 1)));
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

std::vector<Learnable> Optimizer::Learnables() {
  const ParamTable& params = net_.graph().params;
  const size_t count = params.learnable.size();
  std::vector<Learnable> learnables;
  for (size_t i = 0; i < count; ++i) {
    Variable& parameter = *params.learnable[i];
    if (parameter.shape() != history_[i].shape()) {
      throw ConfigError("a parameter was {} when the solver was made, but is now {}",
                        history_[i].shape(), parameter.shape());
    }
    Array& history = history_[i].data();
    // A frozen parameter takes part only if it has momentum left, or a gradient that counts in the
    // norm and has to be replaced by its update.
    const bool is_idle = params.lr_mult[i] == 0 && parameter.diff().is_zero() && history.is_zero();
    if (is_idle || parameter.count() == 0) continue;
    Array* const second = ops::HistoryDepth(rule_) > 1 ? &history_[count + i].data() : nullptr;
    learnables.push_back({&parameter,
                          {&history, second, average_.ArrayOf(i)},
                          params.lr_mult[i],
                          params.decay_mult[i]});
  }
  return learnables;
}

ops::UpdateSettings Optimizer::SettingsFor(int iteration, double rate) const {
  const double momentum =
      rule_ == ops::UpdateRule::kRmsProp ? settings_.rms_decay() : settings_.momentum();
  const double momentum2 = settings_.momentum2();
  double correction = 1;
  double delta = settings_.delta();
  if (ops::KeepsAdamMoments(rule_)) {
    const double t = iteration + 1.0;
    const double root = std::sqrt(1 - std::pow(momentum2, t));
    correction = root / (1 - std::pow(momentum, t));
    // Caffe's Adam adds delta before it corrects the root, and the later rules after.
    if (ops::DecouplesDecay(rule_)) delta *= root;
  }
  return {.rule = rule_,
          .rate = rule_ == ops::UpdateRule::kAdam ? rate * correction : rate,
          .correction = correction,
          .trust_coefficient = settings_.local_gw_ratio(),
          .momentum = momentum,
          .momentum2 = momentum2,
          .delta = delta,
          .gradient_factor = 1.0 / settings_.iter_size(),
          .weight_decay = settings_.weight_decay(),
          .decay_is_l1 = settings_.regularization_type() == "L1",
          .keep_update = keep_update_};
}

void Optimizer::SetLossScale(float scale, int steps) {
  const std::span<float> state = loss_scale_.WriteHost().host<float>();
  state[0] = scale;
  state[1] = static_cast<float>(steps);
}

void Optimizer::Save(SolverState& state) const {
  for (const Variable& variable : history_) WriteProto(variable, false, *state.add_history());
  average_.Save(state);
  const std::span<const float> scale = loss_scale_.ReadHost().host<const float>();
  state.set_loss_scale(scale[0]);
  state.set_steps_at_loss_scale(static_cast<int>(scale[1]));
}

void Optimizer::CheckFits(const SolverState& state) const {
  if (std::cmp_not_equal(state.history_size(), history_.size())) {
    throw ConfigError(
        "it has {} history blobs, but {} on this net keeps {}. To start a changed net or solver "
        "from this run, give its .caffemodel as the weights instead",
        state.history_size(), settings_.type(), history_.size());
  }
  for (int i = 0; i < state.history_size(); ++i) {
    const BlobProto& blob = state.history(i);
    const Index values = std::max(blob.data_size(), blob.double_data_size());
    if (values != history_[i].count()) {
      throw ConfigError("history blob {} has {} values, but its parameter is {}", i, values,
                        history_[i].shape());
    }
  }
  average_.CheckFits(state);
  const double scale = state.loss_scale();
  if (state.has_loss_scale() &&
      (std::isnan(scale) || scale < ops::kMinLossScale || scale > ops::kMaxLossScale)) {
    throw ConfigError("loss_scale is {:g}, which no run can have reached", scale);
  }
}

void Optimizer::Restore(const SolverState& state) {
  for (int i = 0; i < state.history_size(); ++i) {
    // Known zeros keep a frozen parameter out of the update.
    if (HoldsOnlyZeros(state.history(i))) {
      history_[i].data().SetZero();
    } else {
      ReadValues(state.history(i), history_[i]);
    }
  }
  average_.Restore(state);
  can_skip_ = false;
  SetLossScale(state.has_loss_scale() ? state.loss_scale() : kFirstLossScale,
               state.steps_at_loss_scale());
}

}  // namespace caffe
