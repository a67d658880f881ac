#pragma once

#include <boost/date_time/posix_time/posix_time.hpp>  // Programs for Caffe rely on it.
#include <chrono>

#include "caffe/util/device_alternate.hpp"

namespace caffe {

/// A stopwatch. In GPU mode, starting and stopping it first wait for the device's work.
class Timer {
 public:
  virtual ~Timer() = default;

  /// Starts from zero, unless it is running.
  void Start();
  void Stop();

  /// The time of the last run. These stop the timer.
  float Seconds();
  float MilliSeconds() { return Seconds() * 1e3F; }
  float MicroSeconds() { return Seconds() * 1e6F; }

  bool initted() const { return true; }
  bool running() const { return running_; }
  bool has_run_at_least_once() const { return has_run_; }

 private:
  using Clock = std::chrono::steady_clock;
  virtual Clock::time_point Now() const;

  Clock::time_point start_;
  Clock::time_point stop_;
  bool running_ = false;
  bool has_run_ = false;
};

/// A stopwatch that never waits for a device.
class CPUTimer : public Timer {
 private:
  std::chrono::steady_clock::time_point Now() const override {
    return std::chrono::steady_clock::now();
  }
};

}  // namespace caffe
