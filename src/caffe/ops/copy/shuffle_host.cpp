#include <algorithm>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/copy/memory_order.hpp"
#include "caffe/ops/copy/shuffle.hpp"

namespace caffe::ops::host {
namespace {

/// One channel in each row of a tensor.
template <typename T>
struct StridedChannel {
  const T* first;
  Index pitch;
};

template <typename T>
std::vector<StridedChannel<T>> ShuffledChannels(Index groups, std::span<const Tensor> from,
                                                Index inner) {
  std::vector<StridedChannel<T>> joined;
  for (const Tensor& part : from) {
    for (Index channel = 0; channel < part.shape()[1]; ++channel) {
      joined.push_back({part.host<T>().data() + channel * inner, RowLength(part, 1) + part.gap()});
    }
  }
  const Index channels = std::ssize(joined);
  std::vector<StridedChannel<T>> shuffled(channels);
  for (Index i = 0; i < channels; ++i) {
    shuffled[i] = joined[i % groups * (channels / groups) + i / groups];
  }
  return shuffled;
}

}  // namespace

void ShuffleChannels(Index groups, std::span<const Tensor> from, std::span<const Part> to) {
  const Tensor& any = from.front();
  const Index inner = any.layout() == Layout::kRowMajor ? any.shape().count(2) : 1;
  const Index rows = any.shape()[0] * any.shape().count(2) / inner;
  WithRealType(any.type(), [&]<typename T>(T) {
    const std::vector<StridedChannel<T>> shuffled = ShuffledChannels<T>(groups, from, inner);
    for (const Part& part : to) {
      const std::span channels = std::span(shuffled).subspan(part.start, part.tensor.shape()[1]);
      const Index length = RowLength(part.tensor, 1);
      T* const target = part.tensor.host<T>().data();
      ForEachRange(rows, 2 * length, [&](IndexRange range) {
        T* next = target + range.first * length;
        for (Index row = range.first; row < range.last; ++row) {
          if (inner == 1) {
            for (const auto& [first, pitch] : channels) *next++ = first[row * pitch];
            continue;
          }
          for (const auto& [first, pitch] : channels) {
            next = std::copy_n(first + row * pitch, inner, next);
          }
        }
      });
    }
  });
}

}  // namespace caffe::ops::host
