#pragma once

#include <atomic>
#include <thread>

#include "fair_mutex.hpp"

namespace caffe::python {

/// A recursive lock that the child of a fork can go on using.
class Turns {
 public:
  /// Waits without the GIL, which the caller holds. Returns whether another thread had the last
  /// turn.
  bool Take();
  void Give();
  /// Whether more than one thread has had a turn. For the thread whose turn it is.
  bool is_shared() const { return is_shared_; }

  /// In the child of a fork: ends the turn of a thread that only the parent has.
  void ForgetOtherThreads();

 private:
  FairMutex mutex_;
  std::atomic<std::thread::id> holder_;
  /// The holder's alone.
  int depth_ = 0;
  int last_holder_ = 0;
  bool is_shared_ = false;
};

/// A number above 0 for the calling thread. Unlike its id, no later thread gets it.
int ThreadNumber();

}  // namespace caffe::python
