// The Device of an OpenCL driver: its queues, its memory, and what its errors say.
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/runtime/buffer_pool.hpp"
#include "caffe/runtime/driver.hpp"
#include "caffe/runtime/opencl/api.hpp"
#include "caffe/runtime/opencl/fault_records.hpp"
#include "caffe/runtime/opencl/kernel_store.hpp"
#include "caffe/runtime/opencl/launch.hpp"
#include "caffe/runtime/opencl/launch_journal.hpp"
#include "caffe/runtime/opencl/staging.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe::opencl {
namespace {

/// Drivers may hold commands back until a flush.
constexpr Index kLaunchesPerFlush = 32;
/// Writes up to this size are copied aside, so that the caller need not wait for the queue.
constexpr size_t kLargestDeferredWrite = size_t{1} << 20;

constexpr std::string_view kOutOfMemoryAdvice =
    "Try a smaller batch (with iter_size to make up for it) or a 16-bit precision, or stop other "
    "programs that use the device.";

bool AsksForBlockingLaunches() {
  const char* setting = std::getenv("CAFFE_LAUNCH_BLOCKING");
  return setting != nullptr && std::string_view(setting) == "1";
}

class OpenClDevice final : public Device {
 public:
  explicit OpenClDevice(const DeviceInfo& info)
      : info_(info),
        device_(NumberedDevices().at(info.number)),
        context_(CreateContext()),
        queue_(CreateQueue(0)),
        side_queue_(CreateQueue(0)),
        batch_queue_(CreateQueue(0)),
        upload_queue_(CreateQueue(0)),
        download_queue_(CreateQueue(0)),
        kernels_(context_, device_, info_),
        pool_(this, info.global_bytes,
              {[this](Index bytes) { return CreateBuffer(bytes); },
               [](void* handle) { clReleaseMemObject(static_cast<cl_mem>(handle)); }}) {}

  const DeviceInfo& info() const override { return info_; }

  DeviceStatistics statistics() const override {
    return {pool_.reserved_bytes(), pool_.peak_reserved_bytes(), kernels_.programs_compiled(),
            kernels_.programs_loaded(), journal_.launches()};
  }

  std::shared_ptr<Memory> Allocate(Index bytes) override {
    RefuseAfterFork();
    if (Recorder* recorder = Recorder::For(*this)) return recorder->Allocate(bytes);
    try {
      return pool_.Allocate(bytes);
    } catch (const DeviceError&) {
      MakeRoom(Queue());
      return pool_.Allocate(bytes);
    }
  }

  std::shared_ptr<Memory> Reclaim(std::uint64_t id) override {
    RefuseAfterFork();
    return pool_.Reclaim(id);
  }

  void Trim() override {
    RefuseAfterFork();
    pool_.Trim();
  }

  std::unique_ptr<Staging> CreateStaging(Index bytes) override {
    RefuseAfterFork();
    cl_bool shares_memory = CL_FALSE;  // It stays so where a driver has dropped the question.
    device_.getInfo(CL_DEVICE_HOST_UNIFIED_MEMORY, &shares_memory);
    if (shares_memory == CL_FALSE) return CreateStagingOn(batch_queue_, bytes);
    return CreateSharedStaging(ServicesOfStaging(batch_queue_, bytes), *this, bytes);
  }

  std::unique_ptr<Staging> CreateExchangeStaging(Index bytes) override {
    return CreateStagingOn(upload_queue_, bytes);
  }

  void Write(const Memory& to, Index offset, std::span<const std::byte> source) override {
    if (source.empty()) return;
    Recorder* const recorder = Recorder::For(*this);
    if (recorder != nullptr && recorder->Upload(to, offset, source)) return;
    Recorder::InterruptAny();
    if (source.size() > kLargestDeferredWrite) {
      EnqueueWrite(Queue(), to, offset, source, nullptr);
    } else {
      WriteDeferred(to, offset, source);
    }
  }

  void Read(const Memory& from, Index offset, std::span<std::byte> target) override {
    Recorder::InterruptAny();
    const cl::CommandQueue queue = Queue();
    if (!target.empty()) {
      Await("copying from the device", from.bytes(), [&] {
        return clEnqueueReadBuffer(queue(), HandleOf(from), CL_TRUE, offset, target.size(),
                                   target.data(), 0, nullptr, nullptr);
      });
    }
    faults_.ThrowIfAny();
  }

  void Finish() override {
    Recorder::InterruptAny();
    Drain(Queue());
    faults_.ThrowIfAny();
  }

  void Launch(const KernelName& name, const Specialization& specialization, const Grid& grid,
              const Arguments& arguments, std::string_view scope) override {
    if (std::ranges::min(grid.items) <= 0) return;
    RefuseAfterFork();
    if (Recorder* recorder = Recorder::For(*this)) {
      return recorder->Launch(name, specialization, grid, arguments, scope);
    }
    const BuiltKernel& built = Built(name, specialization);
    Enqueue({name, built, built.kernel, built.arguments, {grid, built.max_group_size}, scope},
            arguments);
  }

  std::unique_ptr<BoundKernel> Bind(const KernelName& name, const Specialization& specialization,
                                    const Grid& grid, std::string_view scope,
                                    QueueRole queue) override {
    RefuseAfterFork();
    return std::make_unique<OwnKernel>(*this, name, Built(name, specialization), grid, scope,
                                       queue);
  }

  void AwaitOtherQueue(QueueRole queue) override {
    RefuseAfterFork();
    const std::lock_guard lock(mutex_);
    const bool is_main = queue == QueueRole::kMain;
    const std::vector<cl::Event> other{Mark(is_main ? side_queue_ : queue_)};
    CheckWork((is_main ? queue_ : side_queue_).enqueueMarkerWithWaitList(&other),
              "ordering the queues");
  }

  bool HasBuilt(const KernelName& name, const Specialization& specialization) override {
    return kernels_.Has(name, specialization);
  }

  std::optional<std::string> Refusal(const KernelName& name, const Specialization& specialization,
                                     Index group_size) override {
    RefuseAfterFork();
    if (Recorder* recorder = Recorder::For(*this);
        recorder != nullptr && !HasBuilt(name, specialization)) {
      recorder->Assume(name, specialization, group_size);
      return std::nullopt;
    }
    const BuiltKernel& built = kernels_.Get(name, specialization);
    if (!built.failure.empty()) return built.failure;
    if (group_size <= built.max_group_size) return std::nullopt;
    return fmt::format("kernel {} runs in groups of at most {} items, not {}", name.name,
                       built.max_group_size, group_size);
  }

  void RunExternal(std::string_view name, std::string_view scope,
                   const std::function<void(const NativeHandles&)>& enqueue) override {
    Recorder::InterruptAny();
    RefuseAfterFork();
    const std::lock_guard lock(mutex_);
    const cl::Event before = tracing_ ? Mark(queue_) : cl::Event();
    enqueue({context_(), device_(), queue_()});
    if (tracing_) trace_.push_back({std::string(name), std::string(scope), before, Mark(queue_)});
    journal_.Record(name);
    if (launches_block_) Drain(queue_);
  }

  void BindFault(std::string_view message, Arguments& arguments) override {
    RefuseAfterFork();
    faults_.Bind(message, arguments);
  }

  const Memory& LeaseFaultBuffer() override { return faults_.BufferOfThisThread(); }

  // Profiling slows launches down, so it has a queue of its own for as long as it lasts.
  void BeginTrace() override {
    Recorder::InterruptAny();
    RefuseAfterFork();
    const std::lock_guard lock(mutex_);
    ReplaceQueue(CL_QUEUE_PROFILING_ENABLE);
    trace_.clear();
    tracing_ = true;
  }

  std::vector<TracedLaunch> EndTrace() override {
    const std::lock_guard lock(mutex_);
    tracing_ = false;
    ReplaceQueue(0);
    return TimesOf(std::exchange(trace_, {}));
  }

 private:
  struct DeferredWrite {
    std::vector<std::byte> bytes;
    cl::Event done;
  };

  /// A launch but for its arguments.
  struct Dispatch {
    const KernelName& name;
    const BuiltKernel& built;
    const cl::Kernel& kernel;
    SetArguments& set_arguments;
    NdRange range;
    std::string_view scope;
    QueueRole queue = QueueRole::kMain;
  };

  class OwnKernel final : public BoundKernel {
   public:
    OwnKernel(OpenClDevice& device, const KernelName& name, const BuiltKernel& built,
              const Grid& grid, std::string_view scope, QueueRole queue)
        : device_(device),
          name_(name),
          scope_(scope),
          kernel_(KernelOf(built.program, name)),
          dispatch_{name_,  built, kernel_, set_arguments_, {grid, built.max_group_size},
                    scope_, queue} {}

    void Launch(const Arguments& arguments, bool are_as_before) override {
      RefuseAfterFork();
      device_.Enqueue(dispatch_, arguments, are_as_before);
    }

   private:
    OpenClDevice& device_;
    KernelName name_;
    std::string scope_;
    cl::Kernel kernel_;
    SetArguments set_arguments_;
    Dispatch dispatch_;
  };

  const BuiltKernel& Built(const KernelName& name, const Specialization& specialization) {
    const BuiltKernel& built = kernels_.Get(name, specialization);
    if (!built.failure.empty()) throw DeviceError("{}", built.failure);
    return built;
  }

  void Enqueue(const Dispatch& dispatch, const Arguments& arguments, bool are_set = false) {
    const std::string_view name = dispatch.name.name;
    const std::lock_guard lock(mutex_);  // A kernel object holds one set of arguments.
    // A kernel that fails mostly does so at once, so its first launch runs alone and is waited for.
    const bool blocks = !dispatch.built.is_proven || launches_block_;
    if (blocks) Drain(queue_);
    if (!are_set) dispatch.set_arguments.Update(*this, dispatch.name, dispatch.kernel, arguments);
    const bool goes_aside = dispatch.queue == QueueRole::kSide && !launches_block_ && !tracing_;
    const cl::CommandQueue& queue = goes_aside ? side_queue_ : queue_;
    cl::Event event;
    cl_int status = EnqueueWithRoom(queue, [&] {
      return clEnqueueNDRangeKernel(queue(), dispatch.kernel(), 3, nullptr,
                                    dispatch.range.items.data(), dispatch.range.group.data(), 0,
                                    nullptr, tracing_ || blocks ? &event() : nullptr);
    });
    if (blocks && status == CL_SUCCESS) status = OutcomeOf(event);
    if (status != CL_SUCCESS) {
      CheckWork(status, fmt::format("kernel {}", name), BytesOfBuffers(arguments));
    }
    dispatch.built.is_proven = true;
    if (tracing_) trace_.push_back({std::string(name), std::string(dispatch.scope), {}, event});
    const Index launches = journal_.Record(name);
    if (blocks) journal_.Confirm(launches);
    if (launches % kLaunchesPerFlush == 0) CheckWork(queue.flush(), "flushing the queue");
  }

  cl::Context CreateContext() const {
    RefuseAfterFork();
    cl_int status = CL_SUCCESS;
    cl::Context context(device_, nullptr, nullptr, nullptr, &status);
    Check(status, "opening " + info_.name);
    return context;
  }

  cl::CommandQueue CreateQueue(cl_command_queue_properties properties) const {
    cl_int status = CL_SUCCESS;
    cl::CommandQueue queue(context_, device_, properties, &status);
    Check(status, "creating a queue on " + info_.name);
    return queue;
  }

  StagingServices ServicesOfStaging(const cl::CommandQueue& upload_queue, Index bytes) {
    const auto mark = [this] {
      RefuseAfterFork();
      const std::lock_guard lock(mutex_);
      return Mark(queue_);
    };
    const auto check = [this, bytes](cl_int status, std::string_view action) {
      CheckWork(status, action, bytes);
    };
    return {upload_queue, download_queue_, mark, check};
  }

  std::unique_ptr<Staging> CreateStagingOn(const cl::CommandQueue& upload_queue, Index bytes) {
    const Recorder::Pause pause;
    const std::shared_ptr<Memory> buffer = Allocate(bytes);
    return opencl::CreateStaging(ServicesOfStaging(upload_queue, bytes), buffer, bytes);
  }

  void* CreateBuffer(Index bytes) const {
    if (bytes > info_.max_allocation_bytes) {
      throw DeviceError(
          "{} MiB are wanted in one piece, and {} allows {} MiB. Try a smaller batch.", bytes >> 20,
          info_.name, info_.max_allocation_bytes >> 20);
    }
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context_(), CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status != CL_SUCCESS) {
      throw DeviceError("out of device memory: {} MiB are wanted, and {} answers {}. {}",
                        CeilDiv(bytes, 1 << 20), info_.name, DescribeStatus(status),
                        kOutOfMemoryAdvice);
    }
    return buffer;
  }

  /// For calls that wait, and so must not hold the lock.
  cl::CommandQueue Queue() const {
    RefuseAfterFork();
    const std::lock_guard lock(mutex_);
    return queue_;
  }

  /// Any call can be the one to bring the news of an earlier kernel's failure. `bytes` is the size
  /// of the buffers that `action` uses: many drivers find memory for one only at its first use.
  void CheckWork(cl_int status, std::string_view action, Index bytes = 0) const {
    if (status == CL_SUCCESS) return;
    std::string message = fmt::format("{} failed on {}: {}.{}", action, info_.name,
                                      DescribeStatus(status), journal_.Suspects());
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
        status == CL_OUT_OF_HOST_MEMORY) {
      message += fmt::format(
          " The device {} out of memory: {}this process holds {} of its {} MiB. {}",
          status == CL_MEM_OBJECT_ALLOCATION_FAILURE ? "is" : "may be",
          bytes > 0 ? fmt::format("{} MiB are wanted here, and ", CeilDiv(bytes, 1 << 20)) : "",
          CeilDiv(pool_.reserved_bytes(), 1 << 20), info_.global_bytes >> 20, kOutOfMemoryAdvice);
    }
    throw DeviceError("{}", message);
  }

  /// `wait` returns only when all that was enqueued before it is done.
  template <typename Wait>
  void Await(std::string_view action, Index bytes, const Wait& wait) {
    const Index launches = journal_.launches();
    CheckWork(wait(), action, bytes);
    journal_.Confirm(launches);
  }

  void Drain(const cl::CommandQueue& queue) {
    Await("waiting", 0, [&] { return queue.finish(); });
  }

  /// Other programs may hold part of the device's memory, which the pool cannot know.
  void MakeRoom(const cl::CommandQueue& queue) {
    Drain(queue);
    pool_.Trim();
    kernels_.Trim();
  }

  template <typename Enqueue>
  cl_int EnqueueWithRoom(const cl::CommandQueue& queue, const Enqueue& enqueue) {
    const cl_int status = enqueue();
    if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE) return status;
    MakeRoom(queue);
    return enqueue();
  }

  /// Blocks unless it is given an event.
  void EnqueueWrite(const cl::CommandQueue& queue, const Memory& to, Index offset,
                    std::span<const std::byte> source, cl_event* done) {
    const cl_int status = EnqueueWithRoom(queue, [&] {
      return clEnqueueWriteBuffer(queue(), HandleOf(to), done == nullptr ? CL_TRUE : CL_FALSE,
                                  offset, source.size(), source.data(), 0, nullptr, done);
    });
    CheckWork(status, "copying to the device", to.bytes());
  }

  void WriteDeferred(const Memory& to, Index offset, std::span<const std::byte> source) {
    RefuseAfterFork();
    const std::lock_guard lock(mutex_);
    while (!writes_.empty() &&
           writes_.front().done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() <= CL_COMPLETE) {
      writes_.pop_front();
    }
    DeferredWrite write{{source.begin(), source.end()}, {}};
    EnqueueWrite(queue_, to, offset, write.bytes, &write.done());
    writes_.push_back(std::move(write));
  }

  // The two below are called with the lock held.

  cl::Event Mark(const cl::CommandQueue& queue) const {
    cl::Event event;
    CheckWork(queue.enqueueMarkerWithWaitList(nullptr, &event), "marking the queue");
    CheckWork(queue.flush(), "flushing the queue");
    return event;
  }

  void ReplaceQueue(cl_command_queue_properties properties) {
    Drain(queue_);
    queue_ = CreateQueue(properties);
  }

  const DeviceInfo info_;
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;  ///< For kernels, Read and Write.
  cl::CommandQueue side_queue_;
  cl::CommandQueue batch_queue_;  ///< This and the next two serve Stagings.
  cl::CommandQueue upload_queue_;
  cl::CommandQueue download_queue_;
  KernelStore kernels_;
  BufferPool pool_;
  FaultRecords faults_{*this};
  LaunchJournal journal_;
  const bool launches_block_ = AsksForBlockingLaunches();

  mutable std::mutex mutex_;  ///< Guards queue_, the kernels' arguments, and all below.
  std::deque<DeferredWrite> writes_;
  std::vector<TracedEvent> trace_;
  bool tracing_ = false;
};

}  // namespace

std::unique_ptr<Device> CreateDevice(const DeviceInfo& info) {
  return std::make_unique<OpenClDevice>(info);
}

}  // namespace caffe::opencl
