#include "caffe/core/storage.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/arrangement.hpp"
#include "caffe/core/journal.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe {
namespace {

constexpr Loan kLoanToReader{.borrower = Borrower::kPointer, .may_write = false};
constexpr Loan kLoanToWriter{.borrower = Borrower::kPointer, .may_write = true};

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

std::unique_lock<std::mutex> Storage::Lock(bool overwrites) {
  Journal* const journal = Journal::Current();
  std::unique_lock lock(mutex_);
  while (claimed_by_ != nullptr && !Journal::IsOfThisThread(claimed_by_)) {
    lock.unlock();
    Journal::AwaitOthers();
    lock.lock();
  }
  if (journal != nullptr && claimed_by_ == nullptr) journal->Claim(*this, overwrites);
  return lock;
}

bool Storage::is_zero() {
  const auto lock = Lock();
  return state_ == State::kZero;
}

bool Storage::is_discarded() {
  const auto lock = Lock();
  return state_ == State::kDiscarded;
}

Format Storage::FormatAt(const Context& ctx, const Shape& shape) {
  const auto lock = Lock();
  const Replica* source = Source();
  if (ctx.on_plain_host() || source == nullptr || source->tensor.device() != ctx.device()) {
    return RowMajor(type_);
  }
  const Format format = source->tensor.format();
  const bool same_order = Arrangement(source->tensor) == Arrangement(shape, format.layout);
  return same_order ? format : RowMajor(format.type);
}

Tensor Storage::Acquire(const Context& ctx, const Shape& shape, Format format, Access access) {
  // Neither the host's work nor a wait for the device can be recorded.
  if (ctx.on_host() || (access != Access::kWrite && NeedsDownload(ctx, shape))) {
    Recorder::InterruptAny();
  }
  const auto lock = Lock(access == Access::kWrite);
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
  loans_.Open(access == Access::kRead ? kLoanToReader : kLoanToWriter);
  return home;
}

void Storage::RefreshLent(Borrower borrower) {
  if (!loans_.Any(borrower) || is_discarded()) return;
  const Access access = loans_.Any(borrower, &Loan::may_write) ? Access::kModify : Access::kRead;
  Acquire(Context::Host(type_), {capacity_}, RowMajor(type_), access);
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
    return LiesAs(replica.tensor, ctx.device(), shape, format);
  });
  const bool writes = access == Access::kWrite || access == Access::kModify;
  const bool reusable = found != replicas_.end() &&
                        !(writes && !found->placed && found->tensor.memory()->holders() > 1);
  Replica replica = reusable ? *found : Replica{ctx.Allocate(shape, format).Held()};
  if (!replica.current && access != Access::kWrite) Load(ctx, replica.tensor);
  replica.current = true;

  if (writes) {
    if (found != replicas_.end()) replicas_.erase(found);
    Invalidate(State::kWritten);
    replicas_.insert(replicas_.begin(), replica);
  } else if (!(reusable && found->current)) {
    if (reusable) replicas_.erase(found);
    replicas_.push_back(replica);
  }

  const Tensor& tensor = replica.tensor;
  if (access != Access::kSnapshot) return {tensor.memory(), tensor.offset(), shape, format};
  if (replica.placed) return CopyOf(ctx, tensor.Reshaped(shape, format.layout));
  return {tensor.memory()->Hold(), tensor.offset(), shape, format};
}

Tensor Storage::HostView(const Shape& shape) {
  if (host_ == nullptr) {
    host_ = AllocateHost(capacity_ * SizeOf(type_));
    host_->Pin();
  }
  return {host_, 0, shape, RowMajor(type_)};
}

bool Storage::NeedsDownload(const Context& ctx, const Shape& shape) {
  if (Journal::Current() == nullptr) return false;
  const auto lock = Lock();
  if (state_ != State::kWritten || host_current_) return false;
  const Tensor& source = Source()->tensor;
  return source.device() != ctx.device() || source.count() != shape.count();
}

void Storage::RefreshHost(const Context& ctx) {
  if (host_current_) return;
  if (state_ == State::kWritten) {
    const Tensor& source = Source()->tensor;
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
  if (source != nullptr && source->tensor.device() == target.device() &&
      source->tensor.count() == target.count()) {
    Transfer(ctx, source->tensor, target);
  } else {
    RefreshHost(ctx);
    Transfer(ctx, HostView(target.shape()), target);
  }
}

const Storage::Replica* Storage::Source() const {
  const auto source = std::ranges::find_if(replicas_, [&](const Replica& replica) {
    return replica.current && (!host_is_source_ || replica.tensor.type() == type_);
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

bool Storage::TryShareBuffer(const Context& ctx, Storage& source, Index count) {
  Tensor shared;
  {
    const auto lock = source.Lock();
    if (const Replica* replica = source.Source()) shared = replica->tensor.Held();
  }
  return shared && shared.device() == ctx.device() && shared.count() == count && TryAdopt(shared);
}

bool Storage::TryAdopt(const Tensor& values) {
  const auto lock = Lock(true);
  if (values.memory()->is_pinned() || std::ranges::any_of(replicas_, &Replica::placed))
    return false;
  Invalidate(State::kWritten);
  replicas_.push_back({values.Held(), true});
  return true;
}

void Storage::Hold(const Tensor& tensor) {
  const auto lock = Lock(true);
  Tensor held = tensor.Held();
  Invalidate(State::kWritten);
  if (held) replicas_.push_back({std::move(held), true});
}

std::optional<Tensor> Storage::Held() {
  const auto lock = Lock();
  if (state_ != State::kWritten) return std::nullopt;
  return replicas_.empty() ? Tensor() : replicas_.front().tensor;
}

void Storage::NoteDeparture() {
  Recorder::InterruptAny();
  ++departures_;
}

void Storage::SetZero() {
  const auto lock = Lock(true);
  // Whoever holds a pointer to current host values sees them change, as in Caffe.
  const bool host_in_use = host_current_ && loans_.Any(Borrower::kPointer);
  Invalidate(State::kZero);
  if (host_in_use) RefreshHost(Context::Host(type_));
}

void Storage::Discard() {
  const auto lock = Lock(true);
  Invalidate(State::kDiscarded);
}

void Storage::Borrow(void* elements) {
  const auto lock = Lock();
  Invalidate(State::kWritten);
  host_ = std::make_shared<Memory>(nullptr, elements, capacity_ * SizeOf(type_));
  host_->Pin();
  host_current_ = host_is_source_ = true;
  loans_.Open(kLoanToWriter);
}

void Storage::Place(const Context& ctx, const Tensor& place) {
  const auto lock = Lock();
  place.memory()->Pin();
  const Replica placed{place, state_ != State::kDiscarded, true};
  if (placed.current) Load(ctx, place);
  const auto former = std::ranges::find_if(replicas_, [&](const Replica& replica) {
    return LiesAs(replica.tensor, place.device(), place.shape(), place.format());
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
  const auto lock = Lock();
  for (Replica& replica : replicas_) {
    const Tensor& tensor = replica.tensor;
    if (tensor.memory() == place.memory() && tensor.offset() == place.offset()) {
      replica.current = true;
    }
  }
}

}  // namespace caffe
