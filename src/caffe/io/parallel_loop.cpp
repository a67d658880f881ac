#include "caffe/io/parallel_loop.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "caffe/settings.hpp"

namespace caffe::io {

class ParallelLoop::Helpers {
 public:
  /// Whether this is the child of a fork, which lacks the threads.
  bool are_lost() const { return getpid() != process_; }

  /// Calls `job`, which does not throw, here and on those of `count` other threads that wake in
  /// time.
  void Share(Index count, const std::function<void()>& job) {
    while (std::ssize(threads_) < count) {
      threads_.emplace_back([this](const std::stop_token& stop) { Serve(stop); });
    }
    std::unique_lock lock(mutex_);
    job_ = &job;
    wanted_ = count;
    lock.unlock();
    for (Index i = 0; i < count; ++i) has_job_.notify_one();
    job();
    lock.lock();
    wanted_ = 0;
    is_idle_.wait(lock, [this] { return at_work_ == 0; });
  }

 private:
  void Serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_job_.wait(lock, stop, [this] { return wanted_ > 0; })) {
      --wanted_;
      ++at_work_;
      lock.unlock();
      (*job_)();
      lock.lock();
      if (--at_work_ == 0) is_idle_.notify_one();
    }
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;  ///< Guards the counts. The job changes only while both are 0.
  std::condition_variable_any has_job_;
  std::condition_variable is_idle_;
  const std::function<void()>* job_ = nullptr;
  Index wanted_ = 0;
  Index at_work_ = 0;
  std::vector<std::jthread> threads_;  ///< Last, so that they end first.
};

// Joining lost threads would wait for ever.
void ParallelLoop::HelpersDeleter::operator()(Helpers* helpers) const {
  if (!helpers->are_lost()) delete helpers;
}

void ParallelLoop::Run(Index count, const std::function<void(Index)>& work) {
  if (count == 0) return;
  const Index worthwhile = time_per_call_ * count / kWorkPerThread;
  const Index threads = std::min({worthwhile, count, Index{Caffe::threads()}});

  std::atomic<Index> next = 0;
  std::atomic<Index> busy_nanoseconds = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto take_work = [&] {
    const auto start = std::chrono::steady_clock::now();
    for (Index index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        errors[index] = std::current_exception();
      }
    }
    busy_nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  };
  if (threads > 1) {
    if (!helpers_ || helpers_->are_lost()) helpers_.reset(new Helpers);
    helpers_->Share(threads - 1, take_work);
  } else {
    take_work();
  }
  time_per_call_ = std::chrono::nanoseconds(busy_nanoseconds / count);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace caffe::io
