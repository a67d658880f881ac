#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

namespace caffe::python {

/// A mutex that threads get in the order in which they asked. With std::mutex, a thread that
/// unlocks and soon locks again, as a training loop does, can keep the others out for ever.
class FairMutex {
 public:
  void lock() {
    std::unique_lock guard(mutex_);
    const uint64_t ticket = next_ticket_++;
    unlocked_.wait(guard, [&] { return served_ticket_ == ticket; });
  }

  bool try_lock() {
    const std::scoped_lock guard(mutex_);
    if (served_ticket_ != next_ticket_) return false;
    ++next_ticket_;
    return true;
  }

  void unlock() {
    const std::scoped_lock guard(mutex_);
    ++served_ticket_;
    unlocked_.notify_all();
  }

  /// In the child of a fork, where those who waited are gone. `is_held` says whether the forking
  /// thread holds it.
  void ForgetWaiters(bool is_held) {
    std::construct_at(this);
    next_ticket_ = is_held ? 1 : 0;
  }

 private:
  std::mutex mutex_;
  std::condition_variable unlocked_;
  uint64_t next_ticket_ = 0;
  uint64_t served_ticket_ = 0;
};

}  // namespace caffe::python
