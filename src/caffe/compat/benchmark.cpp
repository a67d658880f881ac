#include "caffe/util/benchmark.hpp"

#include "caffe/core/context.hpp"

namespace caffe {

void Timer::Start() {
  if (running_) return;
  start_ = Now();
  running_ = true;
  has_run_ = true;
}

void Timer::Stop() {
  if (!running_) return;
  stop_ = Now();
  running_ = false;
}

float Timer::Seconds() {
  Stop();
  return std::chrono::duration<float>(stop_ - start_).count();
}

Timer::Clock::time_point Timer::Now() const {
  const Context ctx = Context::Current(DataType::kFloat);
  if (!ctx.on_host()) ctx.device()->Finish();
  return Clock::now();
}

}  // namespace caffe
