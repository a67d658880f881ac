#include "gate.hpp"

#include <pybind11/pybind11.h>

#include <set>
#include <utility>

#include "caffe/core/context.hpp"
#include "caffe/core/fork.hpp"
#include "gil.hpp"
#include "live_views.hpp"

namespace caffe::python {
namespace {

/// The gate through which this thread last left Python; null while it runs Python code.
thread_local Gate* current_gate = nullptr;

/// Guarded by the GIL. Never destroyed, as gates may outlive it.
std::set<Gate*>& AllGates() {
  static auto* const kGates = new std::set<Gate*>;
  return *kGates;
}

/// Runs `work` and then `finish`, whether or not `work` throws. `finish` may throw too.
void RunThen(const std::function<void()>& work, const std::function<void()>& finish) {
  try {
    work();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

}  // namespace

Gate::Gate() { AllGates().insert(this); }

Gate::~Gate() { AllGates().erase(this); }

void Gate::ForgetOtherThreads() {
  for (Gate* gate : AllGates()) {
    gate->turns_.ForgetOtherThreads();
    // A thread that runs Python code, as the forking one did, never holds it.
    gate->blob_mutex_.ForgetWaiters(/*is_held=*/false);
  }
}

void Gate::BeginTurn() {
  if (!turns_.Take()) return;
  try {
    RunInLibrary([this] {
      for (const auto& weak_net : nets_) {
        if (const auto net = weak_net.lock()) LeaveResultsToOtherThreads(*net);
      }
    });
  } catch (...) {
    EndTurn();
    throw;
  }
}

void Gate::CallLibrary(const std::function<void()>& work) {
  BeginTurn();
  RunThen([&] { RunInLibrary(work); }, [this] { EndTurn(); });
}

void Gate::RunInLibrary(const std::function<void()>& work) {
  const ReleasedGil released;
  const std::scoped_lock blob_lock(blob_mutex_);
  // After the lock, whose holder may be waiting for the GIL of a forking thread.
  const ForkDelay at_work;
  current_gate = this;
  RunThen(work, [this] {
    current_gate = nullptr;
    RefreshViews();
  });
}

void Gate::CallPython(const std::function<void()>& work) {
  if (current_gate != nullptr) current_gate->RefreshViews();
  LendToPython(work);
}

void Gate::HandleSignals() {
  LendToPython([] {
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
  });
}

void Gate::LendToPython(const std::function<void()>& work) {
  const ForkWindow window;  // Closes after the wait for the lock below.
  Gate* const gate = std::exchange(current_gate, nullptr);
  if (gate != nullptr) gate->blob_mutex_.unlock();
  RunThen([&work] { WithGil(work); },
          [gate] {
            if (gate != nullptr) gate->blob_mutex_.lock();
            current_gate = gate;
          });
}

std::unique_lock<FairMutex> Gate::LockBlobs() {
  std::unique_lock lock(blob_mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    const ReleasedGil released;
    lock.lock();
  }
  return lock;
}

void Gate::RefreshViews() const {
  for (const auto& weak_net : nets_) {
    const auto net = weak_net.lock();
    if (!net) continue;
    for (const auto& blob : net->blobs()) RefreshLiveViews(*blob);
    for (const auto& param : net->params()) RefreshLiveViews(*param);
  }
}

void Synchronize() {
  if (Device* device = Context::Current(DataType::kFloat).device()) device->Finish();
}

}  // namespace caffe::python
