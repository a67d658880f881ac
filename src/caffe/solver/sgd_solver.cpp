// The update in the steps that a subclass can override, each on the host.
#include <boost/make_shared.hpp>

#include "caffe/base/error.hpp"
#include "caffe/sgd_solvers.hpp"
#include "caffe/solver/overrider.hpp"
#include "caffe/solver/solver_impl.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

bool DecaysWithinRule(const SolverParameter& settings) {
  const ops::UpdateRule rule = RuleOfSolverType(settings.type());
  return ops::DecouplesDecay(rule) || ops::UsesTrust(rule);
}

}  // namespace

template <typename Dtype>
SGDSolver<Dtype>::SGDSolver(const SolverParameter& param, const string& type)
    : Solver<Dtype>(param, type) {
  PreSolve();
}

template <typename Dtype>
SGDSolver<Dtype>::SGDSolver(const string& param_file, const string& type)
    : Solver<Dtype>(param_file, type) {
  PreSolve();
}

template <typename Dtype>
void SGDSolver<Dtype>::PreSolve() {
  Solver<Dtype>::Synchronize();
  history_.clear();
  update_.clear();
  temp_.clear();
  const vector<Blob<Dtype>*>& parameters = this->net_->learnable_params();
  for (const Blob<Dtype>* parameter : parameters) {
    update_.push_back(boost::make_shared<Blob<Dtype>>());
    update_.back()->ReshapeLike(*parameter);
    temp_.push_back(boost::make_shared<Blob<Dtype>>());
    temp_.back()->ReshapeLike(*parameter);
  }
  std::deque<Variable>& kept = this->impl_->optimizer().history();
  const size_t count = parameters.size() * ops::HistoryDepth(RuleOfSolverType(this->param_.type()));
  for (size_t i = 0; i < count; ++i) {
    history_.push_back(boost::make_shared<Blob<Dtype>>(kept[i].int_shape()));
    history_.back()->variable().data().Share(kept[i].data());
  }
}

template <typename Dtype>
void SGDSolver<Dtype>::Synchronize() {
  Solver<Dtype>::Synchronize();
  const vector<Blob<Dtype>*>& parameters = this->net_->learnable_params();
  const auto fits = [](const Blob<Dtype>* parameter, const shared_ptr<Blob<Dtype>>& blob) {
    return parameter->shape() == blob->shape();
  };
  std::deque<Variable>& kept = this->impl_->optimizer().history();
  const bool has_other_impl = kept.empty() || history_.empty() ||
                              !kept.front().data().SharesWith(history_.front()->variable().data());
  if (has_other_impl && !std::ranges::equal(parameters, update_, fits)) PreSolve();
  if (history_.size() < kept.size()) {
    throw ConfigError("history_ has {} blobs, but has had {}", history_.size(), kept.size());
  }
  for (size_t i = 0; i < history_.size(); ++i) {
    const Variable& own = history_[i]->variable();
    if (i == kept.size()) kept.emplace_back(own.type());
    if (kept[i].data().SharesWith(own.data())) continue;
    kept[i].Reshape(own.shape());
    kept[i].data().Share(own.data());
  }
}

template <typename Dtype>
vector<const void*> SGDSolver<Dtype>::Steps() const {
  return {Overrider(*this, &SGDSolver::ClipGradients), Overrider(*this, &SGDSolver::Normalize),
          Overrider(*this, &SGDSolver::Regularize),
          Overrider(*this, &SGDSolver::ComputeUpdateValue)};
}

template <typename Dtype>
bool SGDSolver<Dtype>::HasOwnRule() const {
  return Solver<Dtype>::HasOwnRule() || Steps() != plain_steps_;
}

template <typename Dtype>
void SGDSolver<Dtype>::ApplyRule() {
  if (Steps() == plain_steps_) return Solver<Dtype>::ApplyRule();
  const Dtype rate = this->GetLearningRate();
  ClipGradients();
  for (int id = 0; id < std::ssize(this->net_->learnable_params()); ++id) {
    Normalize(id);
    Regularize(id);
    ComputeUpdateValue(id, rate);
  }
  this->net_->Update();
}

template <typename Dtype>
void SGDSolver<Dtype>::ClipGradients() {
  const double limit = this->param_.clip_gradients();
  if (limit < 0) return;
  double squares = 0;
  for (const Blob<Dtype>* parameter : this->net_->learnable_params()) {
    squares += parameter->sumsq_diff();
  }
  if (squares <= limit * limit) return;
  for (Blob<Dtype>* parameter : this->net_->learnable_params()) {
    parameter->scale_diff(static_cast<Dtype>(limit / std::sqrt(squares)));
  }
}

template <typename Dtype>
void SGDSolver<Dtype>::Normalize(int param_id) {
  this->net_->learnable_params()[param_id]->scale_diff(Dtype{1} / this->param_.iter_size());
}

template <typename Dtype>
void SGDSolver<Dtype>::Regularize(int param_id) {
  const Dtype decay = this->param_.weight_decay() * this->net_->params_weight_decay()[param_id];
  if (decay == 0 || DecaysWithinRule(this->param_)) return;
  const bool is_l1 = this->param_.regularization_type() == "L1";
  Variable& parameter = this->net_->learnable_params()[param_id]->variable();
  const std::span<const Dtype> values = parameter.data().ReadHost().host<const Dtype>();
  const std::span<Dtype> gradient = parameter.diff().ModifyHost().host<Dtype>();
  for (size_t i = 0; i < values.size(); ++i) {
    gradient[i] += decay * (is_l1 ? static_cast<Dtype>(caffe_sign(values[i])) : values[i]);
  }
}

template <typename Dtype>
void SGDSolver<Dtype>::ComputeUpdateValue(int param_id, Dtype rate) {
  const Net<Dtype>& net = *this->net_;
  Variable& parameter = net.learnable_params()[param_id]->variable();
  ops::UpdateSettings settings =
      this->impl_->optimizer().SettingsFor(this->impl_->iteration(), rate);
  settings.gradient_factor = 1;
  if (!DecaysWithinRule(this->param_)) settings.weight_decay = 0;
  settings.keep_update = true;

  // The op also subtracts the update, and so gets a copy of the values.
  const Context host = Context::Host(parameter.type());
  const Shape flat{parameter.count()};
  ops::ParameterBlock block{.segments = {{0, parameter.count(), net.params_lr()[param_id],
                                          net.params_weight_decay()[param_id]}},
                            .values = host.Allocate(flat, parameter.type()),
                            .gradients = parameter.diff().ModifyHost().Reshaped(flat)};
  std::ranges::copy(parameter.data().ReadHost().host<const Dtype>(),
                    block.values.host<Dtype>().begin());
  for (int slot = 0; slot < ops::HistoryDepth(settings.rule); ++slot) {
    Variable& history = history_[slot * net.learnable_params().size() + param_id]->variable();
    block.history[slot] = history.data().ModifyHost().Reshaped(flat);
  }
  ops::Update(host, settings, block, Tensor());
}

INSTANTIATE_CLASS(SGDSolver);

}  // namespace caffe
