#include "caffe/solver_factory.hpp"

#include <map>
#include <mutex>

#include "caffe/base/error.hpp"
#include "caffe/sgd_solvers.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

template <typename Dtype>
struct SolverCreators {
  static SolverCreators& Instance() {
    static SolverCreators instance;
    return instance;
  }

  /// Null if no program has registered the type.
  typename SolverRegistry<Dtype>::Creator Find(const std::string& type) {
    const std::lock_guard lock(mutex);
    const auto found = by_type.find(type);
    return found == by_type.end() ? nullptr : found->second;
  }

  std::mutex mutex;
  std::map<std::string, typename SolverRegistry<Dtype>::Creator> by_type;
};

template <typename Dtype>
Solver<Dtype>* NewSolverOfType(const SolverParameter& settings) {
  if (const auto creator = SolverCreators<Dtype>::Instance().Find(settings.type())) {
    return creator(settings);
  }
  if (IsDeclaredSolverType(settings.type())) {
    throw ConfigError("solvers of type \"{}\" are registered, but not for this Dtype",
                      settings.type());
  }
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
void SolverRegistry<Dtype>::AddCreator(const std::string& type, Creator creator) {
  DeclareSolverType(type);
  SolverCreators<Dtype>& creators = SolverCreators<Dtype>::Instance();
  const std::lock_guard lock(creators.mutex);
  creators.by_type[type] = creator;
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

INSTANTIATE_CLASS(SolverRegistry);

}  // namespace caffe
