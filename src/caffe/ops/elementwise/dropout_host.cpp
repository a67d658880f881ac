#include <algorithm>

#include "caffe/ops/elementwise/dropout.hpp"
#include "caffe/ops/elementwise/each_element.hpp"

namespace caffe::ops::host {

void Dropout(const DropoutMask& mask, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
    const auto scale = static_cast<T>(mask.scale());
    const std::uint32_t threshold = mask.threshold();
    ForEachElement(CeilDiv(x.count(), 4), [&](Index block) {
      const auto words = mask.key.Block(block);
      for (Index i = 4 * block; i < std::min(4 * block + 4, x.count()); ++i) {
        out[i] = in[i] * (words[i % 4] >= threshold ? scale : 0);
      }
    });
  });
}

}  // namespace caffe::ops::host
