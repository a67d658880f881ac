#pragma once

namespace caffe {

/// What a blob's values mean. Its `data` shows any of them as Dtype.
enum class ElementType { kReal, kBool, kUint8, kInt32, kInt64 };

}  // namespace caffe
