// The update rules. In each, g is the gradient (clipped, averaged over `iter_size`, with weight
// decay added), r is the learning rate times `lr_mult`, and the update u is subtracted from the
// parameter.
#pragma once

#include <string>
#include <vector>

#include "caffe/solver.hpp"

namespace caffe {

/// u = h = momentum * h + r * g.
///
/// A subclass of any class here may override the four steps below, and then has an update rule of
/// its own, as Solver describes. One that overrides none updates as fast as its base.
template <typename Dtype>
class SGDSolver : public Solver<Dtype> {
 public:
  explicit SGDSolver(const SolverParameter& param) : SGDSolver(param, "SGD") {}
  explicit SGDSolver(const string& param_file) : SGDSolver(param_file, "SGD") {}

  /// One blob for each learnable parameter; for a rule with a k, a second such run follows.
  const vector<shared_ptr<Blob<Dtype>>>& history() { return history_; }

 protected:
  /// Internal: for the classes below.
  SGDSolver(const SolverParameter& param, const string& type);
  SGDSolver(const string& param_file, const string& type);

  /// Makes the three lists below anew, for the parameters of `net_`.
  void PreSolve();

  /// The steps, in order. Each changes diffs; those of the last are subtracted from the parameters.
  /// AdamW, LARS and LAMB decay in the last step, and not in Regularize.
  virtual void ClipGradients();
  virtual void Normalize(int param_id);
  virtual void Regularize(int param_id);
  virtual void ComputeUpdateValue(int param_id, Dtype rate);

  /// Snapshots hold all of these blobs, so a subclass adds those that its rule remembers.
  vector<shared_ptr<Blob<Dtype>>> history_;
  /// Scratch blobs, shaped as the parameters.
  vector<shared_ptr<Blob<Dtype>>> update_;
  vector<shared_ptr<Blob<Dtype>>> temp_;

 private:
  void Synchronize() final;
  bool HasOwnRule() const final;
  void ApplyRule() final;
  /// The functions that the four steps now stand for.
  vector<const void*> Steps() const;

  vector<const void*> plain_steps_ = Steps();
};

/// h' = momentum * h + r * g;  u = (1 + momentum) * h' - momentum * h.
template <typename Dtype>
class NesterovSolver : public SGDSolver<Dtype> {
 public:
  explicit NesterovSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "Nesterov") {}
  explicit NesterovSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "Nesterov") {}
};

/// h += g^2;  u = r * g / (sqrt(h) + delta).
template <typename Dtype>
class AdaGradSolver : public SGDSolver<Dtype> {
 public:
  explicit AdaGradSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "AdaGrad") {}
  explicit AdaGradSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "AdaGrad") {}
};

/// h = rms_decay * h + (1 - rms_decay) * g^2;  u = r * g / (sqrt(h) + delta).
template <typename Dtype>
class RMSPropSolver : public SGDSolver<Dtype> {
 public:
  explicit RMSPropSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "RMSProp") {}
  explicit RMSPropSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "RMSProp") {}
};

/// With m for momentum: h = m * h + (1 - m) * g^2;  s = g * sqrt((k + delta) / (h + delta));
/// k = m * k + (1 - m) * s^2;  u = r * s.
template <typename Dtype>
class AdaDeltaSolver : public SGDSolver<Dtype> {
 public:
  explicit AdaDeltaSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "AdaDelta") {}
  explicit AdaDeltaSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "AdaDelta") {}
};

/// With a for momentum and b for momentum2, in iteration t from 1: h = a * h + (1 - a) * g;
/// k = b * k + (1 - b) * g^2;  u = r * sqrt(1 - b^t) / (1 - a^t) * h / (sqrt(k) + delta).
template <typename Dtype>
class AdamSolver : public SGDSolver<Dtype> {
 public:
  explicit AdamSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "Adam") {}
  explicit AdamSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "Adam") {}
};

/// h and k are Adam's, of g without weight decay. With w for the parameter:
/// d = h / (1 - a^t) / (sqrt(k / (1 - b^t)) + delta) + decay * w;  u = r * d.
template <typename Dtype>
class AdamWSolver : public SGDSolver<Dtype> {
 public:
  explicit AdamWSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "AdamW") {}
  explicit AdamWSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "AdamW") {}
};

/// With norms over a whole parameter w, and g0 for g without weight decay:
/// q = local_gw_ratio * |w| / (|g0| + decay * |w|);  u = h = momentum * h + r * q * g.
/// q is 1 if either norm or `decay_mult` is 0.
template <typename Dtype>
class LARSSolver : public SGDSolver<Dtype> {
 public:
  explicit LARSSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "LARS") {}
  explicit LARSSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "LARS") {}
};

/// With AdamW's d: u = r * |w| / |d| * d. The ratio is 1 if either norm or `decay_mult` is 0.
template <typename Dtype>
class LAMBSolver : public SGDSolver<Dtype> {
 public:
  explicit LAMBSolver(const SolverParameter& param) : SGDSolver<Dtype>(param, "LAMB") {}
  explicit LAMBSolver(const string& param_file) : SGDSolver<Dtype>(param_file, "LAMB") {}
};

}  // namespace caffe
