#include "caffe/runtime/rehearsal_device.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/runtime/buffer_pool.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe {
namespace {

class IdleKernel final : public BoundKernel {
 public:
  void Launch(const Arguments& /*arguments*/, bool /*are_as_before*/) override {}
};

class RehearsalDevice final : public Device {
 public:
  explicit RehearsalDevice(DeviceInfo info) : info_(std::move(info)) { info_.is_rehearsal = true; }

  const DeviceInfo& info() const override { return info_; }
  DeviceStatistics statistics() const override {
    return {pool_.reserved_bytes(), pool_.peak_reserved_bytes(), 0, 0, 0};
  }

  std::shared_ptr<Memory> Allocate(Index bytes) override {
    Recorder* const recorder = Recorder::For(*this);
    return recorder != nullptr ? recorder->Allocate(bytes) : pool_.Allocate(bytes);
  }
  std::shared_ptr<Memory> Reclaim(std::uint64_t id) override { return pool_.Reclaim(id); }
  void Trim() override { pool_.Trim(); }

  std::unique_ptr<Staging> CreateStaging(Index /*bytes*/) override {
    throw DeviceError("a rehearsal takes no data");
  }
  std::unique_ptr<Staging> CreateExchangeStaging(Index bytes) override {
    return CreateStaging(bytes);
  }

  void Write(const Memory& to, Index offset, std::span<const std::byte> source) override {
    Recorder* const recorder = Recorder::For(*this);
    if (recorder != nullptr && !recorder->Upload(to, offset, source)) recorder->Interrupt();
  }
  void Read(const Memory& /*from*/, Index /*offset*/, std::span<std::byte> target) override {
    Recorder::InterruptAny();
    std::ranges::fill(target, std::byte{0});
  }
  void Finish() override { Recorder::InterruptAny(); }

  void Launch(const KernelName& kernel, const Specialization& specialization, const Grid& grid,
              const Arguments& arguments, std::string_view scope) override {
    Recorder* const recorder = Recorder::For(*this);
    if (recorder != nullptr) recorder->Launch(kernel, specialization, grid, arguments, scope);
  }
  std::unique_ptr<BoundKernel> Bind(const KernelName& /*kernel*/,
                                    const Specialization& /*settings*/, const Grid& /*grid*/,
                                    std::string_view /*scope*/, QueueRole /*queue*/) override {
    return std::make_unique<IdleKernel>();
  }
  void AwaitOtherQueue(QueueRole /*queue*/) override {}
  bool HasBuilt(const KernelName& /*kernel*/, const Specialization& /*settings*/) override {
    return true;
  }
  std::optional<std::string> Refusal(const KernelName& /*kernel*/,
                                     const Specialization& /*settings*/,
                                     Index /*group_size*/) override {
    return std::nullopt;
  }
  void RunExternal(std::string_view /*name*/, std::string_view /*scope*/,
                   const std::function<void(const NativeHandles&)>& /*enqueue*/) override {
    Recorder::InterruptAny();
  }

  void BindFault(std::string_view /*message*/, Arguments& /*arguments*/) override {}
  const Memory& LeaseFaultBuffer() override { return faults_; }
  void BeginTrace() override {}
  std::vector<TracedLaunch> EndTrace() override { return {}; }

 private:
  DeviceInfo info_;
  BufferPool pool_{this,
                   std::numeric_limits<Index>::max() / 4,
                   {[](Index /*bytes*/) -> void* { return nullptr; }, [](void* /*handle*/) {}}};
  Memory faults_{this, nullptr, 0};
};

}  // namespace

std::unique_ptr<Device> CreateRehearsalDevice(DeviceInfo info) {
  return std::make_unique<RehearsalDevice>(std::move(info));
}

}  // namespace caffe
