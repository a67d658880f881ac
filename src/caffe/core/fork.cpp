#include "caffe/core/fork.hpp"

#include <omp.h>
#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

namespace caffe {
namespace {

/// A thread at work may itself be waiting for the child to be, as one rank does for another.
constexpr std::chrono::minutes kLongestForkDelay{1};

struct ForkBarrier {
  std::mutex mutex;  ///< Guards what follows, and is held across a fork.
  std::condition_variable changed;
  int threads_at_work = 0;
  int forks_due = 0;
};

ForkBarrier& TheForkBarrier() {
  // Never destroyed, as threads may work while the process exits.
  static auto* const kBarrier = new ForkBarrier;
  return *kBarrier;
}

thread_local int fork_delays = 0;

int OwnShareOfWork() { return fork_delays > 0 ? 1 : 0; }

void StartDelayingForks(ForkDelay::Work work) {
  ForkBarrier& barrier = TheForkBarrier();
  std::unique_lock lock(barrier.mutex);
  barrier.changed.wait(lock,
                       [&] { return barrier.forks_due == 0 || work == ForkDelay::Work::kAwaited; });
  ++barrier.threads_at_work;
}

void StopDelayingForks() {
  ForkBarrier& barrier = TheForkBarrier();
  const std::scoped_lock lock(barrier.mutex);
  if (--barrier.threads_at_work == 0) barrier.changed.notify_all();
}

void PrepareToFork() {
  // GNU OpenMP would wait in the child for a pool of threads that only the parent has. So the pool
  // is let go, and each process makes a new one.
  omp_pause_resource_all(omp_pause_soft);
  ForkBarrier& barrier = TheForkBarrier();
  std::unique_lock lock(barrier.mutex);
  barrier.threads_at_work -= OwnShareOfWork();
  ++barrier.forks_due;
  barrier.changed.wait_for(lock, kLongestForkDelay, [&] { return barrier.threads_at_work == 0; });
  lock.release();  // NOLINT(bugprone-unused-return-value): the handlers below take it over.
}

void ResumeInParent() {
  ForkBarrier& barrier = TheForkBarrier();
  const std::scoped_lock lock(std::adopt_lock, barrier.mutex);
  barrier.threads_at_work += OwnShareOfWork();
  --barrier.forks_due;
  barrier.changed.notify_all();
}

/// The old barrier still counts the parent's threads among its waiters.
void ResumeInChild() { std::construct_at(&TheForkBarrier())->threads_at_work = OwnShareOfWork(); }

[[maybe_unused]] const int kHandlesForks =
    pthread_atfork(PrepareToFork, ResumeInParent, ResumeInChild);

}  // namespace

ForkDelay::ForkDelay(Work work) {
  if (fork_delays++ == 0) StartDelayingForks(work);
}

ForkDelay::~ForkDelay() {
  if (--fork_delays == 0) StopDelayingForks();
}

ForkWindow::ForkWindow() : suspended_(std::exchange(fork_delays, 0)) {
  if (suspended_ > 0) StopDelayingForks();
}

ForkWindow::~ForkWindow() {
  if (suspended_ > 0) StartDelayingForks(ForkDelay::Work::kNew);
  fork_delays = suspended_;
}

}  // namespace caffe
