// Lets CPU mode go on in the child of a fork. The child has only the forking thread, and would wait
// for ever for a lock that another held. So a fork waits until no other thread is at work in the
// library, for a minute at most.
#pragma once

namespace caffe {

/// Marks its thread as at work while it lives. They nest.
class ForkDelay {
 public:
  enum class Work {
    /// Waits for a fork that is due, which a busy thread would otherwise put off without end.
    kNew,
    /// Goes ahead of one, as a thread that is at work may be waiting for it.
    kAwaited,
  };

  explicit ForkDelay(Work work = Work::kNew);
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// Suspends its thread's ForkDelays, around code that may wait for the forking thread.
class ForkWindow {
 public:
  ForkWindow();
  ForkWindow(const ForkWindow&) = delete;
  ForkWindow& operator=(const ForkWindow&) = delete;
  ~ForkWindow();

 private:
  int suspended_;
};

}  // namespace caffe
