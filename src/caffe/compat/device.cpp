#include "caffe/device.hpp"

#include <glog/logging.h>

#include <map>
#include <mutex>

#include "caffe/runtime/device.hpp"
#include "caffe/settings.hpp"

namespace caffe {

std::string DeviceHandle::name() const { return id_ < 0 ? "CPU" : OpenDevice(id_).info().name; }

void DeviceHandle::FinishQueues() const {
  if (id_ >= 0) OpenDevice(id_).Finish();
}

std::size_t DeviceHandle::peak_memory_usage() const {
  return id_ < 0 ? 0 : static_cast<std::size_t>(OpenDevice(id_).statistics().reserved_bytes);
}

void DeviceHandle::ResetPeakMemoryUsage() const {
  if (id_ >= 0) OpenDevice(id_).Trim();
}

Caffe& Caffe::Get() {
  static Caffe instance;
  return instance;
}

int Caffe::EnumerateDevices(bool silent) {
  for (const DeviceInfo& info : ListDevices()) {
    LOG_IF(INFO, !silent) << "Device " << info.number << ": " << info.name;
  }
  return static_cast<int>(ListDevices().size());
}

void Caffe::SetDevices(const std::vector<int>& device_ids) {
  for (const int id : device_ids) {
    if (!CheckDevice(id)) OpenDevice(id);  // Its error says which there are.
  }
}

DeviceHandle* Caffe::GetDevice(int device_id, bool /*list_id*/) {
  if (device_id != -1) OpenDevice(device_id);
  static std::mutex mutex;
  static std::map<int, DeviceHandle> handles;
  const std::lock_guard lock(mutex);
  return &handles.try_emplace(device_id, DeviceHandle(device_id)).first->second;
}

void Caffe::Synchronize(int device_id) { GetDevice(device_id)->FinishQueues(); }

}  // namespace caffe
