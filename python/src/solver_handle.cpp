#include "solver_handle.hpp"

#include <pybind11/stl.h>

#include <chrono>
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

void JoinOtherProcesses(const SolverHandle& self, const std::string& folder) {
  self.net_lock->CallLibrary([&] {
    self.solver->impl().Join(
        ConnectSocketRanks(folder, Caffe::solver_rank(), Caffe::solver_count()));
  });
}

}  // namespace

void BindSolver(py::module_& module) {
  using Self = const SolverHandle&;
  py::class_<SolverHandle>(module, "Solver")
      .def(py::init(&SolverFromSettings))
      .def(py::init<const std::string&, const SolverType&>())
      .def("nets", [](Self self) { return self.nets; })
      .def("settings",
           [](Self self) { return py::bytes(self.solver->param().SerializeAsString()); })
      .def("iteration",
           [](Self self) {
             const auto lock = self.net_lock->LockBlobs();
             return self.solver->iter();
           })
      .def("has_given_up",
           [](Self self) {
             const auto lock = self.net_lock->LockBlobs();
             return self.solver->impl().has_given_up();
           })
      .def("learning_rate",
           [](Self self) {
             const auto lock = self.net_lock->LockBlobs();
             return self.solver->impl().learning_rate();
           })
      .def("set_learning_rate",
           [](Self self, std::optional<double> rate) {
             self.net_lock->CallLibrary([&] { self.solver->SetLearningRate(rate); });
           })
      .def("step", [](Self self,
                      int iters) { self.net_lock->CallLibrary([&] { self.solver->Step(iters); }); })
      .def(
          "solve",
          [](Self self, const std::optional<std::string>& file) {
            self.net_lock->CallLibrary([&] { self.solver->Solve(file ? file->c_str() : nullptr); });
          })
      .def("apply_update",
           [](Self self) { self.net_lock->CallLibrary([&] { self.solver->ApplyUpdate(); }); })
      .def("snapshot",
           [](Self self) { self.net_lock->CallLibrary([&] { self.solver->Snapshot(); }); })
      .def("restore",
           [](Self self, const std::string& file) {
             self.net_lock->CallLibrary([&] { self.solver->Restore(file.c_str()); });
           })
      .def("join", &JoinOtherProcesses)
      .def("add_callback", &AddStepCallback);
}

}  // namespace caffe::python
