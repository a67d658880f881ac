#include "caffe/runtime/buffer_pool.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

constexpr Index kBufferGranule = 512;
/// The pool stops growing once it holds this much beyond twice its greatest need, as it comes to
/// with many different sizes. A request then takes any larger idle buffer, or replaces the smaller
/// ones.
constexpr Index kIdleAllowance = Index{256} << 20;

}  // namespace

std::shared_ptr<Memory> BufferPool::Allocate(Index bytes) {
  bytes = RoundUp(std::max<Index>(bytes, 1), kBufferGranule);
  const std::lock_guard lock(mutex_);
  const Index need = std::max(peak_used_, used_ + bytes);
  const bool is_full = reserved_ + bytes > std::min(capacity_, 2 * need + kIdleAllowance);
  const auto fit = idle_.lower_bound(bytes);
  if (fit != idle_.end() && (is_full || fit->first <= 2 * bytes)) return HandOut(TakeIdle(fit));
  if (is_full) ReleaseIdle();
  return HandOut(Create(bytes));
}

std::shared_ptr<Memory> BufferPool::Reclaim(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = idle_by_id_.find(id);
  return found == idle_by_id_.end() ? nullptr : HandOut(TakeIdle(found->second));
}

std::unique_ptr<Memory> BufferPool::TakeIdle(IdleBuffers::iterator buffer) {
  idle_by_id_.erase(buffer->second->id());
  return std::move(idle_.extract(buffer).mapped());
}

std::shared_ptr<Memory> BufferPool::HandOut(std::unique_ptr<Memory> memory) {
  used_ += memory->bytes();
  peak_used_ = std::max(peak_used_, used_);
  return {memory.release(), [this](Memory* dropped) {
            const std::lock_guard lock(mutex_);
            used_ -= dropped->bytes();
            dropped->Unpin();
            // First among its equals: the buffer dropped last is the likeliest to be in a cache.
            idle_by_id_[dropped->id()] =
                idle_.emplace_hint(idle_.lower_bound(dropped->bytes()), dropped->bytes(), dropped);
          }};
}

std::unique_ptr<Memory> BufferPool::Create(Index bytes) {
  if (reserved_ + bytes > capacity_) {
    throw DeviceError(
        "out of device memory: {} MiB are wanted, and {} of {} MiB are in use. Try a smaller "
        "batch (with iter_size to make up for it), or a 16-bit precision.",
        CeilDiv(bytes, 1 << 20), used_ >> 20, capacity_ >> 20);
  }
  auto memory = std::make_unique<Memory>(device_, driver_.create(bytes), bytes);
  reserved_ += bytes;
  peak_reserved_ = std::max(peak_reserved_, reserved_);
  return memory;
}

void BufferPool::ReleaseIdle() {
  for (const auto& [bytes, memory] : idle_) {
    driver_.release(memory->handle());
    reserved_ -= bytes;
  }
  idle_.clear();
  idle_by_id_.clear();
}

void BufferPool::Trim() {
  const std::lock_guard lock(mutex_);
  ReleaseIdle();
}

Index BufferPool::reserved_bytes() const {
  const std::lock_guard lock(mutex_);
  return reserved_;
}

Index BufferPool::peak_reserved_bytes() const {
  const std::lock_guard lock(mutex_);
  return peak_reserved_;
}

}  // namespace caffe
