// A matrix unit is reached by ways that no standard covers, so it is not trusted on a device and
// driver until it has got one small problem right there.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/tuning/task.hpp"
#include "caffe/runtime/binary_cache.hpp"

namespace caffe::ops {

/// One way to a matrix unit. It is proved for each direction, precision and variant.
struct UnitPath {
  const ConvAlgorithm& algorithm;
  /// Tells it from the algorithm's other paths.
  std::string name;
  /// Takes this path on a 3x3 filter at stride 1.
  ConvVariant variant;
};

/// That some kernels give the right result.
struct UnitClaim {
  /// A checksum of their sources.
  std::string kernels;
  std::string path;
  /// What the path is to do.
  std::string task;
  /// Runs them, on any thread and in memory of its own. Returns what is wrong, if anything.
  std::function<std::optional<std::string>(Device&)> trial;
};

/// Verdicts, kept in memory and in a folder. Thread-safe.
class UnitProofs {
 public:
  /// The process's own, in proofs/ beside the cache of programs.
  static UnitProofs& Shared();

  /// An empty folder name keeps nothing on disk.
  explicit UnitProofs(std::string folder) : stored_(std::move(folder)) {}

  /// Why `path` may not run calls of the direction and precision of `use`, or nothing if it may.
  /// The first answer may wait for the device, and a path's first failure gives a warning. A
  /// recording assumes success, and has the proof made while it builds its programs.
  /// `CAFFE_SKIP_PROOFS=1` trusts every path, for a driver that computes nothing.
  std::optional<std::string> Failure(const Context& ctx, const ConvUse& use, const UnitPath& path);
  std::optional<std::string> Failure(const Context& ctx, const ConvCall& call,
                                     const UnitPath& path) {
    return Failure(ctx, ConvUse::Of(ctx, call), path);
  }
  /// The same for work that is no convolution.
  std::optional<std::string> Failure(const Context& ctx, const UnitClaim& claim);

 private:
  /// Looks the verdict up, or reaches it.
  std::string Settle(Device& device, const std::string& key, const UnitClaim& claim);

  BinaryCache stored_;
  std::mutex mutex_;
  std::map<std::string, std::string> verdicts_;
  std::set<std::string> warned_of_;
};

}  // namespace caffe::ops
