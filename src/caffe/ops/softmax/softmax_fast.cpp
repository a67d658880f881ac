#include <algorithm>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/simd/kernels.hpp"
#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops::fast_host {

void Softmax(const Lines& lines, const Tensor& x, const Tensor& y) {
  const simd::Kernels& kernels = simd::ActiveKernels();
  const float* const scores = x.host<const float>().data();
  float* const results = y.host<float>().data();
  constexpr Index kCyclesToStartALine = 32;
  ForEachRange(lines.count(), kCyclesToStartALine + lines.length, [&](IndexRange range) {
    for (Index line = range.first; line < range.last;) {
      if (lines.inner == 1) {
        const Index at = line++ * lines.length;
        kernels.softmax_row(scores + at, lines.length, results + at);
        continue;
      }
      const Index at = lines.At(line, 0);
      const Index columns = std::min(lines.inner - line % lines.inner, range.last - line);
      kernels.softmax_columns({scores + at, lines.inner}, lines.length, columns,
                              {results + at, lines.inner});
      line += columns;
    }
  });
}

}  // namespace caffe::ops::fast_host
