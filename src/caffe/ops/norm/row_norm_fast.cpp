#include "caffe/core/parallel.hpp"
#include "caffe/ops/norm/row_norm.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops::fast_host {

void NormalizeRows(const RowNorm& norm, double epsilon, const Tensor& offsets, const Tensor& y) {
  const simd::Kernels& kernels = simd::ActiveKernels();
  const Index length = y.shape()[1];
  const simd::RowScaling scaling{length, norm.centres, epsilon,
                                 norm.factors.host<const float>().data(),
                                 offsets.host<const float>().data()};
  const float* const x = norm.x.host<const float>().data();
  float* const results = y.host<float>().data();
  float* const statistics = norm.statistics.host<float>().data();
  ForEachRange(y.shape()[0], length, [&](IndexRange rows) {
    for (Index row = rows.first; row < rows.last; ++row) {
      kernels.normalize_row(scaling, x + row * length, results + row * length,
                            statistics + 2 * row);
    }
  });
}

}  // namespace caffe::ops::fast_host
