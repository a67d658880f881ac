#include "caffe/syncedmem.hpp"

#include <boost/make_shared.hpp>

#include "caffe/base/error.hpp"
#include "caffe/blob.hpp"
#include "caffe/core/variable.hpp"

namespace caffe {
namespace {

void* FirstByteOf(const Tensor& tensor) {
  if (tensor.type() == DataType::kInt32) return tensor.host<std::int32_t>().data();
  return WithRealType(tensor.type(),
                      [&]<typename T>(T) -> void* { return tensor.host<T>().data(); });
}

}  // namespace

SyncedMemory::SyncedMemory(std::size_t size)
    : array_(std::make_unique<Array>(DataType::kInt32)), size_(size) {
  constexpr std::size_t kWord = sizeof(std::int32_t);
  array_->Reshape({static_cast<Index>(size / kWord + (size % kWord == 0 ? 0 : 1))});
}

SyncedMemory::~SyncedMemory() = default;

const void* SyncedMemory::cpu_data() {
  was_read_ = true;
  return FirstByteOf(array_->LendForReading());
}

void* SyncedMemory::mutable_cpu_data() {
  if (array_->is_discarded()) array_->SetZero();
  return FirstByteOf(array_->LendForWriting());
}

void SyncedMemory::set_cpu_data(void* data) {
  if (data == nullptr) throw ConfigError("set_cpu_data was given a null pointer");
  array_->Borrow(data);
}

SyncedMemory::SyncedHead SyncedMemory::head() const {
  return array_->is_zero() && !was_read_ ? UNINITIALIZED : HEAD_AT_CPU;
}

const shared_ptr<SyncedMemory>& SyncedMemory::Follow(const Array& array,
                                                     shared_ptr<SyncedMemory>& memory) {
  if (!memory || !memory->array_->SharesWith(array)) memory = boost::make_shared<SyncedMemory>();
  *memory->array_ = array;
  memory->size_ = static_cast<std::size_t>(array.count() * SizeOf(array.type()));
  return memory;
}

const shared_ptr<SyncedMemory>& BlobBase::data() const {
  return SyncedMemory::Follow(variable_->data(), data_memory_);
}

const shared_ptr<SyncedMemory>& BlobBase::diff() const {
  return SyncedMemory::Follow(variable_->diff(), diff_memory_);
}

}  // namespace caffe
