#include "caffe/io/parallel_loop.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <set>
#include <thread>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/settings.hpp"
#include "support/errors.hpp"

namespace caffe::testing {
namespace {

class ParallelLoopTest : public ::testing::Test {
 protected:
  static constexpr int kThreads = 3;

  ParallelLoopTest() { Caffe::set_threads(kThreads); }
  ~ParallelLoopTest() override { Caffe::set_threads(threads_before_); }

  /// The calls wait for each other, so each has a thread; and are long, so the next run's have too.
  static std::set<pid_t> ThreadsOfARun(io::ParallelLoop& loop) {
    std::latch all_began(kThreads);
    std::vector<pid_t> threads(kThreads);
    loop.Run(kThreads, [&](Index index) {
      all_began.arrive_and_wait();
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
      threads[index] = gettid();
    });
    return {threads.begin(), threads.end()};
  }

 private:
  const int threads_before_ = Caffe::threads();
};

TEST_F(ParallelLoopTest, RunsEachIndexOnceAndThrowsTheLowest) {
  std::vector<int> calls(20);
  const auto slow_work = [&](Index index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++calls[index];
    if (index % 7 == 6) throw ConfigError("index {}.", index);
  };
  EXPECT_ERROR(io::ParallelLoop().Run(20, slow_work), "index 6.");
  EXPECT_EQ(calls, std::vector<int>(20, 1));
}

TEST_F(ParallelLoopTest, KeepsItsThreadsBetweenRuns) {
  io::ParallelLoop loop;
  const std::set<pid_t> first = ThreadsOfARun(loop);
  EXPECT_EQ(first.size(), kThreads);
  EXPECT_EQ(ThreadsOfARun(loop), first);
}

TEST_F(ParallelLoopTest, RunsAndEndsInTheChildOfAFork) {
  io::ParallelLoop loop;
  io::ParallelLoop unused_in_child;
  ThreadsOfARun(loop);
  ThreadsOfARun(unused_in_child);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const auto threads = static_cast<int>(ThreadsOfARun(loop).size());
    loop = {};
    unused_in_child = {};
    _exit(threads);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), kThreads);
}

}  // namespace
}  // namespace caffe::testing
