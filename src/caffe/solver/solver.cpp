// The typed front of SolverImpl.
#include "caffe/solver.hpp"

#include <boost/make_shared.hpp>

#include "caffe/base/error.hpp"
#include "caffe/core/host_mode.hpp"
#include "caffe/model/describe.hpp"
#include "caffe/solver/epochs.hpp"
#include "caffe/solver/overrider.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "caffe/solver/schedule.hpp"
#include "caffe/solver/solver_impl.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

/// Gives a variable another value for as long as it lives.
template <typename T>
class TemporaryValue {
 public:
  TemporaryValue(T& variable, T value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  TemporaryValue(const TemporaryValue&) = delete;
  TemporaryValue& operator=(const TemporaryValue&) = delete;
  ~TemporaryValue() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace

template <typename Dtype>
Solver<Dtype>::Solver(const SolverParameter& param, const string& type)
    : param_(CheckedSolverSettings(param, type)),
      plain_apply_update_(Overrider(*this, &Solver::ApplyUpdate)) {
  LaunchedRanks();  // Sets the rank, on which the seed and the data depend.
  if (param_.random_seed() >= 0) {
    Caffe::set_random_seed(static_cast<unsigned int>(param_.random_seed() + Caffe::solver_rank()));
  }
  const std::vector<NetDefinition> definitions = ReadSolverNets(param_);
  for (const NetDefinition& definition : definitions) {
    const auto net = boost::make_shared<Net<Dtype>>(definition.net, definition.source);
    if (net_) {
      test_nets_.push_back(net);
    } else {
      net_ = net;
    }
  }
  if (Caffe::root_solver()) {
    const NetGraph& tested = (test_nets_.empty() ? net_ : test_nets_[0])->impl().graph();
    net_->impl().Describe(
        DescribeTraining(definitions[0].net, definitions[test_nets_.empty() ? 0 : 1].net, tested));
  }
  const Index epoch = IterationsPerEpoch(param_, net_->impl().graph(), Caffe::solver_count());
  param_ = WithLengthsInIterations(std::move(param_), epoch);
  Schedule::Check(param_);
  MakeImpl();
}

template <typename Dtype>
Solver<Dtype>::Solver(const string& param_file, const string& type)
    : Solver(ReadSolverSettings(param_file, type), type) {}

template <typename Dtype>
Solver<Dtype>::~Solver() = default;

template <typename Dtype>
void Solver<Dtype>::MakeImpl() {
  vector<shared_ptr<Net<Dtype>>> nets = {net_};
  nets.insert(nets.end(), test_nets_.begin(), test_nets_.end());
  std::vector<NetImpl*> impls;
  for (const auto& net : nets) {
    if (!net) throw ConfigError("net_ or one of test_nets_ is null");
    impls.push_back(&net->impl());
  }
  if (std::ssize(test_nets_) != param_.test_iter_size()) {
    throw ConfigError("there are {} test nets and {} values of test_iter. Give one for each",
                      test_nets_.size(), param_.test_iter_size());
  }
  // A callback may add others, so the loop holds no iterator.
  const auto call_each = [this](void (Callback::*method)()) {
    return [this, method] {
      ShowIteration(impl_->iteration());
      for (size_t i = 0, count = callbacks_.size(); i < count; ++i) (callbacks_[i]->*method)();
    };
  };
  impl_ = std::make_unique<SolverImpl>(
      param_, DataTypeOf<Dtype>(), std::move(impls),
      SolverHooks{call_each(&Callback::on_start), call_each(&Callback::on_gradients_ready),
                  std::bind_front(&Solver::UpdateInImpl, this)});
  impl_nets_ = std::move(nets);
  impl_->set_action_function(action_function_);
  if (const std::shared_ptr<Communicator> ranks = LaunchedRanks()) impl_->Join(ranks);
}

template <typename Dtype>
void Solver<Dtype>::Synchronize() {
  if (net_ != impl_nets_.front() ||
      !std::equal(test_nets_.begin(), test_nets_.end(), impl_nets_.begin() + 1, impl_nets_.end())) {
    if (impl_->iteration() > 0) {
      throw ConfigError("net_ and test_nets_ can be replaced only before the first iteration");
    }
    param_.clear_weights();
    const std::optional<double> rate = impl_->imposed_learning_rate();
    MakeImpl();
    impl_->set_learning_rate(rate);
  }
  if (iter_ != shown_iter_) impl_->set_iteration(iter_);
  ShowIteration(impl_->iteration());
}

template <typename Dtype>
SolverImpl& Solver<Dtype>::impl() {
  // Within an update, an override may count the iteration that the implementation is about to.
  if (built_in_rule_ == nullptr) Synchronize();
  return *impl_;
}

template <typename Dtype>
void Solver<Dtype>::Solve(const char* resume_file) {
  if (resume_file != nullptr) Restore(resume_file);
  impl().Solve();
}

template <typename Dtype>
void Solver<Dtype>::Step(int iters) {
  impl().Step(iters);
}

template <typename Dtype>
void Solver<Dtype>::ApplyUpdate() {
  if (built_in_rule_ != nullptr) return ApplyRule();
  const TemporaryValue applying(is_applying_update_, true);
  impl().ApplyUpdate();
}

template <typename Dtype>
bool Solver<Dtype>::HasOwnRule() const {
  return Overrider(*this, &Solver::ApplyUpdate) != plain_apply_update_;
}

template <typename Dtype>
void Solver<Dtype>::UpdateInImpl(Precision precision, const std::function<void()>& built_in) {
  const int iteration = impl_->iteration();
  if (!HasOwnRule()) {
    built_in();
  } else if (precision == Precision::kFp16 || param_.ema_decay() > 0) {
    throw ConfigError("a rule of one's own goes with neither fp16 nor ema_decay. bf16 works");
  } else {
    const HostMode on_host;
    const TemporaryValue in_turn(built_in_rule_, &built_in);
    is_applying_update_ ? ApplyRule() : ApplyUpdate();
  }
  ShowIteration(iteration + 1);
}

template <typename Dtype>
void Solver<Dtype>::TestAll() {
  impl().TestNow();
}

template <typename Dtype>
void Solver<Dtype>::Snapshot() {
  impl().Snapshot();
}

template <typename Dtype>
void Solver<Dtype>::Restore(const char* resume_file) {
  impl().Restore(resume_file);
  ShowIteration(impl_->iteration());
}

template <typename Dtype>
void Solver<Dtype>::SetActionFunction(ActionCallback function) {
  action_function_ = std::move(function);
  impl_->set_action_function(action_function_);
}

template <typename Dtype>
SolverAction::Enum Solver<Dtype>::GetRequestedAction() {
  return impl_->RequestedAction();
}

template <typename Dtype>
const char* Solver<Dtype>::type() const {
  return param().type().c_str();
}

template <typename Dtype>
int Solver<Dtype>::iter() const {
  return iter_ != shown_iter_ ? iter_ : impl_->iteration();
}

template <typename Dtype>
Dtype Solver<Dtype>::GetLearningRate() const {
  return static_cast<Dtype>(impl_->learning_rate());
}

template <typename Dtype>
void Solver<Dtype>::SetLearningRate(std::optional<double> rate) {
  impl_->set_learning_rate(rate);
}

template <typename Dtype>
void Solver<Dtype>::add_callback(Callback* callback) {
  callbacks_.push_back(callback);
}

INSTANTIATE_CLASS(Solver);

}  // namespace caffe
