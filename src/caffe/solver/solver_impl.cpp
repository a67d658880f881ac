#include "caffe/solver/solver_impl.hpp"

#include <glog/logging.h>

#include <climits>
#include <cmath>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/net/trained_weights.hpp"
#include "caffe/solver/epochs.hpp"
#include "caffe/solver/layer_progress.hpp"
#include "caffe/solver/parameter_checks.hpp"
#include "caffe/solver/scores.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

void LogNetOutputs(std::string_view phase, const std::vector<Score>& scores) {
  for (size_t i = 0; i < scores.size(); ++i) {
    LOG(INFO) << fmt::format("    {} net output #{}: {}", phase, i, scores[i].ToString());
  }
}

void WarnIfRanksDiffer(const SolverState& state, int ranks) {
  LOG_IF(WARNING, state.has_solver_count() && state.solver_count() != ranks) << fmt::format(
      "The snapshot was taken by {} rank(s), and this run has {}. The weights, the solver's "
      "history and the position in the data are kept. The combined batch size is not, unless "
      "batch_size or iter_size makes up for it, and neither are each rank's random numbers.",
      state.solver_count(), ranks);
}

}  // namespace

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

void SolverImpl::SnapshotWhenInterrupted() {
  snapshots_when_interrupted_ = true;
  rank_group_.Guard([&] { process_lock_ = ClaimPrefix().lock; });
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
  rank_group_.Guard([&] { Regroup(); });
}

PrefixClaim::Turn SolverImpl::ClaimPrefix() {
  return is_root() ? prefix_.Take(settings_.snapshot_prefix()) : PrefixClaim::Turn();
}

void SolverImpl::ReleasePrefixIfDone() {
  if (settings_.max_iter() > 0 && iteration_ >= settings_.max_iter()) prefix_.Release();
}

void SolverImpl::Train(bool writes, const std::function<void()>& work) {
  rank_group_.Guard([&] {
    const PrefixClaim::Turn turn = writes ? ClaimPrefix() : PrefixClaim::Turn();
    try {
      work();
    } catch (const DivergenceError&) {
      stage_ = Stage::kNotBegun;
      throw;
    } catch (const std::exception&) {
      std::rethrow_exception(SaveLastWholeIteration(std::current_exception()));
    }
  });
}

void SolverImpl::AwaitFaults(const Context& ctx) {
  if (!ctx.on_host()) ctx.device()->Finish();
}

std::exception_ptr SolverImpl::SaveLastWholeIteration(std::exception_ptr error) {
  const Stage stage = std::exchange(stage_, Stage::kNotBegun);
  if (stage == Stage::kUpdate || !rank_group_.has_failed_in_step()) return error;
  const bool is_wanted = snapshots_when_interrupted_ || settings_.snapshot() > 0 ||
                         (settings_.snapshot_after_train() && !settings_.snapshot_prefix().empty());
  try {
    const Context ctx = CurrentContext();
    try {
      AwaitFaults(ctx);
    } catch (const ConfigError&) {
      error = std::current_exception();
    }
    const std::optional<int> skipped = optimizer_.TakeFirstSkipped();
    const bool goes_back = skipped && undo_.Reaches(*skipped);
    if (goes_back) iteration_ = *skipped;
    if (goes_back || stage == Stage::kPasses) undo_.Undo(ctx, iteration_);
    losses_.Forget(iteration_);
    RewindTestNets();
    Regroup();
    if (is_wanted && iteration_ != unsaved_from_) rank_group_.Attempt([&] { Snapshot(); });
    // The end of any rank may end them all.
    rank_group_.Agree(SolverAction::NONE);
  } catch (const std::exception& obstacle) {
    LOG(WARNING) << "The last whole iteration was not saved: " << obstacle.what();
  }
  return error;
}

void SolverImpl::RewindTestNets() {
  for (size_t i = 0; i < before_tests_.size(); ++i) before_tests_[i].Restore(nets_[1 + i]->graph());
  before_tests_.clear();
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
    stage_ = Stage::kPasses;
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
  stage_ = Stage::kNotBegun;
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
  stage_ = Stage::kPasses;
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
  stage_ = Stage::kUpdate;
  const auto built_in = [&] { optimizer_.Update(ctx, iteration_, rate, losses_.unchecked_loss()); };
  WithContext("the solver's update", [&] { hooks_.update(ctx.precision(), built_in); });
  rank_group_.AfterUpdate();
  ++iteration_;
  stage_ = Stage::kNotBegun;
  before_tests_.clear();
}

SolverAction::Enum SolverImpl::RequestedAction() const {
  return action_function_ ? action_function_() : SolverAction::NONE;
}

void SolverImpl::Regroup() {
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
  Regroup();
  rank_group_.AlignParameters();
}

void SolverImpl::Display(const Context& ctx) {
  TrainingReport report{.iteration = iteration_,
                        .loss = rank_group_.MeanOf(losses_.smoothed()),
                        .outputs = rank_group_.MeanOf(ReadScores(training_net().graph())),
                        .learning_rate = learning_rate()};
  if (!is_root()) return;
  const auto now = std::chrono::steady_clock::now();
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(timed_from_, now).value_or(now)).count();
  const int iterations = iteration_ - std::exchange(timed_from_iteration_, iteration_);
  for (TrainingListener* listener : listeners_) listener->BeforeDisplay();
  LOG(INFO) << fmt::format("Iteration {} ({:g} iter/s, {:.3f}s/{} iters), loss = {:g}", iteration_,
                           iterations > 0 ? iterations / seconds : 0, seconds,
                           iterations > 0 ? iterations : settings_.display(), report.loss);
  LogNetOutputs("Train", report.outputs);
  LOG(INFO) << fmt::format("Iteration {}, lr = {:g}", iteration_, learning_rate());
  if (ctx.precision() == Precision::kFp16) {
    LOG(INFO) << fmt::format("    Loss scale: {:g}", optimizer_.loss_scale());
  }
  if (iterations > 0) {
    report.images_per_second = static_cast<double>(iterations * samples_per_iteration()) / seconds;
  }
  Report(report);
}

void SolverImpl::TestNow() {
  rank_group_.Guard([&] {
    was_stopped_ = false;
    TestAll(CurrentContext());
    before_tests_.clear();
  });
}

void SolverImpl::TestAll(const Context& ctx) {
  Regroup();
  before_tests_.clear();
  for (int index = 0; is_root() && index + 1 < std::ssize(nets_) && !was_stopped_; ++index) {
    before_tests_.emplace_back(nets_[1 + index]->graph());
    rank_group_.Attempt([&] { Test(ctx, index); });
  }
  was_stopped_ = rank_group_.Agree(was_stopped_ ? SolverAction::STOP : SolverAction::NONE) ==
                 SolverAction::STOP;
  // Whatever goes on from here begins with these tests again.
  if (was_stopped_) RewindTestNets();
  if (!MonitorsTests(settings_)) return;
  SolverState judged;
  monitor_.Save(judged);
  schedule_.Save(judged);
  judged = rank_group_.FromRoot(std::move(judged));
  monitor_.Restore(judged);
  schedule_.Restore(judged);
}

void SolverImpl::Test(const Context& ctx, int index) {
  LOG(INFO) << fmt::format("Iteration {}, Testing net (#{})", iteration_, index);
  NetImpl& net = *nets_[1 + index];
  ShareWeights(training_net().graph(), net.graph());
  optimizer_.average().ShareWith(net.graph());
  Evaluation evaluation(net, ParseApVersion(settings_.ap_version()));
  for (int batch = 0; batch < settings_.test_iter(index); ++batch) {
    const SolverAction::Enum action = RequestedAction();
    if (action == SolverAction::SNAPSHOT) SnapshotUnlessSaved();
    was_stopped_ = action == SolverAction::STOP;
    if (was_stopped_) {
      LOG(INFO) << "Test interrupted.";
      return;
    }
    evaluation.RunBatch(ctx);
    ReportProgress();
  }
  const TrainingReport report{iteration_, index, evaluation.MeanLoss(), evaluation.MeanScores()};
  if (settings_.test_compute_loss()) LOG(INFO) << fmt::format("Test loss: {:g}", report.loss);
  if (settings_.show_per_class_result()) evaluation.detections().LogClasses();
  LogNetOutputs("Test", report.outputs);
  Report(report);
  if (index == 0 && monitor_.Awaits(iteration_)) Judge(report);
}

void SolverImpl::Judge(const TrainingReport& test) {
  const bool improves = monitor_.Improves(test);
  if (improves && settings_.snapshot_best()) {
    RequireFiniteParameters(training_net().graph(), iteration_);
    files_.WriteBest();
  }
  monitor_.Record(test);
  if (iteration_ >= settings_.warmup_iter()) schedule_.ObserveTest(improves);
}

void SolverImpl::Report(const TrainingReport& report) const {
  for (TrainingListener* listener : listeners_) listener->OnReport(report);
}

void SolverImpl::ReportProgress() const {
  for (TrainingListener* listener : listeners_) {
    listener->OnProgress(iteration_, losses_.smoothed());
  }
}

void SolverImpl::SnapshotTogether() {
  Regroup();
  SnapshotUnlessSaved();
}

void SolverImpl::SnapshotUnlessSaved() {
  if (saved_iteration_ != iteration_) Snapshot();
}

void SolverImpl::Snapshot() {
  if (!is_root()) return;
  const PrefixClaim::Turn turn = ClaimPrefix();
  losses_.Collect();
  unsaved_from_ = iteration_;
  for (TrainingListener* listener : listeners_) listener->BeforeSnapshot();
  // The last update can have diverged without any loss showing it yet.
  RequireFiniteParameters(training_net().graph(), iteration_);
  SolverState state;
  state.set_iter(iteration_);
  state.set_current_step(schedule_.StepsBy(iteration_ - 1));
  schedule_.Save(state);
  monitor_.Save(state);
  optimizer_.Save(state);
  losses_.Save(state);
  SaveLayerProgress(nets_, state);
  rank_group_.AddPooled(state);
  files_.Write(std::move(state));
  saved_iteration_ = iteration_;
  ReleasePrefixIfDone();
}

void SolverImpl::Restore(const std::string& path) {
  rank_group_.Guard([&] {
    LOG_IF(INFO, is_root()) << "Resuming from " << path;
    const bool reads_files = is_root() || rank_group_.is_alone();
    const SolverState state =
        rank_group_.FromRoot(reads_files ? ReadSolverState(path) : SolverState());
    WithContext(path, [&] {
      optimizer_.CheckFits(state);
      if (reads_files && state.has_learned_net()) weights_.Resume(state.learned_net());
      optimizer_.Restore(state);
      RestoreLayerProgress(nets_, state, rank_);
    });
    losses_.Restore(state);
    schedule_.Restore(state);
    monitor_.Restore(state);
    files_.StartNewRun();
    iteration_ = state.iter();
    has_given_up_ = false;
    stage_ = Stage::kNotBegun;
    before_tests_.clear();
    unsaved_from_ = iteration_;
    timed_from_.reset();
    if (is_root()) WarnIfRanksDiffer(state, ranks_);
    Settle();
  });
}

}  // namespace caffe
