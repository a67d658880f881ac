// SolverImpl: taking snapshots, also after an error, and resuming from them.
#include <glog/logging.h>

#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/solver/layer_progress.hpp"
#include "caffe/solver/parameter_checks.hpp"
#include "caffe/solver/solver_impl.hpp"

namespace caffe {
namespace {

void WarnIfRanksDiffer(const SolverState& state, int ranks) {
  LOG_IF(WARNING, state.has_solver_count() && state.solver_count() != ranks) << fmt::format(
      "The snapshot was taken by {} rank(s), and this run has {}. The weights, the solver's "
      "history and the position in the data are kept. The combined batch size is not, unless "
      "batch_size or iter_size makes up for it, and neither are each rank's random numbers.",
      state.solver_count(), ranks);
}

}  // namespace

void SolverImpl::SnapshotWhenInterrupted() {
  snapshots_when_interrupted_ = true;
  rank_group_.Guard([&] { process_lock_ = ClaimPrefix().lock; });
}

PrefixClaim::Turn SolverImpl::ClaimPrefix() {
  return is_root() ? prefix_.Take(settings_.snapshot_prefix()) : PrefixClaim::Turn();
}

void SolverImpl::ReleasePrefixIfDone() {
  if (settings_.max_iter() > 0 && iteration_ >= settings_.max_iter()) prefix_.Release();
}

void SolverImpl::SnapshotTogether() {
  GatherAtRoot();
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

std::exception_ptr SolverImpl::SaveLastWholeIteration(std::exception_ptr error) {
  const Reached reached = std::exchange(reached_, Reached::kNothing);
  if (reached == Reached::kUpdate || !rank_group_.has_failed_in_step()) return error;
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
    if (goes_back || reached == Reached::kPasses) undo_.Undo(ctx, iteration_);
    losses_.Forget(iteration_);
    RewindTestNets();
    GatherAtRoot();
    if (is_wanted && iteration_ != unsaved_from_) rank_group_.Attempt([&] { Snapshot(); });
    // The end of any rank may end them all.
    rank_group_.Agree(SolverAction::NONE);
  } catch (const std::exception& obstacle) {
    LOG(WARNING) << "The last whole iteration was not saved: " << obstacle.what();
  }
  return error;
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
    reached_ = Reached::kNothing;
    before_tests_.clear();
    unsaved_from_ = iteration_;
    timed_from_.reset();
    if (is_root()) WarnIfRanksDiffer(state, ranks_);
    Settle();
  });
}

}  // namespace caffe
