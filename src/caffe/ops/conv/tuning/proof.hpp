// A matrix unit is reached by ways that no standard covers, so it is not trusted on a device and
// driver until it has got one small problem right there.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/tuning/task.hpp"
#include "caffe/runtime/binary_cache.hpp"

namespace caffe::ops {

/// One way to a matrix unit. It is proved for each direction and precision.
struct UnitPath {
  const ConvAlgorithm& algorithm;
  /// Tells it from the algorithm's other paths.
  std::string name;
  /// Takes this path on a 3x3 filter at stride 1.
  ConvVariant variant;
};

/// Verdicts, kept in memory and in a folder. Thread-safe.
class UnitProofs {
 public:
  /// The process's own, in proofs/ beside the cache of programs.
  static UnitProofs& Shared();

  /// An empty folder name keeps nothing on disk.
  explicit UnitProofs(std::string folder) : stored_(std::move(folder)) {}

  /// Why `path` may not run calls of the direction and precision of `call`, or nothing if it may.
  /// The first answer may wait for the device, and if it is a failure gives a warning. A recording
  /// assumes success, and has the proof made while it builds its programs.
  std::optional<std::string> Failure(const Context& ctx, const ConvCall& call,
                                     const UnitPath& path);

 private:
  /// Looks the verdict up, or reaches it.
  std::string Settle(Device& device, const std::string& key, const ConvTask& task,
                     const UnitPath& path);

  BinaryCache stored_;
  std::mutex mutex_;
  std::map<std::string, std::string> verdicts_;
};

}  // namespace caffe::ops
