#include "caffe/config.hpp"

#if CAFFE_HAS_VKFFT
#define VKFFT_BACKEND 3  // OpenCL.
#include <vkFFT.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/fft/vkfft.hpp"

namespace caffe::ops {
namespace {

void CheckVkfft(VkFFTResult result, FftPlane plane) {
  if (result != VKFFT_SUCCESS) {
    throw DeviceError("VkFFT failed with status {} on tiles of {}x{}. Choose another engine.",
                      static_cast<int>(result), plane.rows, plane.columns);
  }
}

/// The programs for one size of plane. VkFFT keeps pointers to its members.
class VkfftPlan {
 public:
  VkfftPlan(const NativeHandles& handles, FftPlane plane, DataType type)
      : device_(static_cast<cl_device_id>(handles.device)),
        context_(static_cast<cl_context>(handles.context)),
        plane_(plane) {
    VkFFTConfiguration settings{};
    settings.device = &device_;
    settings.context = &context_;
    settings.FFTdim = 2;
    settings.size[0] = plane.columns;
    settings.size[1] = plane.rows;
    settings.performR2C = 1;
    settings.doublePrecision = type == DataType::kDouble ? 1 : 0;
    settings.useLUT = 1;  // Else it takes the device's approximate sines.
    // Its programs depend only on whether there are several planes; each launch sets how many.
    settings.numberBatches = 2;
    CheckVkfft(initializeVkFFT(&application_, settings), plane);
    // VkFFT's own limit for OpenCL is 2^64 - 1, which overflows when it rounds it as a double.
    std::ranges::fill(application_.configuration.maxComputeWorkGroupCount, uint64_t{1} << 32);
  }
  VkfftPlan(const VkfftPlan&) = delete;
  VkfftPlan& operator=(const VkfftPlan&) = delete;
  ~VkfftPlan() { deleteVkFFT(&application_); }

  void Enqueue(const NativeHandles& handles, FftWay way, const Tensor& planes) {
    queue_ = static_cast<cl_command_queue>(handles.queue);
    buffer_ = static_cast<cl_mem>(planes.memory()->handle());
    application_.configuration.numberBatches = planes.count() / (2 * plane_.points());
    VkFFTLaunchParams launch{};
    launch.commandQueue = &queue_;
    launch.buffer = &buffer_;
    CheckVkfft(VkFFTAppend(&application_, way == FftWay::kToSpectra ? -1 : 1, &launch), plane_);
  }

 private:
  cl_device_id device_;
  cl_context context_;
  cl_command_queue queue_ = nullptr;
  cl_mem buffer_ = nullptr;
  FftPlane plane_;
  VkFFTApplication application_{};
};

}  // namespace

void TransformWithVkfft(const Context& ctx, FftWay way, FftPlane plane, const Tensor& planes) {
  // Never destroyed, like the devices that they belong to.
  static auto* const plans = new std::map<std::tuple<Device*, Index, Index, DataType>, VkfftPlan>;
  static std::mutex mutex;
  ctx.device()->RunExternal("vkfft", ctx.scope, [&](const NativeHandles& handles) {
    const std::lock_guard lock(mutex);
    plans
        ->try_emplace({ctx.device(), plane.rows, plane.columns, planes.type()}, handles, plane,
                      planes.type())
        .first->second.Enqueue(handles, way, planes);
  });
}

}  // namespace caffe::ops
#endif
