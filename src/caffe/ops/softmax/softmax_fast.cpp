#include <algorithm>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/simd/kernels.hpp"
#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops::fast_host {

void Softmax(const Fibers& fibers, const Tensor& x, const Tensor& y) {
  const simd::Kernels& kernels = simd::ActiveKernels();
  const float* const scores = x.host<const float>().data();
  float* const results = y.host<float>().data();
  constexpr Index kCyclesToStartAFiber = 32;
  ForEachRange(fibers.count(), kCyclesToStartAFiber + fibers.length, [&](IndexRange range) {
    for (Index fiber = range.first; fiber < range.last;) {
      if (fibers.inner == 1) {
        const Index at = fiber++ * fibers.length;
        kernels.softmax_row(scores + at, fibers.length, results + at);
        continue;
      }
      const Index at = fibers.At(fiber, 0);
      const Index columns = std::min(fibers.inner - fiber % fibers.inner, range.last - fiber);
      kernels.softmax_columns({scores + at, fibers.inner}, fibers.length, columns,
                              {results + at, fibers.inner});
      fiber += columns;
    }
  });
}

}  // namespace caffe::ops::fast_host
