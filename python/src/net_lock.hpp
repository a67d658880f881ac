#pragma once

#include <boost/weak_ptr.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "caffe/net.hpp"
#include "fair_mutex.hpp"
#include "turns.hpp"

namespace caffe::python {

/// The crossing between Python and the nets that share memory: one net, or a solver's.
///
/// The library runs without the GIL, so the lock takes over its job for these nets: calls from
/// several threads take turns, and Python touches a blob only while the library does not.
class NetLock {
 public:
  /// Both need the GIL.
  NetLock();
  ~NetLock();
  NetLock(const NetLock&) = delete;
  NetLock& operator=(const NetLock&) = delete;

  /// Includes the net's blobs in those whose live views are refreshed.
  void Add(const shared_ptr<Net<float>>& net) { nets_.emplace_back(net); }

  /// Makes all calls until EndTurn one turn. Turns nest. The caller holds the GIL.
  void BeginTurn();
  void EndTurn() { turns_.Give(); }
  /// Whether more than one thread has had a turn. For the thread whose turn it is.
  bool is_shared() const { return turns_.is_shared(); }

  /// For the child of a fork: frees every lock that another thread of the parent held.
  static void ForgetOtherThreads();

  /// Runs library code without the GIL, and refreshes the live views, also if it throws.
  /// The caller holds the GIL.
  void CallLibrary(const std::function<void()>& work);

  /// Runs Python code from within the library, with the GIL and with fresh views. Without a
  /// CallLibrary on this thread, as in the `caffe` command, there are no nets to refresh.
  static void CallPython(const std::function<void()>& work);

  /// Runs Python's signal handlers from within the library, and throws what they raise.
  static void HandleSignals();

  /// Waits until the library is not using the blobs. The caller holds the GIL.
  [[nodiscard]] std::unique_lock<FairMutex> LockBlobs();

 private:
  static void RunInPython(const std::function<void()>& work);
  void RunInLibrary(const std::function<void()>& work);
  void RefreshViews() const;

  /// Held for the whole of a call. A callback may make a further one.
  Turns turns_;
  /// Held during a call, except while that runs Python code.
  FairMutex blob_mutex_;
  std::vector<boost::weak_ptr<Net<float>>> nets_;
};

/// Waits for the work enqueued on the calling thread's device. Does nothing in CPU mode.
void Synchronize();

}  // namespace caffe::python
