// The typed front of SolverEngine.
#include "caffe/solver.hpp"

#include <boost/make_shared.hpp>

#include "caffe/base/error.hpp"
#include "caffe/core/host_mode.hpp"
#include "caffe/model/describe.hpp"
#include "caffe/solver/epochs.hpp"
#include "caffe/solver/overrider.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "caffe/solver/schedule.hpp"
#include "caffe/solver/solver_engine.hpp"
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
    const NetGraph& tested = (test_nets_.empty() ? net_ : test_nets_[0])->engine().graph();
    net_->engine().Describe(
        DescribeTraining(definitions[0].net, definitions[test_nets_.empty() ? 0 : 1].net, tested));
  }
  const Index epoch = IterationsPerEpoch(param_, net_->engine().graph(), Caffe::solver_count());
  param_ = WithLengthsInIterations(std::move(param_), epoch);
  Schedule::Check(param_);
  MakeEngine();
}

template <typename Dtype>
Solver<Dtype>::Solver(const string& param_file, const string& type)
    : Solver(ReadSolverSettings(param_file, type), type) {}

template <typename Dtype>
Solver<Dtype>::~Solver() = default;

template <typename Dtype>
void Solver<Dtype>::MakeEngine() {
  vector<shared_ptr<Net<Dtype>>> nets = {net_};
  nets.insert(nets.end(), test_nets_.begin(), test_nets_.end());
  std::vector<NetEngine*> engines;
  for (const auto& net : nets) {
    if (!net) throw ConfigError("net_ or one of test_nets_ is null");
    engines.push_back(&net->engine());
  }
  if (std::ssize(test_nets_) != param_.test_iter_size()) {
    throw ConfigError("there are {} test nets and {} values of test_iter. Give one for each",
                      test_nets_.size(), param_.test_iter_size());
  }
  // A callback may add others, so the loop holds no iterator.
  const auto call_each = [this](void (Callback::*method)()) {
    return [this, method] {
      ShowIteration(engine_->iteration());
      for (size_t i = 0, count = callbacks_.size(); i < count; ++i) (callbacks_[i]->*method)();
    };
  };
  engine_ = std::make_unique<SolverEngine>(
      param_, DataTypeOf<Dtype>(), std::move(engines),
      SolverHooks{call_each(&Callback::on_start), call_each(&Callback::on_gradients_ready),
                  std::bind_front(&Solver::UpdateInEngine, this)});
  engine_nets_ = std::move(nets);
  engine_->set_action_function(action_function_);
  if (const std::shared_ptr<Communicator> ranks = LaunchedRanks()) engine_->Join(ranks);
}

template <typename Dtype>
void Solver<Dtype>::Synchronize() {
  if (net_ != engine_nets_.front() || !std::equal(test_nets_.begin(), test_nets_.end(),
                                                  engine_nets_.begin() + 1, engine_nets_.end())) {
    if (engine_->iteration() > 0) {
      throw ConfigError("net_ and test_nets_ can be replaced only before the first iteration");
    }
    param_.clear_weights();
    const std::optional<double> rate = engine_->imposed_learning_rate();
    MakeEngine();
    engine_->set_learning_rate(rate);
  }
  if (iter_ != shown_iter_) engine_->set_iteration(iter_);
  ShowIteration(engine_->iteration());
}

template <typename Dtype>
SolverEngine& Solver<Dtype>::engine() {
  // Within an update, an override may count the iteration that the engine is about to.
  if (built_in_rule_ == nullptr) Synchronize();
  return *engine_;
}

template <typename Dtype>
void Solver<Dtype>::Solve(const char* resume_file) {
  if (resume_file != nullptr) Restore(resume_file);
  engine().Solve();
}

template <typename Dtype>
void Solver<Dtype>::Step(int iters) {
  engine().Step(iters);
}

template <typename Dtype>
void Solver<Dtype>::ApplyUpdate() {
  if (built_in_rule_ != nullptr) return ApplyRule();
  const TemporaryValue applying(is_applying_update_, true);
  engine().ApplyUpdate();
}

template <typename Dtype>
bool Solver<Dtype>::HasOwnRule() const {
  return Overrider(*this, &Solver::ApplyUpdate) != plain_apply_update_;
}

template <typename Dtype>
void Solver<Dtype>::UpdateInEngine(Precision precision, const std::function<void()>& built_in) {
  const int iteration = engine_->iteration();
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
  engine().TestNow();
}

template <typename Dtype>
void Solver<Dtype>::Snapshot() {
  engine().Snapshot();
}

template <typename Dtype>
void Solver<Dtype>::Restore(const char* resume_file) {
  engine().Restore(resume_file);
  ShowIteration(engine_->iteration());
}

template <typename Dtype>
void Solver<Dtype>::SetActionFunction(ActionCallback function) {
  action_function_ = std::move(function);
  engine_->set_action_function(action_function_);
}

template <typename Dtype>
SolverAction::Enum Solver<Dtype>::GetRequestedAction() {
  return engine_->RequestedAction();
}

template <typename Dtype>
const char* Solver<Dtype>::type() const {
  return param().type().c_str();
}

template <typename Dtype>
int Solver<Dtype>::iter() const {
  return iter_ != shown_iter_ ? iter_ : engine_->iteration();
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

INSTANTIATE_CLASS(Solver);

}  // namespace caffe
