#pragma once

#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "caffe/runtime/device.hpp"
#include "caffe/runtime/opencl/compile.hpp"

namespace caffe::opencl {

/// Processes that compile for one device, since NVIDIA's driver compiles one program at a time in
/// each. They start when jobs overlap, and end when they have been idle for a few seconds.
/// Thread-safe.
class CompilerPool {
 public:
  /// How many are worth having for a device: none but for NVIDIA's, and few for a small one.
  static Index SizeFor(const DeviceInfo& device);
  /// caffe_compiler, beside the library.
  static std::filesystem::path InstalledProgram();

  CompilerPool(const DeviceInfo& device, Index size, std::filesystem::path program);
  ~CompilerPool();

  /// The program's binary. Nothing if there is no process to be had, or if it fails: the caller
  /// then compiles, and so learns the cause.
  std::optional<std::string> Compile(const CompileJob& job);
  /// Ends the idle processes, each of which holds some of the device's memory.
  void Trim();

 private:
  class Process;

  std::unique_ptr<Process> Lease();

  const DeviceInfo& device_;
  const std::filesystem::path program_;
  std::mutex mutex_;
  std::condition_variable returned_;
  Index size_;
  Index busy_ = 0;
  std::vector<std::unique_ptr<Process>> idle_;
};

/// All that caffe_compiler does: answers a pool's jobs on the standard input, which is a socket.
void ServeCompilerPool();

}  // namespace caffe::opencl
