// The boundary between the library and a driver: everything above sees only these types.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/data_type.hpp"
#include "caffe/runtime/kernel.hpp"
#include "caffe/runtime/memory.hpp"

namespace caffe {

enum class Vendor { kNvidia, kAmd, kIntel, kArm, kOther };

/// What a device is and what it can do.
struct DeviceInfo {
  int number = 0;  ///< As in `-gpu N`. GPUs come first.
  std::string name;
  std::string platform;
  std::string driver;
  std::string opencl_version;
  std::vector<std::string> extensions;
  Vendor vendor = Vendor::kOther;
  bool is_gpu = false;
  bool has_double = false;
  Index compute_units = 0;
  Index max_group_size = 0;
  Index local_bytes = 0;
  Index global_bytes = 0;
  Index max_allocation_bytes = 0;
  /// The floats in one vector register of a CPU.
  Index native_float_width = 1;
  /// The sizes that a kernel may require through cl_intel_required_subgroup_size.
  std::vector<Index> sub_group_sizes;
  /// NVIDIA's compute capability times ten (90 for Hopper) where kernels may use inline PTX, else
  /// 0. `CAFFE_VENDOR_FEATURES=0` forces 0. Kernels see it as `PTX_ARCH`.
  int ptx_arch = 0;
  /// Nothing runs on it, so there is nothing to check or to time: see rehearsal_device.hpp.
  bool is_rehearsal = false;

  bool Supports(DataType type) const { return type != DataType::kDouble || has_double; }
  bool HasExtension(std::string_view extension) const;
};

/// One kernel's run, as the device timed it.
struct TracedLaunch {
  std::string kernel;
  std::string scope;  ///< The layer or step that launched it.
  std::uint64_t start_ns;
  std::uint64_t end_ns;
};

struct DeviceStatistics {
  Index reserved_bytes;       ///< Buffers held from the driver, in use or pooled.
  Index peak_reserved_bytes;  ///< The most that `reserved_bytes` has been.
  Index programs_compiled;    ///< Built from source by this process.
  Index programs_loaded;      ///< Taken from the disk cache.
  Index launches;
};

/// The driver's own objects, for libraries that enqueue work themselves.
struct NativeHandles {
  void* context;  ///< cl_context
  void* device;   ///< cl_device_id
  void* queue;    ///< cl_command_queue
};

/// Page-locked host memory and a device buffer of the same size, for copies that overlap kernels.
/// A producer thread fills `host()` and calls `Upload`; a consumer then enqueues its reads of
/// `buffer()` and calls `Recycle`, after which the producer may start again.
class Staging {
 public:
  virtual ~Staging() = default;
  virtual std::span<std::byte> host() = 0;
  virtual const std::shared_ptr<Memory>& buffer() const = 0;
  /// Waits for the kernels enqueued before the last `Recycle`, then copies on a queue of its own.
  virtual void Upload() = 0;
  /// The same in the other direction, for what those kernels have written to `buffer()`.
  virtual void Download() = 0;
  virtual void Recycle() = 0;
};

/// A device has two queues, each in order. All but some launches of a replay go to the main one.
enum class QueueRole { kMain, kSide };

/// A kernel with a grid, that keeps its arguments from one launch to the next.
class BoundKernel {
 public:
  virtual ~BoundKernel() = default;
  /// Tells the driver only of the arguments that have changed, and looks for none if the caller
  /// knows that they `are_as_before`.
  virtual void Launch(const Arguments& arguments, bool are_as_before) = 0;
};

/// Thread-safe. Only `Read`, `Finish` and large `Write`s wait;
/// the first two throw the first fault that a kernel has reported since. A thread that has a
/// Recorder gets placeholders for memory, and its launches are put off.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual DeviceStatistics statistics() const = 0;

  /// A pooled buffer of at least `bytes`, with undefined contents. It may be dropped as soon as
  /// its last use is enqueued: the next owner's work comes later in the queue.
  virtual std::shared_ptr<Memory> Allocate(Index bytes) = 0;
  /// The pool's buffer with this Memory::id if it is idle, else null.
  virtual std::shared_ptr<Memory> Reclaim(std::uint64_t id) = 0;
  /// Gives the pool's idle buffers back to the driver.
  virtual void Trim() = 0;
  virtual std::unique_ptr<Staging> CreateStaging(Index bytes) = 0;
  /// One for gradients, whose copies wait neither for batches nor for those in the other direction.
  virtual std::unique_ptr<Staging> CreateExchangeStaging(Index bytes) = 0;

  /// Offsets are in bytes. `source` may be reused on return.
  virtual void Write(const Memory& to, Index offset, std::span<const std::byte> source) = 0;
  virtual void Read(const Memory& from, Index offset, std::span<std::byte> target) = 0;
  virtual void Finish() = 0;

  /// Builds the program on first use. Throws DeviceError, with the log if the build fails.
  virtual void Launch(const KernelName& kernel, const Specialization& specialization,
                      const Grid& grid, const Arguments& arguments, std::string_view scope) = 0;
  /// For a launch that will be repeated. The grid has items.
  virtual std::unique_ptr<BoundKernel> Bind(const KernelName& kernel,
                                            const Specialization& specialization, const Grid& grid,
                                            std::string_view scope, QueueRole queue) = 0;
  /// What is enqueued there from now on starts after all that the other queue has so far.
  virtual void AwaitOtherQueue(QueueRole queue) = 0;
  virtual bool HasBuilt(const KernelName& kernel, const Specialization& specialization) = 0;
  /// Builds without launching. Returns why the kernel cannot run in groups of `group_size` items
  /// (a build log, a limit), or nothing if it can. The answer is remembered. With an empty
  /// kernel name, speaks of the program alone.
  virtual std::optional<std::string> Refusal(const KernelName& kernel,
                                             const Specialization& specialization,
                                             Index group_size) = 0;
  /// Lets another library enqueue on the device's queue.
  virtual void RunExternal(std::string_view name, std::string_view scope,
                           const std::function<void(const NativeHandles&)>& enqueue) = 0;

  /// Registers a message for kernels to raise with `report_fault`; "{}" in it stands for the value.
  /// Adds the kernel's `faults` and `site` arguments.
  virtual void BindFault(std::string_view message, Arguments& arguments) = 0;
  /// The `faults` argument for kernels that this thread launches before its next Read or Finish.
  virtual const Memory& LeaseFaultBuffer() = 0;

  /// Times every launch between the two calls.
  virtual void BeginTrace() = 0;
  virtual std::vector<TracedLaunch> EndTrace() = 0;
};

/// A fault's message with `value` in place of its last "{}".
std::string FaultMessage(std::string message, double value);

/// Every device of every driver; empty if there is no driver. The first call loads the drivers.
const std::vector<DeviceInfo>& ListDevices();

/// Opens a device on first use, for the life of the process.
/// Throws DeviceError, saying what there is or what to install, if there is no such device.
Device& OpenDevice(int number);

/// What to do when ListDevices() is empty.
std::string NoDeviceAdvice();

}  // namespace caffe
