// SolverImpl: the training loop.
#include "caffe/solver/solver_impl.hpp"

#include <glog/logging.h>

#include <climits>
#include <cmath>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/solver/epochs.hpp"
#include "caffe/solver/layer_progress.hpp"
#include "caffe/solver/parameter_checks.hpp"
#include "caffe/solver/scores.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {

SolverImpl::SolverImpl(const SolverParameter& settings, DataType real_type,
                       std::vector<NetImpl*> nets, SolverHooks hooks)
    : settings_(settings), real_type_(real_type), nets_(std::move(nets)), hooks_(std::move(hooks)) {
  for (NetImpl* net : std::span(nets_).subspan(1)) CheckEvalTypeSuits(settings_, net->graph());
  if (!is_root()) return;
  if (settings_.snapshot() > 0 || settings_.snapshot_best())
    CheckSnapshotsWritable(settings_, training_net().graph());
  weights_.Start(settings_.weights());
}

void SolverImpl::RefuseUnfilledLayers(const WeightsLists& reserve) {
  rank_group_.Guard([&] {
    if (is_root()) weights_.RefuseUnfilled(reserve);
  });
}

void SolverImpl::RunUnobserved() {
  for (NetImpl* net : nets_) net->KeepOnly({});
  optimizer_.set_keep_update(settings_.snapshot_diff());
}

Context SolverImpl::CurrentContext() const {
  const Context current = Context::Current(real_type_);
  if (!settings_.has_precision()) return current;
  return current.WithPrecision(ParsePrecision(settings_.precision()));
}

Index SolverImpl::samples_per_iteration() const {
  return BatchSizeOf(training_net().graph()) * settings_.iter_size() * ranks_;
}

void SolverImpl::Join(std::shared_ptr<Communicator> ranks) {
  if (ranks->rank() != rank_ || ranks->size() != ranks_) {
    throw ConfigError(
        "this solver was made as rank {} of {}, but is to train as rank {} of {}. Set solver_rank "
        "and solver_count before making it, and not at all under mpirun",
        rank_, ranks_, ranks->rank(), ranks->size());
  }
  rank_group_.Join(std::move(ranks));
  rank_group_.Guard([&] { GatherAtRoot(); });
}

void SolverImpl::Train(bool writes, const std::function<void()>& work) {
  rank_group_.Guard([&] {
    const PrefixClaim::Turn turn = writes ? ClaimPrefix() : PrefixClaim::Turn();
    try {
      work();
    } catch (const DivergenceError&) {
      reached_ = Reached::kNothing;
      throw;
    } catch (const std::exception&) {
      std::rethrow_exception(SaveLastWholeIteration(std::current_exception()));
    }
  });
}

void SolverImpl::AwaitFaults(const Context& ctx) {
  if (!ctx.on_host()) ctx.device()->Finish();
}

void SolverImpl::Solve() {
  const bool writes = settings_.snapshot() > 0 || settings_.snapshot_best() ||
                      settings_.snapshot_after_train() || snapshots_when_interrupted_;
  // The run ends with this call, however that ends.
  const auto release = [](PrefixClaim* claim) { claim->Release(); };
  const std::unique_ptr<PrefixClaim, decltype(release)> claim(&prefix_, release);
  Train(writes, [&] {
    if (is_root() && settings_.snapshot_after_train()) {
      CheckSnapshotsWritable(settings_, training_net().graph());
    }
    if (is_root()) WarnIfNothingLearns(training_net().graph(), settings_);
    LOG_IF(INFO, is_root()) << "Solving " << training_net().graph().name;
    LOG_IF(INFO, is_root()) << "Learning Rate Policy: " << settings_.lr_policy();
    RunIterations(settings_.max_iter() - iteration_);
    if (settings_.snapshot_after_train()) SnapshotUnlessSaved();
    const bool is_complete = !was_stopped_ && !has_given_up_;
    if (is_complete) Conclude();
    if (was_stopped_ && snapshots_when_interrupted_) SnapshotUnlessSaved();
    Settle();
    LOG_IF(INFO, is_root() && MonitorsTests(settings_))
        << "The best test: " << monitor_.DescribeBest();
    LOG_IF(INFO, is_root()) << (is_complete ? "Optimization Done." : "Optimization stopped early.");
  });
}

void SolverImpl::Conclude() {
  Context ctx = CurrentContext();
  if (IsDue(settings_.display())) {
    undo_.Mark(ctx, iteration_, /*earlier_are_good=*/!losses_.unchecked_loss());
    reached_ = Reached::kPasses;
    rank_group_.Attempt([&] { losses_.RunForward(ctx, iteration_, 0, 1); });
    rank_group_.Agree(SolverAction::NONE);
    losses_.Collect();
    const double loss = rank_group_.MeanOf(losses_.smoothed());
    LOG_IF(INFO, is_root()) << fmt::format("Iteration {}, loss = {:g}", iteration_, loss);
    Report({.iteration = iteration_,
            .loss = loss,
            .outputs = rank_group_.MeanOf(ReadScores(training_net().graph()))});
  }
  if (IsDue(settings_.test_interval())) TestAll(ctx);
  reached_ = Reached::kNothing;
  before_tests_.clear();
}

void SolverImpl::Step(int iterations) {
  Train(settings_.snapshot() > 0 || settings_.snapshot_best(), [&] { RunIterations(iterations); });
  ReleasePrefixIfDone();
}

void SolverImpl::RunIterations(int iterations) {
  if (has_given_up_) {
    LOG_IF(WARNING, is_root()) << "No step is taken: early_stopping_patience has ended this run.";
    return;
  }
  rank_group_.Prepare(CurrentContext(), iteration_, iterations);
  RequireSameRate();
  if (is_root() && iteration_ == 0) WarnIfWeightsAreZero(training_net().graph());
  was_stopped_ = false;
  saved_iteration_ = -1;
  if (!timed_from_) {
    timed_from_iteration_ = iteration_;
    timed_from_ = std::chrono::steady_clock::now();
  }
  for (int done = 0; done < iterations && !was_stopped_; ++done) {
    Context ctx = CurrentContext();
    if (IsDue(settings_.test_interval()) && (iteration_ > 0 || settings_.test_initialization())) {
      TestAll(ctx);
      has_given_up_ = monitor_.has_lost_patience();
      if (was_stopped_ || has_given_up_) break;
    }
    RunIteration(ctx);
    ReportProgress();
    if (IsDue(settings_.snapshot())) SnapshotTogether();
    SolverAction::Enum action = SolverAction::NONE;
    rank_group_.Attempt([&] { action = RequestedAction(); });
    action = rank_group_.Agree(action);
    if (action == SolverAction::SNAPSHOT) SnapshotTogether();
    was_stopped_ = action == SolverAction::STOP;
  }
  if (has_given_up_) {
    LOG_IF(INFO, is_root()) << fmt::format("Iteration {}, no improvement in {} tests", iteration_,
                                           settings_.early_stopping_patience());
    // A run that is given more patience begins with these tests again.
    RewindTestNets();
  }
  Settle();
}

void SolverImpl::RunIteration(Context& ctx) {
  NetImpl& net = training_net();
  const bool displays = IsDue(settings_.display());
  if (settings_.debug_info()) net.set_debug_info(displays && is_root());
  net.ClearParamDiffs();
  undo_.Mark(ctx, iteration_, /*earlier_are_good=*/!losses_.unchecked_loss());
  reached_ = Reached::kPasses;
  rank_group_.Attempt(hooks_.on_start);
  const auto backward = [&] { rank_group_.Attempt([&] { optimizer_.Backward(ctx); }); };
  for (int pass = 0; pass < settings_.iter_size(); ++pass) {
    rank_group_.Attempt([&] { losses_.RunForward(ctx, iteration_, pass, settings_.iter_size()); });
    pass + 1 < settings_.iter_size() ? backward() : rank_group_.AverageGradients(ctx, backward);
  }
  // The other ranks' devices would not know to skip their updates. The gradients are here already.
  if (!rank_group_.is_alone()) rank_group_.Attempt([&] { AwaitFaults(ctx); });
  rank_group_.Agree(SolverAction::NONE);
  const bool can_run_ahead = optimizer_.can_skip() && undo_.can_reach_far();
  if (displays || losses_.is_due() || schedule_.follows_loss() || !can_run_ahead) losses_.Collect();
  if (schedule_.follows_loss())
    schedule_.ObserveLoss(iteration_, rank_group_.MeanOf(losses_.smoothed()));
  if (displays) Display(ctx);
  hooks_.on_gradients_ready();
  ApplyUpdate(ctx);
}

void SolverImpl::ApplyUpdate() {
  rank_group_.Guard([&] {
    const Context ctx = CurrentContext();
    rank_group_.Prepare(ctx, iteration_, 1);
    rank_group_.AverageGradients(ctx, [] {});
    ApplyUpdate(ctx);
    Settle();
  });
}

void SolverImpl::ApplyUpdate(const Context& ctx) {
  if (iteration_ == INT_MAX) {
    throw ConfigError("iteration {} is the last. Start a new run from these weights", iteration_);
  }
  const double rate = learning_rate();
  if (!std::isfinite(rate)) {
    throw ConfigError("lr_policy \"{}\" gives a rate of {} in iteration {}. Check gamma and power",
                      settings_.lr_policy(), rate, iteration_);
  }
  reached_ = Reached::kUpdate;
  const auto built_in = [&] { optimizer_.Update(ctx, iteration_, rate, losses_.unchecked_loss()); };
  WithContext("the solver's update", [&] { hooks_.update(ctx.precision(), built_in); });
  rank_group_.AfterUpdate();
  ++iteration_;
  reached_ = Reached::kNothing;
  before_tests_.clear();
}

SolverAction::Enum SolverImpl::RequestedAction() const {
  return action_function_ ? action_function_() : SolverAction::NONE;
}

void SolverImpl::GatherAtRoot() {
  losses_.Collect();
  rank_group_.Pool([&] {
    SolverState own;
    losses_.Save(own);
    SaveLayerProgress({nets_.data(), 1}, own);
    return own;
  });
}

void SolverImpl::RequireSameRate() {
  rank_group_.RequireAgreement(schedule_.state().SerializeAsString(),
                               "the learning rate that was set");
}

void SolverImpl::Settle() {
  RequireSameRate();
  GatherAtRoot();
  rank_group_.AlignParameters();
}

}  // namespace caffe
