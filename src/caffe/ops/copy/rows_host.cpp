#include <algorithm>

#include "caffe/ops/copy/rows.hpp"

namespace caffe::ops::host {

void SumRows(std::span<const std::int32_t> table, const Tensor& x, const Tensor& y) {
  const Index length = y.shape().count(1);
  WithRealType(y.type(), [&]<typename T>(T) {
    for (Index row = 0; row < y.shape()[0]; ++row) {
      T* sum = y.host<T>().data() + row * length;
      std::fill_n(sum, length, T{0});
      for (Index k = table[row]; k < table[row + 1]; ++k) {
        const T* term = x.host<const T>().data() + table[k] * length;
        for (Index i = 0; i < length; ++i) sum[i] += term[i];
      }
    }
  });
}

}  // namespace caffe::ops::host
