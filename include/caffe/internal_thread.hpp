#pragma once

#include <memory>

#include "caffe/common.hpp"

namespace caffe {

/// Gives a subclass a thread, which is in CPU mode and has a random seed drawn from its starter's
/// generator. The subclass's destructor must stop it. As with any thread, an exception that leaves
/// InternalThreadEntry ends the process.
class InternalThread {
 public:
  InternalThread();
  InternalThread(const InternalThread&) = delete;
  InternalThread& operator=(const InternalThread&) = delete;
  virtual ~InternalThread();

  /// Throws Error if it has been started and not stopped.
  void StartInternalThread();
  /// Waits for the thread, and unwinds it if it waits on a BlockingQueue.
  void StopInternalThread();
  bool is_started() const { return thread_ != nullptr; }

 protected:
  virtual void InternalThreadEntry() {}
  /// For the thread's loop to ask.
  bool must_stop();

 private:
  struct Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace caffe
