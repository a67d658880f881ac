#pragma once

#include "caffe/base/shape.hpp"

namespace caffe::ops::host {

/// Calls `body(i)` for each i in [0, count), on several threads where that repays waking them.
/// The calls must not depend on one another.
template <typename Body>
void ForEachElement(Index count, const Body& body) {
  constexpr Index kLeastForThreads = Index{1} << 16;
#pragma omp parallel for simd if (parallel : count >= kLeastForThreads)
  for (Index i = 0; i < count; ++i) body(i);
}

}  // namespace caffe::ops::host
