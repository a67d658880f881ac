// The untemplated inside of a Solver: the training loop, its tests and its snapshots.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/solver.hpp"
#include "caffe/solver/iteration_undo.hpp"
#include "caffe/solver/loss_monitor.hpp"
#include "caffe/solver/optimizer.hpp"
#include "caffe/solver/parallel/rank_group.hpp"
#include "caffe/solver/prefix_claim.hpp"
#include "caffe/solver/schedule.hpp"
#include "caffe/solver/snapshot_files.hpp"
#include "caffe/solver/solver_weights.hpp"
#include "caffe/solver/test_monitor.hpp"
#include "caffe/solver/training_listener.hpp"

namespace caffe {

/// What the loop calls in every iteration.
struct SolverHooks {
  std::function<void()> on_start;
  std::function<void()> on_gradients_ready;
  /// Updates the parameters, by calling `built_in` or in a way of its own.
  std::function<void(Precision, const std::function<void()>& built_in)> update;
};

/// The methods that Solver has too are described there. The loop waits for the device only to
/// display, test or snapshot, a few times a second, and before it returns.
///
/// One that has joined others also waits for its gradients in every iteration. All ranks then
/// make the same calls of Solve, Step, ApplyUpdate and Restore; only rank 0 logs, tests and touches
/// files, so that the others may call Snapshot or not.
class SolverImpl {
 public:
  /// `settings` are checked, with lengths in iterations. `nets` are those of ReadSolverNets. Both
  /// outlive it.
  SolverImpl(const SolverParameter& settings, DataType real_type, std::vector<NetImpl*> nets,
             SolverHooks hooks);
  SolverImpl(const SolverImpl&) = delete;
  SolverImpl& operator=(const SolverImpl&) = delete;

  /// Trains together with the solvers at the other ends, from rank 0's parameters on.
  void Join(std::shared_ptr<Communicator> ranks);

  void Solve();
  void Step(int iterations);
  void ApplyUpdate();
  void TestNow();
  void Snapshot();
  void Restore(const std::string& path);

  /// For a run in which no program can fill a layer: see SolverWeights::RefuseUnfilled.
  void RefuseUnfilledLayers(const WeightsLists& reserve);

  /// For a run whose blobs nobody will look at: the nets keep only their outputs, and the update is
  /// left in the diffs only if snapshots hold them.
  void RunUnobserved();
  /// For a run that ends with its process: takes the `snapshot_prefix` now, and has Solve snapshot
  /// when it is stopped or fails, whatever the settings say.
  void SnapshotWhenInterrupted();

  /// For rank 0. `listener` lives for as long as the solver runs.
  void AddListener(TrainingListener* listener) { listeners_.push_back(listener); }
  void set_action_function(ActionCallback function) { action_function_ = std::move(function); }
  SolverAction::Enum RequestedAction() const;
  /// Whether the last Step or Solve ended on request.
  bool was_stopped() const { return was_stopped_; }
  /// Whether `early_stopping_patience` has ended the run. No iteration follows until a Restore.
  bool has_given_up() const { return has_given_up_; }

  const SolverParameter& settings() const { return settings_; }
  int iteration() const { return iteration_; }
  void set_iteration(int iteration) { iteration_ = iteration; }
  double learning_rate() const { return schedule_.Rate(iteration_); }
  void set_learning_rate(std::optional<double> rate) { schedule_.Impose(rate); }
  std::optional<double> imposed_learning_rate() const {
    return schedule_.state().has_imposed_rate() ? std::optional(learning_rate()) : std::nullopt;
  }
  /// How many samples all ranks take in one iteration.
  Index samples_per_iteration() const;
  Optimizer& optimizer() { return optimizer_; }

 private:
  NetImpl& training_net() const { return *nets_.front(); }
  bool is_root() const { return rank_ == 0; }
  Context CurrentContext() const;
  /// Whether something that happens every `interval` iterations, or never for 0, happens now.
  bool IsDue(int interval) const { return interval > 0 && iteration_ % interval == 0; }

  // The loop: solver_impl.cpp.
  /// Calls `work` as the whole of a Step or a Solve, which has the prefix if it `writes` there.
  void Train(bool writes, const std::function<void()>& work);
  void RunIterations(int iterations);
  void RunIteration(Context& ctx);
  void ApplyUpdate(const Context& ctx);
  void Conclude();
  /// Has a kernel's fault thrown now.
  static void AwaitFaults(const Context& ctx);
  /// Collects the losses, and brings to rank 0 what a snapshot needs of the others.
  void GatherAtRoot();
  void RequireSameRate();
  /// Leaves the replicas identical and ready for a snapshot, as callers find them between calls.
  void Settle();

  // solver_impl_reports.cpp.
  void Display(const Context& ctx);
  void TestAll(const Context& ctx);
  void Test(const Context& ctx, int index);
  void RewindTestNets();
  /// Acts on a test of the first test net.
  void Judge(const TrainingReport& test);
  void Report(const TrainingReport& report) const;
  void ReportProgress() const;

  // solver_impl_snapshots.cpp.
  /// Only rank 0 claims anything.
  PrefixClaim::Turn ClaimPrefix();
  /// A run that has reached `max_iter` is over, though its solver may live on.
  void ReleasePrefixIfDone();
  void SnapshotTogether();
  /// Snapshots, unless the last Step or Solve has done so at this iteration.
  void SnapshotUnlessSaved();
  /// After `error`: goes back to the end of the last good iteration, and snapshots that. Returns
  /// the first error, which may be a kernel's that had not been seen yet.
  std::exception_ptr SaveLastWholeIteration(std::exception_ptr error);

  const SolverParameter& settings_;
  const DataType real_type_;
  const std::vector<NetImpl*> nets_;
  const SolverHooks hooks_;
  const int rank_ = Caffe::solver_rank();
  const int ranks_ = Caffe::solver_count();
  ActionCallback action_function_;
  std::vector<TrainingListener*> listeners_;

  SolverWeights weights_{nets_};
  Schedule schedule_{settings_};
  Optimizer optimizer_{settings_, training_net(), real_type_};
  TestMonitor monitor_{settings_, nets_};
  SnapshotWriter files_{settings_, training_net().graph(), optimizer_.average()};
  LossMonitor losses_{training_net(), settings_.average_loss()};
  RankGroup rank_group_{settings_, training_net(), real_type_};
  int iteration_ = 0;
  int saved_iteration_ = -1;
  bool was_stopped_ = false;
  bool has_given_up_ = false;

  PrefixClaim prefix_;
  /// Keeps other machines out between turns too, in a run that ends with its process.
  std::shared_ptr<io::WriterLock> process_lock_;
  bool snapshots_when_interrupted_ = false;
  /// The iteration of the start, or of the last Restore or try at a snapshot.
  int unsaved_from_ = 0;
  /// How far the present iteration has come.
  enum class Reached { kNothing, kPasses, kUpdate } reached_ = Reached::kNothing;
  IterationUndo undo_{training_net().graph()};
  /// Where the test nets were, if the present iteration has begun with a test.
  std::vector<NetPosition> before_tests_;

  /// Where the next display's iterations per second are counted from.
  int timed_from_iteration_ = 0;
  std::optional<std::chrono::steady_clock::time_point> timed_from_;
};

}  // namespace caffe
