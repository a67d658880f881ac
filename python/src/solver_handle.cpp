#include "solver_handle.hpp"

#include <pybind11/stl.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/solver.hpp"
#include "caffe/solver/parallel/socket_ranks.hpp"
#include "caffe/solver/solver_impl.hpp"
#include "net_handle.hpp"
#include "net_lock.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

using FloatSolver = Solver<float>;
using SolverType = std::optional<std::string>;

/// A solver of the given type, whatever its settings say.
class SolverOfType final : public FloatSolver {
 public:
  template <typename Settings>
  SolverOfType(const Settings& settings, const std::string& type) : FloatSolver(settings, type) {}
};

/// Borrows the callables: caffe.Solver keeps them alive.
class StepCallback final : public FloatSolver::Callback {
 public:
  StepCallback(py::handle on_start, py::handle on_gradients_ready)
      : on_start_(on_start), on_gradients_ready_(on_gradients_ready) {}

 protected:
  void on_start() override {
    NetLock::CallPython([this] { on_start_(); });
  }
  void on_gradients_ready() override {
    NetLock::CallPython([this] { on_gradients_ready_(); });
  }

 private:
  py::handle on_start_;
  py::handle on_gradients_ready_;
};

/// Lets Ctrl-C in between iterations, but seldom: another thread may be slow to give up the GIL.
ActionCallback SignalPoller() {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{100};
  return [due = Clock::time_point()]() mutable {
    if (Clock::now() >= due) {
      NetLock::HandleSignals();
      due = Clock::now() + kInterval;
    }
    return SolverAction::NONE;
  };
}

struct SolverHandle {
  /// `settings` is a SolverParameter or the name of its file.
  template <typename Settings>
  SolverHandle(const Settings& settings, const SolverType& type) {
    net_lock->CallLibrary([&] {
      solver.reset(type ? new SolverOfType(settings, *type)
                        : SolverRegistry<float>::CreateSolver(settings));
    });
    solver->SetActionFunction(SignalPoller());
    nets.append(std::make_unique<NetHandle>(solver->net(), net_lock));
    for (const auto& net : solver->test_nets())
      nets.append(std::make_unique<NetHandle>(net, net_lock));
  }
  SolverHandle(const SolverHandle&) = delete;
  SolverHandle& operator=(const SolverHandle&) = delete;
  ~SolverHandle() = default;

  std::shared_ptr<NetLock> net_lock = std::make_shared<NetLock>();
  /// The NetHandles of the training net and then the test nets.
  py::list nets;
  std::vector<std::unique_ptr<StepCallback>> callbacks;
  std::unique_ptr<FloatSolver> solver;
};

std::unique_ptr<SolverHandle> SolverFromSettings(const py::bytes& serialized,
                                                 const SolverType& type) {
  SolverParameter settings;
  if (!settings.ParseFromString(serialized)) throw Error("expected a serialized SolverParameter");
  return std::make_unique<SolverHandle>(settings, type);
}

void AddStepCallback(SolverHandle& self, const py::function& on_start,
                     const py::function& on_gradients_ready) {
  auto* callback =
      self.callbacks.emplace_back(std::make_unique<StepCallback>(on_start, on_gradients_ready))
          .get();
  self.net_lock->CallLibrary([&] { self.solver->add_callback(callback); });
}

using SolverClass = py::class_<SolverHandle>;

/// Binds `action(solver, arguments...)` as a method that runs through the lock.
template <typename... Arguments, typename Action>
void DefineCall(SolverClass& solver_class, const char* name, Action action) {
  solver_class.def(name, [action](const SolverHandle& self, const Arguments&... arguments) {
    self.net_lock->CallLibrary([&] { std::invoke(action, *self.solver, arguments...); });
  });
}

/// Binds a getter, which waits while another thread's step is in the library.
template <typename Getter>
void DefineState(SolverClass& solver_class, const char* name, Getter getter) {
  solver_class.def(name, [getter](const SolverHandle& self) {
    const auto lock = self.net_lock->LockBlobs();
    return std::invoke(getter, *self.solver);
  });
}

}  // namespace

void BindSolver(py::module_& module) {
  using File = std::string;
  SolverClass solver_class(module, "Solver");
  solver_class.def(py::init(&SolverFromSettings));
  solver_class.def(py::init<const File&, const SolverType&>());
  solver_class.def("nets", [](const SolverHandle& self) { return self.nets; });
  solver_class.def("settings", [](const SolverHandle& self) {
    return py::bytes(self.solver->param().SerializeAsString());
  });
  solver_class.def("add_callback", &AddStepCallback);
  DefineState(solver_class, "iteration", &FloatSolver::iter);
  DefineState(solver_class, "has_given_up",
              [](FloatSolver& solver) { return solver.impl().has_given_up(); });
  DefineState(solver_class, "learning_rate",
              [](FloatSolver& solver) { return solver.impl().learning_rate(); });
  DefineCall<std::optional<double>>(solver_class, "set_learning_rate",
                                    &FloatSolver::SetLearningRate);
  DefineCall<int>(solver_class, "step", &FloatSolver::Step);
  DefineCall<std::optional<File>>(solver_class, "solve",
                                  [](FloatSolver& solver, const std::optional<File>& file) {
                                    solver.Solve(file ? file->c_str() : nullptr);
                                  });
  DefineCall(solver_class, "apply_update", [](FloatSolver& solver) { solver.ApplyUpdate(); });
  DefineCall(solver_class, "snapshot", &FloatSolver::Snapshot);
  DefineCall<File>(solver_class, "restore",
                   [](FloatSolver& solver, const File& file) { solver.Restore(file.c_str()); });
  DefineCall<File>(solver_class, "join", [](FloatSolver& solver, const File& folder) {
    solver.impl().Join(ConnectSocketRanks(folder, Caffe::solver_rank(), Caffe::solver_count()));
  });
}

}  // namespace caffe::python
