#include "caffe/host_array.hpp"

#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/base/integers.hpp"
#include "caffe/core/variable.hpp"

namespace caffe {

HostArray::HostArray(ElementType type, std::vector<int> shape)
    : type_(type), shape_(std::move(shape)) {
  const Shape extents(shape_.begin(), shape_.end());
  Variable::CheckShape(extents);
  count_ = static_cast<int>(extents.count());
  bytes_.resize(WithElementType(type, [&]<typename T>(T) { return sizeof(T) * count_; }));
}

const void* HostArray::Address(ElementType expected) const {
  if (expected != type_)
    throw ConfigError("an array of {} was read as {}", NameOf(type_), NameOf(expected));
  return bytes_.data();
}

}  // namespace caffe
