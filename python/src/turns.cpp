#include "turns.hpp"

#include <utility>

#include "gil.hpp"

namespace caffe::python {

bool Turns::Take() {
  if (holder_ != std::this_thread::get_id()) {
    if (!mutex_.try_lock()) {
      const ReleasedGil released;
      mutex_.lock();
    }
    holder_ = std::this_thread::get_id();
  }
  ++depth_;
  const int last = std::exchange(last_holder_, ThreadNumber());
  const bool follows_another = last != 0 && last != last_holder_;
  is_shared_ = is_shared_ || follows_another;
  return follows_another;
}

void Turns::Give() {
  if (--depth_ > 0) return;
  holder_ = std::thread::id();
  mutex_.unlock();
}

void Turns::ForgetOtherThreads() {
  const bool is_held = holder_ == std::this_thread::get_id();
  mutex_.ForgetWaiters(is_held);
  if (is_held) return;
  holder_ = std::thread::id();
  depth_ = 0;
}

int ThreadNumber() {
  static std::atomic<int> threads = 0;
  thread_local const int kNumber = ++threads;
  return kNumber;
}

}  // namespace caffe::python
