#include "net_lock.hpp"

#include <pybind11/pybind11.h>

#include <set>
#include <utility>

#include "caffe/core/context.hpp"
#include "caffe/core/fork.hpp"
#include "gil.hpp"
#include "live_views.hpp"

namespace caffe::python {
namespace {

/// The lock through which this thread last left Python; null while it runs Python code.
thread_local NetLock* current_lock = nullptr;

/// Guarded by the GIL. Never destroyed, as locks may outlive it.
std::set<NetLock*>& AllNetLocks() {
  static auto* const kNetLocks = new std::set<NetLock*>;
  return *kNetLocks;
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

NetLock::NetLock() { AllNetLocks().insert(this); }

NetLock::~NetLock() { AllNetLocks().erase(this); }

void NetLock::ForgetOtherThreads() {
  for (NetLock* net_lock : AllNetLocks()) {
    net_lock->turns_.ForgetOtherThreads();
    // A thread that runs Python code, as the forking one did, never holds it.
    net_lock->blob_mutex_.ForgetWaiters(/*is_held=*/false);
  }
}

void NetLock::BeginTurn() {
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

void NetLock::CallLibrary(const std::function<void()>& work) {
  BeginTurn();
  RunThen([&] { RunInLibrary(work); }, [this] { EndTurn(); });
}

void NetLock::RunInLibrary(const std::function<void()>& work) {
  const ReleasedGil released;
  const std::scoped_lock blob_lock(blob_mutex_);
  // After the lock, whose holder may be waiting for the GIL of a forking thread.
  const ForkDelay at_work;
  current_lock = this;
  RunThen(work, [this] {
    current_lock = nullptr;
    RefreshViews();
  });
}

void NetLock::CallPython(const std::function<void()>& work) {
  if (current_lock != nullptr) current_lock->RefreshViews();
  RunInPython(work);
}

void NetLock::HandleSignals() {
  RunInPython([] {
    if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
  });
}

void NetLock::RunInPython(const std::function<void()>& work) {
  const ForkWindow window;  // Closes after the wait for the lock below.
  NetLock* const net_lock = std::exchange(current_lock, nullptr);
  if (net_lock != nullptr) net_lock->blob_mutex_.unlock();
  RunThen([&work] { WithGil(work); },
          [net_lock] {
            if (net_lock != nullptr) net_lock->blob_mutex_.lock();
            current_lock = net_lock;
          });
}

std::unique_lock<FairMutex> NetLock::LockBlobs() {
  std::unique_lock lock(blob_mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    const ReleasedGil released;
    lock.lock();
  }
  return lock;
}

void NetLock::RefreshViews() const {
  for (const auto& weak_net : nets_) {
    if (const auto net = weak_net.lock()) RefreshLiveViews(*net);
  }
}

void Synchronize() {
  if (Device* device = Context::Current(DataType::kFloat).device()) device->Finish();
}

}  // namespace caffe::python
