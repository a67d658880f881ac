#include "caffe/core/storage.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/arrangement.hpp"
#include "caffe/core/transfer.hpp"

namespace caffe {
namespace {

std::uint64_t NextStorageVersion() {
  static std::atomic<std::uint64_t> next = 1;
  return next.fetch_add(1, std::memory_order_relaxed);
}

bool LiesAs(const Tensor& tensor, const Device* device, const Shape& shape, Format format) {
  return tensor.device() == device && tensor.type() == format.type &&
         Arrangement(tensor) == Arrangement(shape, format.layout);
}

Tensor CopyOf(const Context& ctx, const Tensor& tensor) {
  Tensor copy = ctx.AllocateLike(tensor);
  Transfer(ctx, tensor, copy);
  return copy;
}

}  // namespace

Storage::Storage(DataType type, Index capacity)
    : type_(type), capacity_(capacity), version_(NextStorageVersion()) {}

Format Storage::FormatAt(const Context& ctx, const Shape& shape) const {
  const std::lock_guard lock(mutex_);
  const Replica* source = Source();
  if (ctx.on_plain_host() || source == nullptr || source->tensor->device() != ctx.device()) {
    return RowMajor(type_);
  }
  const Format format = source->tensor->format();
  const bool same_order = Arrangement(*source->tensor) == Arrangement(shape, format.layout);
  return same_order ? format : RowMajor(format.type);
}

Tensor Storage::Acquire(const Context& ctx, const Shape& shape, Format format, Access access) {
  const std::lock_guard lock(mutex_);
  if (state_ == State::kDiscarded && access != Access::kWrite) {
    throw ConfigError(
        "the values of this blob were not kept: it was fused away, or its memory was reused. Name "
        "it in the net's KeepOnly (pycaffe: keep_only), or keep all blobs, and run again.");
  }
  if (!ctx.on_host()) return AcquireReplica(ctx, shape, format, access);
  // A home that exists serves the fast host too, so that parameters lie in one place only.
  if (ctx.on_plain_host() || (host_ != nullptr && format.layout == Layout::kRowMajor)) {
    return AcquireHome(ctx, shape, access);
  }
  return AcquireReplica(ctx, shape, {format.layout, type_}, access);
}

Tensor Storage::Lend(const Shape& shape, Access access) {
  Tensor home = Acquire(Context::Host(type_), shape, RowMajor(type_), access);
  const std::lock_guard lock(mutex_);
  loan_ = std::max(loan_.load(), access == Access::kRead ? Loan::kForReading : Loan::kForWriting);
  return home;
}

void Storage::RefreshLent() {
  if (loan_ == Loan::kNone) return;
  const std::lock_guard lock(mutex_);
  if (state_ == State::kDiscarded) return;
  AcquireHome(Context::Host(type_), {capacity_},
              loan_ == Loan::kForWriting ? Access::kModify : Access::kRead);
}

Tensor Storage::AcquireHome(const Context& ctx, const Shape& shape, Access access) {
  if (access != Access::kWrite) RefreshHost(ctx);
  Tensor view = HostView(shape);
  if (access == Access::kSnapshot) return CopyOf(ctx, view);
  if (access != Access::kRead) {
    Invalidate(State::kWritten);
    host_current_ = host_is_source_ = true;
  }
  return view;
}

Tensor Storage::AcquireReplica(const Context& ctx, const Shape& shape, Format format,
                               Access access) {
  const auto found = std::ranges::find_if(replicas_, [&](const Replica& replica) {
    return LiesAs(*replica.tensor, ctx.device(), shape, format);
  });
  const bool writes = access == Access::kWrite || access == Access::kModify;
  const bool reusable = found != replicas_.end() && !(writes && found->tensor.use_count() > 1);
  Replica replica =
      reusable ? *found : Replica{std::make_shared<Tensor>(ctx.Allocate(shape, format))};
  if (!replica.current && access != Access::kWrite) Load(ctx, *replica.tensor);
  replica.current = true;

  if (writes) {
    if (found != replicas_.end()) replicas_.erase(found);
    Invalidate(State::kWritten);
    replicas_.insert(replicas_.begin(), replica);
  } else if (!(reusable && found->current)) {
    if (reusable) replicas_.erase(found);
    replicas_.push_back(replica);
  }

  const Tensor& tensor = *replica.tensor;
  if (access != Access::kSnapshot) return {tensor.memory(), tensor.offset(), shape, format};
  if (replica.placed) return CopyOf(ctx, tensor.Reshaped(shape, format.layout));
  return {{replica.tensor, tensor.memory().get()}, tensor.offset(), shape, format};
}

Tensor Storage::HostView(const Shape& shape) {
  if (host_ == nullptr) host_ = AllocateHost(capacity_ * SizeOf(type_));
  return {host_, 0, shape, RowMajor(type_)};
}

void Storage::RefreshHost(const Context& ctx) {
  if (host_current_) return;
  if (state_ == State::kWritten) {
    const Tensor& source = *Source()->tensor;
    Transfer(ctx, source, HostView(source.shape()));
  } else if (host_ != nullptr) {
    Fill(ctx, HostView({capacity_}), 0);
  } else {
    HostView({capacity_});
  }
  host_current_ = true;
}

void Storage::Load(const Context& ctx, const Tensor& target) {
  if (state_ == State::kZero) {
    Fill(ctx, target, 0);
    return;
  }
  const Replica* source = Source();
  if (source != nullptr && source->tensor->device() == target.device() &&
      source->tensor->count() == target.count()) {
    Transfer(ctx, *source->tensor, target);
  } else {
    RefreshHost(ctx);
    Transfer(ctx, HostView(target.shape()), target);
  }
}

const Storage::Replica* Storage::Source() const {
  const auto source = std::ranges::find_if(replicas_, [&](const Replica& replica) {
    return replica.current && (!host_is_source_ || replica.tensor->type() == type_);
  });
  return source == replicas_.end() ? nullptr : &*source;
}

void Storage::Invalidate(State state) {
  state_ = state;
  version_ = NextStorageVersion();
  host_current_ = host_is_source_ = false;
  std::erase_if(replicas_, [](const Replica& replica) { return !replica.placed; });
  for (Replica& replica : replicas_) replica.current = false;
}

bool Storage::TryShareBuffer(const Context& ctx, const Storage& source, Index count) {
  const std::scoped_lock lock(mutex_, source.mutex_);
  const Replica* shared = source.Source();
  if (shared == nullptr || shared->placed || shared->tensor->device() != ctx.device() ||
      shared->tensor->count() != count || std::ranges::any_of(replicas_, &Replica::placed)) {
    return false;
  }
  Invalidate(State::kWritten);
  replicas_.push_back(*shared);
  return true;
}

void Storage::SetZero() {
  const std::lock_guard lock(mutex_);
  // Whoever holds a pointer to current host values sees them change, as in Caffe.
  const bool host_in_use = host_current_ && loan_ != Loan::kNone;
  Invalidate(State::kZero);
  if (host_in_use) RefreshHost(Context::Host(type_));
}

void Storage::Discard() {
  const std::lock_guard lock(mutex_);
  Invalidate(State::kDiscarded);
}

void Storage::Borrow(void* elements) {
  const std::lock_guard lock(mutex_);
  Invalidate(State::kWritten);
  host_ = std::make_shared<Memory>(nullptr, elements, capacity_ * SizeOf(type_));
  host_current_ = host_is_source_ = true;
  loan_ = Loan::kForWriting;
}

void Storage::Place(const Context& ctx, const Tensor& place) {
  const std::lock_guard lock(mutex_);
  const Replica placed{std::make_shared<Tensor>(place), state_ != State::kDiscarded, true};
  if (placed.current) Load(ctx, place);
  const auto former = std::ranges::find_if(replicas_, [&](const Replica& replica) {
    return LiesAs(*replica.tensor, place.device(), place.shape(), place.format());
  });
  const bool takes_over = former != replicas_.end() && former->current;
  if (takes_over) {
    *former = placed;
    return;
  }
  if (former != replicas_.end()) replicas_.erase(former);
  replicas_.push_back(placed);
}

void Storage::MarkCurrent(const Tensor& place) {
  const std::lock_guard lock(mutex_);
  for (Replica& replica : replicas_) {
    const Tensor& tensor = *replica.tensor;
    if (tensor.memory() == place.memory() && tensor.offset() == place.offset()) {
      replica.current = true;
    }
  }
}

}  // namespace caffe
