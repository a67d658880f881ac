#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/solver.hpp"
#include "caffe/solver/parallel/gradient_exchange.hpp"
#include "caffe/solver/scores.hpp"

namespace caffe {

/// A solver's dealings with those that train replicas of its net. Until it joins some, it is alone
/// and nothing here changes anything. All ranks make the same calls, unless a method says
/// otherwise.
class RankGroup {
 public:
  /// `settings` are checked. They and `net`, the training net, outlive the group.
  RankGroup(const SolverParameter& settings, NetImpl& net, DataType real_type);

  /// Takes rank 0's parameters, and its data layers' order and position.
  /// Throws ConfigError if the ranks differ in their settings or their parameters' shapes.
  void Join(std::shared_ptr<Communicator> ranks);
  bool is_alone() const { return ranks_ == nullptr; }

  /// Calls `work`. If that throws, the other ranks' calls do too, and the group is broken for good.
  void Guard(const std::function<void()>& work);
  /// Calls `work`, which talks to no other rank. If that throws, this rank keeps in step, and skips
  /// further attempts, until the next Agree throws on all ranks.
  void Attempt(const std::function<void()>& work);
  /// Whether all ranks can still talk after an exception, because it came from Agree.
  bool has_failed_in_step() const { return is_alone() || has_failed_in_step_; }

  /// Before `count` iterations from `first` on run where `ctx` says. Throws unless all ranks agree.
  void Prepare(const Context& ctx, int first, int count);
  /// Calls `backward`, which completes the gradients, and replaces them with their means.
  void AverageGradients(const Context& ctx, const std::function<void()>& backward);
  /// Keeps the replicas identical after each has updated its parameters.
  void AfterUpdate();
  /// Gives every rank the values that rank 0 has for the parameters that any of them has changed by
  /// itself: BatchNorm's statistics, or weights that were loaded or edited.
  void AlignParameters();

  /// Throws ConfigError, naming `subject`, unless all ranks have the same text.
  void RequireAgreement(const std::string& own, std::string_view subject);
  /// STOP if any rank asks for it, else SNAPSHOT if any does.
  SolverAction::Enum Agree(SolverAction::Enum own);
  double MeanOf(double own);
  /// The means, if all ranks have equally many scores; else `own`.
  std::vector<Score> MeanOf(std::vector<Score> own);
  /// The state of rank 0.
  SolverState FromRoot(SolverState own);

  /// Collects what each rank's state has of its own: its layers' progress and its recent losses.
  void Pool(const std::function<SolverState()>& own);
  /// Adds what was last pooled to rank 0's state. Only that rank calls it.
  void AddPooled(SolverState& state) const;

 private:
  void RequireSameModel();
  void AlignDataLayers();

  const SolverParameter& settings_;
  NetImpl& net_;
  const DataType real_type_;
  std::shared_ptr<Communicator> ranks_;
  std::optional<GradientExchange> exchange_;

  /// These two run parallel to the learnable parameters.
  const std::vector<bool> has_gradient_;
  /// The version of the values when they were last known to be the same on all ranks.
  std::vector<std::uint64_t> aligned_versions_;
  /// Whether all ranks have the same kind of device and driver, and so round their updates alike.
  bool updates_are_identical_ = true;
  /// What an Attempt threw.
  std::exception_ptr failure_;
  bool has_failed_in_step_ = false;
  /// The states of the ranks from 1 on.
  std::vector<SolverState> pooled_;
};

}  // namespace caffe
