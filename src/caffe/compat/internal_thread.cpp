#include "caffe/internal_thread.hpp"

#include <thread>

#include "caffe/base/error.hpp"
#include "caffe/core/host_mode.hpp"
#include "caffe/util/blocking_queue.hpp"
#include "caffe/util/math_functions.hpp"

namespace caffe {
namespace {

/// Not a std::exception, so that it passes the handlers of users' code.
struct ThreadStopped {};

/// On other threads than an InternalThread, never requested.
thread_local std::stop_token own_stop_token;

}  // namespace

void internal::AwaitUnlessStopped(std::condition_variable_any& changed,
                                  std::unique_lock<std::mutex>& lock,
                                  const std::function<bool()>& is_ready) {
  if (!changed.wait(lock, own_stop_token, is_ready)) throw ThreadStopped();
}

struct InternalThread::Thread {
  std::jthread running;
};

InternalThread::InternalThread() = default;
InternalThread::~InternalThread() = default;

void InternalThread::StartInternalThread() {
  if (is_started()) throw ConfigError("the internal thread has been started already");
  thread_ = std::make_unique<Thread>();
  thread_->running = std::jthread([this, seed = caffe_rng_rand(), rank = Caffe::solver_rank(),
                                   ranks = Caffe::solver_count()](std::stop_token token) {
    own_stop_token = std::move(token);
    const HostMode on_host;
    Caffe::set_random_seed(seed);
    if (ranks > 1) Caffe::set_solver_rank(rank);
    try {
      InternalThreadEntry();
    } catch (const ThreadStopped&) {
      return;
    }
  });
}

void InternalThread::StopInternalThread() {
  if (!is_started()) return;
  thread_->running.request_stop();
  thread_->running.join();
  thread_.reset();
}

bool InternalThread::must_stop() { return own_stop_token.stop_requested(); }

}  // namespace caffe
