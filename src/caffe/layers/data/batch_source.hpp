// Where data layers get their batches. A source is an endless stream of samples, pass after pass
// over its data, and a batch is a function of its positions in that stream and of two keys. So
// neither threads nor prefetching change the data, and a position is all that a resume needs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "caffe/core/random.hpp"
#include "caffe/core/tensor.hpp"
#include "caffe/ops/pixels/normalize.hpp"

namespace caffe {

/// Which samples make up a batch. The ranks of a parallel run take turns along the stream.
struct BatchRequest {
  Index PositionOf(Index sample) const { return start + sample * ranks + rank; }
  std::vector<Index> Positions() const {
    std::vector<Index> positions(size);
    for (Index sample = 0; sample < size; ++sample) positions[sample] = PositionOf(sample);
    return positions;
  }
  /// For the random choices about one sample.
  RandomKey KeyOf(Index sample) const { return sample_key.Derive(PositionOf(sample)); }
  void Advance() {
    start += size * ranks;
    if (start < end) size = std::min(size, end - start);
  }

  Index start = 0;  ///< How many samples all ranks have had before this batch.
  Index size = 0;
  Index end = 0;  ///< For a single rank: a position that no batch reaches across, unless 0.
  Index rank = 0;
  Index ranks = 1;
  RandomKey sample_key;
  RandomKey order_key;  ///< For shuffling. All ranks have the same.
};

/// One thread at a time uses a source.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// How many samples one pass has; nothing for a source that draws them at random.
  virtual std::optional<Index> CountSamples() = 0;
  /// Finds the samples of a batch, and returns the shape of each top.
  virtual std::vector<Shape> Select(const BatchRequest& request) = 0;
  /// Whether the first axis of a top counts the samples.
  virtual bool HasRowPerSample(int /*top*/) const { return true; }
  /// If the first top of the batch just selected is to be loaded as bytes: how they become values.
  virtual std::optional<ops::ChannelScaling> ScalingOfBytes() const { return std::nullopt; }
  /// Writes the batch just selected to host tensors of those shapes.
  virtual void Load(const BatchRequest& request, std::span<const Tensor> tops) = 0;
};

/// Sets entry `sample` of a host tensor of floats or doubles.
inline void SetLabel(const Tensor& labels, Index sample, int label) {
  WithRealType(labels.type(),
               [&]<typename T>(T) { labels.host<T>()[sample] = static_cast<T>(label); });
}

}  // namespace caffe
