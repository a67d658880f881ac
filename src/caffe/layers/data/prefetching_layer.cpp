#include "caffe/layers/data/prefetching_layer.hpp"

#include <algorithm>

#include "caffe/core/transfer.hpp"

namespace caffe {
namespace {

constexpr std::uint32_t kMaxPrefetchDepth = 1024;

}  // namespace

PrefetchingLayer::PrefetchingLayer(LayerBase& owner, Arity tops, std::uint32_t batch_size,
                                   std::uint32_t rand_skip)
    : BuiltinLayer(owner, {.bottoms = Arity::Exactly(0),
                           .tops = tops,
                           .backward_reads_tops = false,
                           .shapes_depend_on_data = true}),
      next_{.size = batch_size} {
  if (batch_size == 0) throw ConfigError("batch_size is 0 or missing. Set it to 1 or more.");
  // Every rank tests on all the data.
  if (phase() == TRAIN) {
    next_.rank = Caffe::solver_rank();
    next_.ranks = Caffe::solver_count();
  }
  SetKey(DrawRandomKey());
  next_.start = RandomSequence(next_.order_key).Below(rand_skip);
}

void PrefetchingLayer::SetKey(RandomKey key) {
  next_.sample_key = key;
  next_.order_key = key.Derive(UINT64_MAX);
}

void PrefetchingLayer::SetUp(Blobs /*bottom*/, Blobs top) {
  prefetcher_.reset();  // It may be reading the source of an earlier SetUp.
  source_ = OpenSource();
  // One sample tells the shapes, so a batch that is too large is refused before any is gathered.
  BatchRequest one_sample = next_;
  one_sample.size = 1;
  std::vector<Shape> shapes = source_->Select(one_sample);
  picture_size_ = shapes[0].Axes(std::min(2, shapes[0].rank()), shapes[0].rank());
  for (int i = 0; i < top.size(); ++i) {
    if (HasRowPerSample(i)) shapes[i][0] = next_.size;
    top[i].Reshape(shapes[i]);
  }
}

void PrefetchingLayer::Forward(Context& ctx, Blobs /*bottom*/, Blobs top) {
  if (!prefetcher_ || prefetcher_->device() != ctx.device()) {
    const std::uint32_t depth =
        std::clamp(settings().data_param().prefetch(), 1U, kMaxPrefetchDepth);
    prefetcher_.emplace(ctx, *source_, next_, static_cast<int>(depth));
  }
  try {
    prefetcher_->Take([&](const LoadedBatch& batch) {
      for (int i = 0; i < top.size(); ++i) {
        top[i].Reshape(batch.tops[i].shape());
        if (i == 0 && batch.scaling) {
          Normalize(ctx, batch, top[i].data().Write(ctx));
        } else {
          Transfer(ctx, batch.tops[i], top[i].data().Write(ctx));
        }
      }
    });
  } catch (const Error&) {
    // The next pass tries this batch again, by when its file may have been mended.
    prefetcher_.reset();
    throw;
  }
  next_.Advance();
}

void PrefetchingLayer::Normalize(Context& ctx, const LoadedBatch& batch, const Tensor& values) {
  const Tensor& bytes = batch.tops[0];
  if (!ctx.on_host()) return ops::NormalizePixels(ctx, bytes, *batch.scaling, values);
  // Not on OpenMP's threads: the next batch is being loaded, and they would spin for a core.
  normalizing_.Run(bytes.shape()[0], [&](Index row) {
    ops::NormalizePixels(ctx, bytes.Slice(row, 1), *batch.scaling, values.Slice(row, 1));
  });
}

std::optional<Index> PrefetchingLayer::CountSamples() {
  prefetcher_.reset();
  return source_->CountSamples();
}

void PrefetchingLayer::RewindAndStopAt(Index samples) {
  prefetcher_.reset();
  next_.start = 0;
  next_.end = samples;
  next_.size = std::min(next_.size, samples);
}

std::vector<std::uint64_t> PrefetchingLayer::SaveProgress() const {
  return {next_.sample_key.bits(), static_cast<std::uint64_t>(next_.start)};
}

void PrefetchingLayer::RestoreProgress(std::span<const std::uint64_t> counters) {
  if (counters.size() != 2 || counters[1] > INT64_MAX / 2) {
    throw ConfigError("the snapshot's position in the data was not saved by a layer of this type");
  }
  prefetcher_.reset();
  SetKey(RandomKey::FromBits(counters[0]));
  next_.start = static_cast<Index>(counters[1]);
}

}  // namespace caffe
