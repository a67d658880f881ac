#include "caffe/runtime/opencl/fault_records.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe::opencl {
namespace {

/// What `report_fault` writes.
struct FaultRecord {
  std::int32_t site = 0;
  float value = 0;
};

/// Identifies the calling thread, and expires with it.
const std::shared_ptr<const void>& ThreadToken() {
  thread_local const std::shared_ptr<const void> token = std::make_shared<char>();
  return token;
}

}  // namespace

void FaultRecords::Bind(std::string_view message, Arguments& arguments) {
  arguments.AddFaultBuffer(&BufferOfThisThread());
  const std::lock_guard lock(mutex_);
  const auto position = std::ranges::find(messages_, message) - messages_.begin();
  if (position == std::ssize(messages_)) messages_.emplace_back(message);
  arguments.AddIndex(position + 1);
}

const Memory& FaultRecords::BufferOfThisThread() {
  const Recorder::Pause pause;
  const std::lock_guard lock(mutex_);
  for (const Lease& lease : leases_) {
    if (lease.thread.lock() == ThreadToken()) return *lease.buffer;
  }
  if (blank_.empty()) {
    const FaultRecord none;
    std::shared_ptr<Memory> buffer = device_.Allocate(sizeof none);
    device_.Write(*buffer, 0, std::as_bytes(std::span(&none, 1)));
    blank_.push_back(std::move(buffer));
  }
  leases_.push_back({ThreadToken(), std::move(blank_.back())});
  blank_.pop_back();
  return *leases_.back().buffer;
}

std::shared_ptr<Memory> FaultRecords::TakeLeased() {
  const std::lock_guard lock(mutex_);
  const auto lease = std::ranges::find_if(leases_, [](const Lease& candidate) {
    const std::shared_ptr<const void> thread = candidate.thread.lock();
    return thread == nullptr || thread == ThreadToken();
  });
  if (lease == leases_.end()) return nullptr;
  std::shared_ptr<Memory> buffer = std::move(lease->buffer);
  leases_.erase(lease);
  return buffer;
}

void FaultRecords::ThrowIfAny() {
  std::shared_ptr<Memory> buffer = TakeLeased();
  if (buffer == nullptr) return;
  FaultRecord record;
  // Read comes back here, for any further lease.
  device_.Read(*buffer, 0, std::as_writable_bytes(std::span(&record, 1)));
  const std::lock_guard lock(mutex_);
  if (record.site == 0) return blank_.push_back(std::move(buffer));
  throw ConfigError("{}", FaultMessage(messages_.at(record.site - 1), record.value));
}

}  // namespace caffe::opencl
