#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#if __cplusplus >= 201703L
#include <optional>
#endif

#include "caffe/common.hpp"
#include "caffe/net.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/solver_factory.hpp"

namespace caffe {

class SolverImpl;

/// What a caller can ask of a running solver.
namespace SolverAction {
enum Enum {
  NONE = 0,
  STOP = 1,      ///< Step returns. Solve then snapshots, if `snapshot_after_train` is set.
  SNAPSHOT = 2,  ///< Snapshots and goes on.
};
}  // namespace SolverAction

/// Asked after every iteration and before every test batch. It may throw.
using ActionCallback = std::function<SolverAction::Enum()>;

/// Trains a net, tests it and takes snapshots. It runs where `Caffe::mode()` says, whatever the
/// `solver_mode` of its settings. One thread at a time may use a solver and its nets.
///
/// In a process that an MPI launcher such as `mpirun` started with others, every solver joins the
/// job by itself as it is made, and trains together with those of the other ranks. All ranks must
/// then make the same calls of Solve, Step, ApplyUpdate and Restore, and only rank 0 writes
/// snapshots. `CAFFE_MPI=0` in the environment keeps the processes apart.
///
/// Make one with SolverRegistry::CreateSolver or a class of caffe/sgd_solvers.hpp. A subclass that
/// overrides ApplyUpdate has an update rule of its own. That runs on the host, in CPU mode, and
/// goes with neither fp16 nor `ema_decay`.
template <typename Dtype>
class Solver {
 public:
  /// These update as SGDSolver does.
  explicit Solver(const SolverParameter& param) : Solver(param, "SGD") {}
  explicit Solver(const string& param_file) : Solver(param_file, "SGD") {}
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  virtual ~Solver();

  /// Trains up to `max_iter` or an early stop, from the given solver state if there is one.
  virtual void Solve(const char* resume_file = nullptr);
  void Solve(const string& resume_file) { Solve(resume_file.c_str()); }
  /// Runs `iters` iterations, beyond `max_iter` if need be. Each leaves its update in the diffs of
  /// the parameters. Throws Error if the loss stops being finite.
  void Step(int iters);
  /// Updates the parameters from their present diffs, and counts one iteration. Step counts it
  /// for an override that does not.
  virtual void ApplyUpdate();

  /// Writes PREFIX_iter_N.caffemodel, then PREFIX_iter_N.solverstate, each whole or not at all.
  void Snapshot();
  /// Continues from a .solverstate or .solverstate.h5 file.
  void Restore(const char* resume_file);

  void SetActionFunction(ActionCallback function);
  SolverAction::Enum GetRequestedAction();

  const SolverParameter& param() const { return param_; }
  /// "SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam", "AdamW", "LARS" or "LAMB".
  virtual const char* type() const;
  /// The number of iterations done.
  int iter() const;
  /// The rate that the next iteration will use.
  Dtype GetLearningRate() const;
#if __cplusplus >= 201703L
  /// Uses `rate` from now on, also after a resume; or without one, the schedule again.
  void SetLearningRate(std::optional<double> rate);
#endif
  shared_ptr<Net<Dtype>> net() const { return net_; }
  const vector<shared_ptr<Net<Dtype>>>& test_nets() const { return test_nets_; }

  /// Called in every iteration. The caller owns it, and keeps it alive as long as the solver.
  class Callback {
   public:
    virtual ~Callback() = default;

   protected:
    /// Before the forward pass.
    virtual void on_start() = 0;
    /// Between the backward pass and the update.
    virtual void on_gradients_ready() = 0;
    friend class Solver;
  };
  const vector<Callback*>& callbacks() const { return callbacks_; }
  void add_callback(Callback* callback);

  /// Internal: not part of the API.
  SolverImpl& impl();

 protected:
  /// Internal: for the classes of caffe/sgd_solvers.hpp. `type` overrides the type that the
  /// settings name.
  Solver(const SolverParameter& param, const string& type);
  Solver(const string& param_file, const string& type);

  /// Runs the test nets and logs their scores.
  void TestAll();

  /// Doppio writes and reads the state itself, with all that SGDSolver's `history_` holds. These
  /// are final so that an override, which would never be called, does not compile.
  virtual void SnapshotSolverState(const string& /*model_filename*/) final {}
  virtual void RestoreSolverStateFromBinaryProto(const string& state_file) final {
    Restore(state_file.c_str());
  }

  /// A change takes effect with the next iteration, unchecked.
  SolverParameter param_;
  int iter_ = 0;
  /// A subclass may replace these before the first iteration. `weights` are not loaded again.
  shared_ptr<Net<Dtype>> net_;
  vector<shared_ptr<Net<Dtype>>> test_nets_;
  vector<Callback*> callbacks_;

 private:
  template <typename>
  friend class SGDSolver;

  /// Gives the implementation what a subclass has changed.
  virtual void Synchronize();
  void MakeImpl();
  /// Sets `iter_`, which then counts as unchanged.
  void ShowIteration(int iteration) { iter_ = shown_iter_ = iteration; }
  /// The implementation's turn to update. `built_in` applies the rule of its type.
  void UpdateInImpl(Precision precision, const std::function<void()>& built_in);
  virtual bool HasOwnRule() const;
  /// What this class's ApplyUpdate does in that turn.
  virtual void ApplyRule() { (*built_in_rule_)(); }

  /// The training net and the test nets that the implementation has.
  vector<shared_ptr<Net<Dtype>>> impl_nets_;
  std::unique_ptr<SolverImpl> impl_;
  ActionCallback action_function_;
  int shown_iter_ = 0;
  const void* plain_apply_update_ = nullptr;
  /// Set during the implementation's turn to update.
  const std::function<void()>* built_in_rule_ = nullptr;
  /// Whether that turn comes from this class's ApplyUpdate, which an override has then called.
  bool is_applying_update_ = false;
};

}  // namespace caffe
