#include <algorithm>

#include "caffe/ops/copy/join.hpp"

namespace caffe::ops::host {

void CopyParts(Towards towards, int axis, std::span<const Part> parts, const Tensor& whole) {
  const Index rows = whole.shape().count(0, axis);
  const Index pitch = whole.shape().count(axis);
  const Index inner = whole.shape().count(axis + 1);
  WithRealType(whole.type(), [&]<typename T>(T) {
    for (const Part& part : parts) {
      const Index length = part.tensor.shape().count(axis);
      T* in_part = part.tensor.host<T>().data();
      T* in_whole = whole.host<T>().data() + part.start * inner;
      for (Index row = 0; row < rows; ++row) {
        if (towards == Towards::kWhole) {
          std::copy_n(in_part + row * length, length, in_whole + row * pitch);
        } else {
          std::copy_n(in_whole + row * pitch, length, in_part + row * length);
        }
      }
    }
  });
}

}  // namespace caffe::ops::host
