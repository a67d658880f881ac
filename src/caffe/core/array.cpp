#include "caffe/core/array.hpp"

#include <algorithm>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/storage.hpp"
#include "caffe/core/transfer.hpp"

namespace caffe {
namespace {

void RequireSameCount(const Array& a, const Array& b) {
  if (a.count() != b.count() || a.type() != b.type()) {
    throw ConfigError("blobs of shapes {} and {} cannot hold the same values", a.shape(),
                      b.shape());
  }
}

/// An array that was never reshaped has no axes, and yet no element.
const Shape& ExtentOf(const Array& array) {
  static const Shape kEmpty{0};
  return array.count() == 0 && array.shape().rank() == 0 ? kEmpty : array.shape();
}

}  // namespace

Array::Array(DataType type) : type_(type), storage_(std::make_shared<Storage>(type, 0)) {}

void Array::Reshape(const Shape& shape) {
  shape_ = shape;
  count_ = shape.count();
  if (count_ > storage_->capacity()) Use(std::make_shared<Storage>(type_, count_));
}

Format Array::format(const Context& ctx) const { return storage_->FormatAt(ctx, shape_); }

Tensor Array::Read(const Context& ctx, Format format) const {
  return storage_->Acquire(ctx, ExtentOf(*this), format, Storage::Access::kRead);
}

Tensor Array::Write(const Context& ctx, Format format) {
  return storage_->Acquire(ctx, ExtentOf(*this), format, Storage::Access::kWrite);
}

Tensor Array::Modify(const Context& ctx, Format format) {
  return storage_->Acquire(ctx, ExtentOf(*this), format, Storage::Access::kModify);
}

Tensor Array::Snapshot(const Context& ctx, Format format) const {
  return storage_->Acquire(ctx, ExtentOf(*this), format, Storage::Access::kSnapshot);
}

Destination Array::Accumulate(const Context& ctx, Format format) {
  // The home may have been written through a pointer taken earlier.
  if (is_zero() && !ctx.on_plain_host()) return {Write(ctx, format), false};
  return {Modify(ctx, format), true};
}

void Array::WriteExact(std::span<const double> values) {
  WithRealType(type_, [&]<typename T>(T) {
    const std::span<T> rounded = WriteHost().host<T>();
    std::ranges::copy(values, rounded.begin());
    storage_->set_unrounded(std::ranges::equal(values, rounded) ? values.first(0) : values);
  });
}

std::vector<double> Array::ReadExact() const {
  return WithRealType(type_, [&]<typename T>(T) {
    const std::span<const T> rounded = ReadHost().host<const T>();
    std::vector<double> values(rounded.begin(), rounded.end());
    const std::span<const double> unrounded = storage_->unrounded();
    for (size_t i = 0; i < std::min(values.size(), unrounded.size()); ++i) {
      if (static_cast<T>(unrounded[i]) == rounded[i]) values[i] = unrounded[i];
    }
    return values;
  });
}

Tensor Array::LendForReading() const {
  return storage_->Lend(ExtentOf(*this), Storage::Access::kRead);
}
Tensor Array::LendForWriting() { return storage_->Lend(ExtentOf(*this), Storage::Access::kModify); }
std::shared_ptr<Loans> Array::loans() const { return {storage_, &storage_->loans()}; }
void Array::RefreshLent(Borrower borrower) { storage_->RefreshLent(borrower); }

void Array::CopyFrom(const Context& ctx, const Array& source) {
  RequireSameCount(*this, source);
  if (SharesWith(source)) return;
  if (!ctx.on_plain_host() && storage_->TryShareBuffer(ctx, *source.storage_, count_)) return;
  const Tensor from = source.Read(ctx, source.format(ctx));
  Transfer(ctx, from, Write(ctx, from.format()));
}

void Array::Adopt(const Context& ctx, const Tensor& values) {
  if (ctx.on_plain_host() || !storage_->TryAdopt(values)) {
    Transfer(ctx, values, Write(ctx, values.format()));
  }
}

void Array::SetZero() { storage_->SetZero(); }
bool Array::is_zero() const { return storage_->is_zero(); }
std::uint64_t Array::version() const { return storage_->version(); }

void Array::Share(const Array& other) {
  RequireSameCount(*this, other);
  Use(other.storage_);
}

void Array::Discard() { storage_->Discard(); }
bool Array::is_discarded() const { return storage_->is_discarded(); }

void Array::Borrow(void* elements) {
  if (storage_->capacity() != count_) Use(std::make_shared<Storage>(type_, count_));
  storage_->Borrow(elements);
}

void Array::Use(std::shared_ptr<Storage> storage) {
  if (storage == storage_) return;
  storage_->NoteDeparture();
  storage_ = std::move(storage);
}

void Array::Place(const Context& ctx, const Tensor& place) { storage_->Place(ctx, place); }
void Array::MarkCurrent(const Tensor& place) { storage_->MarkCurrent(place); }

}  // namespace caffe
