#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "caffe/base/shape.hpp"

namespace caffe::io {

/// A loop that is run many times, each time on as many threads as the cost of the time before makes
/// worthwhile, up to Caffe::threads(). Unlike OpenMP's, they never spin, so they take no time from
/// a net that is running: they sleep between runs, and end with the loop. For one thread at a time.
/// It goes on working in the child of a fork.
class ParallelLoop {
 public:
  /// Calls `work` for each index below `count`. If calls throw, the lowest index's exception
  /// comes out.
  void Run(Index count, const std::function<void(Index)>& work);

 private:
  class Helpers;
  struct HelpersDeleter {
    void operator()(Helpers* helpers) const;
  };

  /// Many times what it takes to start or wake a thread.
  static constexpr std::chrono::nanoseconds kWorkPerThread = std::chrono::milliseconds(2);

  std::chrono::nanoseconds time_per_call_ = kWorkPerThread;
  std::unique_ptr<Helpers, HelpersDeleter> helpers_;
};

}  // namespace caffe::io
