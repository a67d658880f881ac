#pragma once

#include <string>

#include "caffe/runtime/opencl/api.hpp"

namespace caffe::opencl {

struct CompileJob {
  std::string source;
  std::string options;
  /// See runtime/hidden_ptx.hpp.
  bool hides_ptx = false;
};

/// Has the driver build programs. Throws DeviceError, with its log. Thread-safe.
class Compiler {
 public:
  struct Result {
    cl::Program program;
    std::string binary;
  };

  Compiler(cl::Context context, cl::Device device)
      : context_(std::move(context)), device_(std::move(device)) {}

  /// Asking for the binary is dear: PoCL then generates code for every kernel, launched or not.
  Result Compile(const CompileJob& job, bool wants_binary) const;
  cl::Program Load(const std::string& binary) const;

  const cl::Device& device() const { return device_; }

 private:
  void Link(const cl::Program& program, const std::string& options) const;

  cl::Context context_;
  cl::Device device_;
};

}  // namespace caffe::opencl
