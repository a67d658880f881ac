#pragma once

#include <memory>
#include <optional>

#include "caffe/io/parallel_loop.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/data/batch_source.hpp"
#include "caffe/layers/data/prefetcher.hpp"

namespace caffe {

/// A layer whose tops are the batches of a BatchSource. Loading starts with the first pass.
class PrefetchingLayer : public BuiltinLayer {
 public:
  void SetUp(Blobs bottom, Blobs top) final;
  void Reshape(Blobs /*bottom*/, Blobs /*top*/) final {}
  void Forward(Context& ctx, Blobs bottom, Blobs top) final;

  Index batch_size() const { return next_.size; }
  /// The axes after the channels, of the first sample.
  const Shape& picture_size() const { return picture_size_; }
  bool HasRowPerSample(int top) const { return source_->HasRowPerSample(top); }
  /// How many samples one pass over the data has, if the layer makes passes.
  std::optional<Index> CountSamples();
  /// Goes to the start of the data, and cuts short the batch that would reach beyond `samples`.
  void RewindAndStopAt(Index samples);

  /// The position is that of the next batch to be used, however many are loaded. Ranks that have
  /// the same progress read disjoint samples.
  std::vector<std::uint64_t> SaveProgress() const final;
  void RestoreProgress(std::span<const std::uint64_t> counters) final;

 protected:
  /// The stream starts at a random position below `rand_skip`.
  PrefetchingLayer(LayerBase& owner, Arity tops, std::uint32_t batch_size,
                   std::uint32_t rand_skip = 0);

  virtual std::unique_ptr<BatchSource> OpenSource() const = 0;

 private:
  void SetKey(RandomKey key);
  void Normalize(Context& ctx, const LoadedBatch& batch, const Tensor& values);

  BatchRequest next_;
  Shape picture_size_;
  std::unique_ptr<BatchSource> source_;
  std::optional<Prefetcher> prefetcher_;
  io::ParallelLoop normalizing_;
};

}  // namespace caffe
