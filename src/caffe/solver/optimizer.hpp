#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/solver/parameter_arenas.hpp"
#include "caffe/solver/weight_average.hpp"

namespace caffe {

/// Turns a net's loss into new parameters: the backward pass under fp16's loss scale, then the
/// update rule with its history. Nothing here waits for the device but Save, loss_scale and
/// TakeFirstSkipped.
class Optimizer {
 public:
  /// `settings` are checked. They and `net` outlive the optimizer.
  Optimizer(const SolverParameter& settings, NetImpl& net, DataType real_type);

  /// Adds to the diffs the gradients of the last forward pass. In fp16 they carry the loss scale.
  void Backward(Context& ctx);
  /// Updates the parameters from their diffs, at the schedule's `rate`. In fp16, the gradients of a
  /// Backward that overflowed change nothing but the loss scale. Nor does a `loss`, if one is
  /// given, that is not finite change the parameters; and with one, nothing changes while a
  /// kernel's fault is waiting to be seen.
  void Update(const Context& ctx, int iteration, double rate, const Tensor& loss = {});
  /// Whether the next Update can be taken back to nothing if a fault makes it skip.
  bool can_skip() const { return can_skip_; }
  /// The first iteration whose Update a fault has made skip, since the last call. Waits.
  std::optional<int> TakeFirstSkipped();

  /// What Update passes to the op.
  ops::UpdateSettings SettingsFor(int iteration, double rate) const;

  /// Whether Update leaves in the diffs what it subtracted, as it does at first. That costs a
  /// fifth more traffic.
  void set_keep_update(bool keep) { keep_update_ = keep; }

  /// One for each learnable parameter, and then again for a rule that keeps two. Any that the
  /// caller adds are saved and restored with them.
  std::deque<Variable>& history() { return history_; }
  const WeightAverage& average() const { return average_; }
  double loss_scale() const { return loss_scale_.ReadHost().host<float>()[0]; }

  /// The history, the average and the loss scale.
  void Save(SolverState& state) const;
  /// Throws ConfigError unless `state` has history for these parameters and this rule.
  void CheckFits(const SolverState& state) const;
  void Restore(const SolverState& state);

 private:
  std::vector<Learnable> Learnables();
  void SetLossScale(float scale, int steps);

  const SolverParameter& settings_;
  NetImpl& net_;
  ops::UpdateRule rule_;
  std::deque<Variable> history_;
  WeightAverage average_;
  ParameterArenas arenas_;
  /// As ops::JudgeGradients takes it.
  Array loss_scale_{DataType::kFloat};
  bool diffs_are_scaled_ = false;
  bool keep_update_ = true;
  /// As ops::UpdateSettings takes it, counting iterations from 1.
  Tensor first_skipped_;
  bool can_skip_ = false;
};

}  // namespace caffe
