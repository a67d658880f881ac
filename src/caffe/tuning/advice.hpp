// Tells whoever runs for long on guessed defaults that tuning exists.
#pragma once

#include <atomic>

#include "caffe/runtime/device.hpp"

namespace caffe::tuning {

/// Thread-safe.
class TuningAdvice {
 public:
  /// More than `caffe time` runs by default.
  static constexpr Index kPassesOfALongRun = 500;

  /// The process's own.
  static TuningAdvice& Shared();

  /// A stored result is in use, or a search has begun: no advice is needed.
  void NoteTuning() { is_tuned_ = true; }
  /// Counts a net's forward pass. The one that makes a long run on an unmeasured family logs a
  /// line, unless results have nowhere to be kept.
  void NotePass(const DeviceInfo& device);

 private:
  std::atomic<Index> passes_ = 0;
  std::atomic<bool> is_tuned_ = false;
};

}  // namespace caffe::tuning
