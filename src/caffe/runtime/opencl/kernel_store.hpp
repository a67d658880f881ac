#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "caffe/runtime/binary_cache.hpp"
#include "caffe/runtime/device.hpp"
#include "caffe/runtime/opencl/api.hpp"
#include "caffe/runtime/opencl/compiler_pool.hpp"
#include "caffe/runtime/opencl/launch.hpp"

namespace caffe::opencl {

struct BuiltKernel {
  cl::Program program;
  cl::Kernel kernel;
  Index max_group_size = 0;
  /// Why there is no kernel; empty if there is one.
  std::string failure;
  /// For the device to set, under its own lock, once it has seen the kernel run to its end.
  mutable bool is_proven = false;
  /// What `kernel` was last given. The device's lock guards it too.
  mutable SetArguments arguments;
};

/// A device's kernels, each built once: from the disk cache, or else from source. Thread-safe, and
/// different programs build in parallel.
class KernelStore {
 public:
  KernelStore(cl::Context context, cl::Device device, const DeviceInfo& info);

  /// The result lives as long as the store.
  const BuiltKernel& Get(const KernelName& name, const Specialization& specialization);
  /// Whether Get would return at once.
  bool Has(const KernelName& name, const Specialization& specialization);

  /// Frees the memory that other processes hold in order to compile.
  void Trim() { pool_.Trim(); }

  Index programs_compiled() const { return compiled_; }
  Index programs_loaded() const { return loaded_; }

 private:
  struct Program {
    std::mutex mutex;
    cl::Program program;
    std::unordered_map<std::string_view, BuiltKernel> kernels;
  };

  cl::Program Build(std::string_view file, const Specialization& specialization);
  Compiler::Result Compile(const CompileJob& job);

  Compiler compiler_;
  const DeviceInfo& info_;
  BinaryCache cache_{BinaryCache::DefaultFolder()};
  /// Empty without the cache, since nobody then asks the driver for binaries.
  CompilerPool pool_;
  /// Held while this process compiles.
  std::mutex compiling_;
  std::mutex mutex_;
  std::unordered_map<std::string, Program> programs_;
  std::atomic<Index> compiled_ = 0;
  std::atomic<Index> loaded_ = 0;
};

}  // namespace caffe::opencl
