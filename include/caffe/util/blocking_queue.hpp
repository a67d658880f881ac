#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <queue>
#include <string>
#include <utility>

namespace caffe {

namespace internal {
/// Waits until `is_ready`. Unwinds an InternalThread that is stopped first.
void AwaitUnlessStopped(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock,
                        const std::function<bool()>& is_ready);
}  // namespace internal

/// A queue between threads.
template <typename T>
class BlockingQueue {
 public:
  void push(const T& item) {
    const std::lock_guard<std::mutex> lock(mutex_);
    queue_.push(item);
    changed_.notify_all();
  }

  /// These wait for an item.
  T pop(const std::string& /*log_on_wait*/ = "") {
    const std::unique_lock<std::mutex> lock = AwaitItem();
    T item = std::move(queue_.front());
    queue_.pop();
    return item;
  }
  T peek() {
    const std::unique_lock<std::mutex> lock = AwaitItem();
    return queue_.front();
  }

  /// These return false if there is none.
  bool try_pop(T* item) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (queue_.empty()) return false;
    *item = std::move(queue_.front());
    queue_.pop();
    return true;
  }
  bool try_peek(T* item) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!queue_.empty()) *item = queue_.front();
    return !queue_.empty();
  }

  std::size_t size() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    return queue_.size();
  }

  /// For a producer that cannot go on: once the queue is empty, pop and peek throw `error`.
  void Fail(std::exception_ptr error) {
    const std::lock_guard<std::mutex> lock(mutex_);
    error_ = std::move(error);
    changed_.notify_all();
  }

 private:
  std::unique_lock<std::mutex> AwaitItem() {
    std::unique_lock<std::mutex> lock(mutex_);
    internal::AwaitUnlessStopped(changed_, lock, [this] { return !queue_.empty() || error_; });
    if (queue_.empty()) std::rethrow_exception(error_);
    return lock;
  }

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::queue<T> queue_;
  std::exception_ptr error_;
};

}  // namespace caffe
