#include "caffe/runtime/opencl/staging.hpp"

#include <algorithm>
#include <utility>

namespace caffe::opencl {
namespace {

class MappedStaging final : public Staging {
 public:
  MappedStaging(StagingServices services, std::shared_ptr<Memory> buffer, size_t bytes)
      : queue_(std::move(services.upload_queue)),
        download_queue_(std::move(services.download_queue)),
        buffer_(std::move(buffer)),
        mark_(std::move(services.mark)),
        check_(std::move(services.check)) {
    // Mapping a buffer that the driver allocated is how OpenCL 1.2 yields page-locked memory.
    const auto room = static_cast<size_t>(buffer_->bytes());
    cl_int status = CL_SUCCESS;
    pinned_ = cl::Buffer(queue_.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_ALLOC_HOST_PTR, room, nullptr,
                         &status);
    check_(status, "allocating page-locked memory");
    void* address = queue_.enqueueMapBuffer(pinned_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, room,
                                            nullptr, nullptr, &status);
    check_(status, "mapping page-locked memory");
    host_ = {static_cast<std::byte*>(address), bytes};
    kernels_done_ = mark_();  // The pooled buffer's last owner may have kernels pending.
  }

  ~MappedStaging() override {
    if (IsForked()) {  // Not even a release may reach the driver.
      queue_() = nullptr;
      download_queue_() = nullptr;
      pinned_() = nullptr;
      kernels_done_() = nullptr;
      return;
    }
    queue_.enqueueUnmapMemObject(pinned_, host_.data());
    queue_.finish();
  }

  std::span<std::byte> host() override { return host_; }
  const std::shared_ptr<Memory>& buffer() const override { return buffer_; }

  void Upload() override {
    RefuseAfterFork();
    if (host_.empty()) return;
    check_(kernels_done_.wait(), "waiting");
    cl::Event done;
    check_(clEnqueueWriteBuffer(queue_(), HandleOf(*buffer_), CL_FALSE, 0, host_.size(),
                                host_.data(), 0, nullptr, &done()),
           "copying to the device");
    // A blocking write promises only that the source is free, and kernels are on another queue.
    check_(done.wait(), "copying to the device");
  }

  void Download() override {
    RefuseAfterFork();
    if (host_.empty()) return;
    check_(kernels_done_.wait(), "waiting");
    check_(clEnqueueReadBuffer(download_queue_(), HandleOf(*buffer_), CL_TRUE, 0, host_.size(),
                               host_.data(), 0, nullptr, nullptr),
           "copying from the device");
  }

  void Recycle() override { kernels_done_ = mark_(); }

 private:
  cl::CommandQueue queue_;
  cl::CommandQueue download_queue_;
  std::shared_ptr<Memory> buffer_;
  std::function<cl::Event()> mark_;
  std::function<void(cl_int, std::string_view)> check_;
  cl::Buffer pinned_;
  std::span<std::byte> host_;
  cl::Event kernels_done_;
};

class SharedStaging final : public Staging {
 public:
  SharedStaging(StagingServices services, Device& device, Index bytes)
      : services_(std::move(services)), bytes_(bytes) {
    const Index room = std::max<Index>(bytes, 1);
    cl_int status = CL_SUCCESS;
    cl_mem handle = clCreateBuffer(queue().getInfo<CL_QUEUE_CONTEXT>()(), CL_MEM_ALLOC_HOST_PTR,
                                   room, nullptr, &status);
    services_.check(status, "allocating memory for a batch");
    // The driver keeps it for as long as enqueued kernels need it.
    buffer_ = {new Memory(&device, handle, room), [](const Memory* memory) {
                 if (!IsForked()) clReleaseMemObject(HandleOf(*memory));
                 delete memory;
               }};
  }

  ~SharedStaging() override {
    if (IsForked()) {  // Not even a release may reach the driver.
      queue()() = nullptr;
      services_.download_queue() = nullptr;
      kernels_done_() = nullptr;
    } else if (address_ != nullptr) {
      clEnqueueUnmapMemObject(queue()(), HandleOf(*buffer_), address_, 0, nullptr, nullptr);
      queue().finish();
    }
  }

  std::span<std::byte> host() override {
    if (address_ == nullptr) Map(CL_MAP_WRITE_INVALIDATE_REGION);
    return {static_cast<std::byte*>(address_), static_cast<size_t>(bytes_)};
  }
  const std::shared_ptr<Memory>& buffer() const override { return buffer_; }

  void Upload() override {
    RefuseAfterFork();
    if (address_ == nullptr) return;
    cl::Event done;
    services_.check(clEnqueueUnmapMemObject(queue()(), HandleOf(*buffer_),
                                            std::exchange(address_, nullptr), 0, nullptr, &done()),
                    "handing memory to the device");
    services_.check(done.wait(), "handing memory to the device");  // Kernels are on another queue.
  }

  void Download() override {
    if (address_ == nullptr) Map(CL_MAP_READ | CL_MAP_WRITE);
  }

  void Recycle() override { kernels_done_ = services_.mark(); }

 private:
  cl::CommandQueue& queue() { return services_.upload_queue; }

  void Map(cl_map_flags flags) {
    RefuseAfterFork();
    if (kernels_done_() != nullptr) services_.check(kernels_done_.wait(), "waiting");
    cl_int status = CL_SUCCESS;
    address_ = clEnqueueMapBuffer(queue()(), HandleOf(*buffer_), CL_TRUE, flags, 0,
                                  buffer_->bytes(), 0, nullptr, nullptr, &status);
    services_.check(status, "taking memory back from the device");
  }

  StagingServices services_;
  Index bytes_;
  std::shared_ptr<Memory> buffer_;
  void* address_ = nullptr;  ///< Null while the device has the buffer.
  cl::Event kernels_done_;
};

}  // namespace

std::unique_ptr<Staging> CreateSharedStaging(StagingServices services, Device& device,
                                             Index bytes) {
  return std::make_unique<SharedStaging>(std::move(services), device, bytes);
}

std::unique_ptr<Staging> CreateStaging(StagingServices services, std::shared_ptr<Memory> buffer,
                                       Index bytes) {
  return std::make_unique<MappedStaging>(std::move(services), std::move(buffer), bytes);
}

}  // namespace caffe::opencl
