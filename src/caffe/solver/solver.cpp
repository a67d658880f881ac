// The typed fronts of SolverEngine.
#include "caffe/solver.hpp"

#include <boost/make_shared.hpp>

#include "caffe/sgd_solvers.hpp"
#include "caffe/solver/epochs.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "caffe/solver/schedule.hpp"
#include "caffe/solver/solver_engine.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

template <typename Dtype>
Solver<Dtype>* NewSolverOfType(const SolverParameter& settings) {
  using enum ops::UpdateRule;
  switch (RuleOfSolverType(settings.type())) {
    case kNesterov:
      return new NesterovSolver<Dtype>(settings);
    case kAdaGrad:
      return new AdaGradSolver<Dtype>(settings);
    case kRmsProp:
      return new RMSPropSolver<Dtype>(settings);
    case kAdaDelta:
      return new AdaDeltaSolver<Dtype>(settings);
    case kAdam:
      return new AdamSolver<Dtype>(settings);
    case kAdamW:
      return new AdamWSolver<Dtype>(settings);
    case kLars:
      return new LARSSolver<Dtype>(settings);
    case kLamb:
      return new LAMBSolver<Dtype>(settings);
    case kSgd:
      break;
  }
  return new SGDSolver<Dtype>(settings);
}

}  // namespace

template <typename Dtype>
Solver<Dtype>::Solver(const SolverParameter& param, const string& type) {
  SolverParameter settings = CheckedSolverSettings(param, type);
  const std::shared_ptr<Communicator> ranks = LaunchedRanks();
  if (settings.random_seed() >= 0) {
    Caffe::set_random_seed(
        static_cast<unsigned int>(settings.random_seed() + Caffe::solver_rank()));
  }
  std::vector<NetEngine*> engines;
  for (const NetDefinition& definition : ReadSolverNets(settings)) {
    const auto net = boost::make_shared<Net<Dtype>>(definition.net, definition.source);
    engines.push_back(&net->engine());
    if (net_) {
      test_nets_.push_back(net);
    } else {
      net_ = net;
    }
  }
  const Index epoch = IterationsPerEpoch(settings, engines.front()->graph(), Caffe::solver_count());
  settings = WithLengthsInIterations(std::move(settings), epoch);
  Schedule::Check(settings);
  // A callback may add others, so the loop holds no iterator.
  const auto call_each = [this](void (Callback::*method)()) {
    return [this, method] {
      for (size_t i = 0, count = callbacks_.size(); i < count; ++i) (callbacks_[i]->*method)();
    };
  };
  engine_ = std::make_unique<SolverEngine>(
      std::move(settings), DataTypeOf<Dtype>(), std::move(engines),
      SolverHooks{call_each(&Callback::on_start), call_each(&Callback::on_gradients_ready)});
  if (ranks != nullptr) engine_->Join(ranks);
}

template <typename Dtype>
Solver<Dtype>::Solver(const string& param_file, const string& type)
    : Solver(ReadSolverSettings(param_file, type), type) {}

template <typename Dtype>
Solver<Dtype>::~Solver() = default;

template <typename Dtype>
void Solver<Dtype>::Solve(const char* resume_file) {
  if (resume_file != nullptr) Restore(resume_file);
  engine_->Solve();
}

template <typename Dtype>
void Solver<Dtype>::Step(int iters) {
  engine_->Step(iters);
}

template <typename Dtype>
void Solver<Dtype>::ApplyUpdate() {
  engine_->ApplyUpdate();
}

template <typename Dtype>
void Solver<Dtype>::Snapshot() {
  engine_->Snapshot();
}

template <typename Dtype>
void Solver<Dtype>::Restore(const char* resume_file) {
  engine_->Restore(resume_file);
}

template <typename Dtype>
void Solver<Dtype>::SetActionFunction(ActionCallback function) {
  engine_->set_action_function(std::move(function));
}

template <typename Dtype>
SolverAction::Enum Solver<Dtype>::GetRequestedAction() {
  return engine_->RequestedAction();
}

template <typename Dtype>
const SolverParameter& Solver<Dtype>::param() const {
  return engine_->settings();
}

template <typename Dtype>
const char* Solver<Dtype>::type() const {
  return param().type().c_str();
}

template <typename Dtype>
int Solver<Dtype>::iter() const {
  return engine_->iteration();
}

template <typename Dtype>
Dtype Solver<Dtype>::GetLearningRate() const {
  return static_cast<Dtype>(engine_->learning_rate());
}

template <typename Dtype>
void Solver<Dtype>::SetLearningRate(std::optional<double> rate) {
  engine_->set_learning_rate(rate);
}

template <typename Dtype>
void Solver<Dtype>::add_callback(Callback* callback) {
  callbacks_.push_back(callback);
}

template <typename Dtype>
const vector<shared_ptr<Blob<Dtype>>>& SGDSolver<Dtype>::history() {
  if (history_.empty()) {
    for (const Variable& variable : this->engine().optimizer().history()) {
      history_.push_back(boost::make_shared<Blob<Dtype>>(variable.int_shape()));
      history_.back()->variable().data().Share(variable.data());
    }
  }
  return history_;
}

template <typename Dtype>
Solver<Dtype>* SolverRegistry<Dtype>::CreateSolver(const SolverParameter& param) {
  return NewSolverOfType<Dtype>(CheckedSolverSettings(param));
}

template <typename Dtype>
Solver<Dtype>* SolverRegistry<Dtype>::CreateSolver(const std::string& param_file) {
  return NewSolverOfType<Dtype>(ReadSolverSettings(param_file));
}

template <typename Dtype>
std::vector<std::string> SolverRegistry<Dtype>::SolverTypeList() {
  return SolverTypes();
}

INSTANTIATE_CLASS(Solver);
INSTANTIATE_CLASS(SGDSolver);
INSTANTIATE_CLASS(SolverRegistry);

}  // namespace caffe
