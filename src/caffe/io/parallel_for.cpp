#include "caffe/io/parallel_for.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <vector>

namespace caffe::io {

void ParallelFor(Index count, const std::function<void(Index)>& work) {
  // Many times what it takes to start a thread.
  constexpr std::chrono::milliseconds kWorkPerThread(2);
  if (count == 0) return;
  const auto start = std::chrono::steady_clock::now();
  work(0);
  const Index worthwhile =
      (std::chrono::steady_clock::now() - start) * (count - 1) / kWorkPerThread;
  const Index threads = std::min({worthwhile, count - 1, Index{omp_get_max_threads()}});

  std::atomic<Index> next = 1;
  std::vector<std::exception_ptr> errors(count);
  const auto take_work = [&] {
    for (Index index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        errors[index] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (Index i = 1; i < threads; ++i) helpers.emplace_back(take_work);
    take_work();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace caffe::io
