// The gradient of the weights as (dy transposed) times (the patches of x), a chunk of pixels at a
// time. Both are first copied to rows whose pitch suits the cache.
#include <algorithm>
#include <array>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"

namespace caffe::ops {
namespace {

class PatchProductRun {
 public:
  PatchProductRun(const Context& ctx, const ConvCall& call)
      : call_(call),
        problem_(call.problem),
        patches_(ctx, problem_, call.first),
        pixels_(call.second.count() / problem_.out_channels),
        rows_(problem_.out_channels / problem_.groups),
        columns_(call.result.count() / problem_.out_channels),
        threads_(ThreadsFor(CyclesOf(call))),
        scratch_(ctx.Allocate({threads_, kChunk * (SpreadPitch(rows_) + SpreadPitch(columns_))},
                              DataType::kFloat)) {}

  void Run(Context& ctx) const {
    const PlainSums sums(ctx, call_);
    const Index taps = TapsOf(problem_);
    if (taps == 1) {
      Sum(ctx, sums.data());
      return sums.Finish();
    }
    const Tensor by_tap = ctx.AllocateLike(sums.tensor());
    const Index channels = columns_ / taps;
    Sum(ctx, FloatsOf(by_tap));
    ForEachRange(problem_.out_channels, columns_, [&](IndexRange filters) {
      for (Index k = filters.first; k < filters.last; ++k) {
        TransposeMatrix(taps, channels, FloatsOf(by_tap) + k * columns_, channels,
                        sums.data() + k * columns_, taps);
      }
    });
    sums.Finish();
  }

 private:
  /// A chunk's share of a panel, and of the next rows of dy, fit the first-level cache.
  static constexpr Index kChunk = 24 * simd::kTileRows;
  static constexpr Index kBlockRows = 8 * simd::kTileRows;

  /// Writes the gradient as (filter, tap, channel).
  void Sum(const Context& ctx, float* sums) const {
    const Index size = call_.result.count();
    if (threads_ > 1 && pixels_ >= threads_ * std::max(rows_, columns_)) {
      const Tensor parts = ctx.Allocate({threads_, size}, DataType::kFloat);
      ForEachPart(threads_, [&](Index part) {
        SumBlock(part, IndexRange{0, pixels_}.Part(part, threads_), {0, rows_}, {0, columns_},
                 FloatsOf(parts) + part * size);
      });
      return AddParts(parts, sums);
    }
    const ProductGrid grid(rows_, columns_, threads_);
    ForEachPart(grid.parts(), [&](Index part) {
      if (grid.rows(part).size() <= 0 || grid.columns(part).size() <= 0) return;
      SumBlock(part, {0, pixels_}, grid.rows(part), grid.columns(part), sums);
    });
  }

  void SumBlock(Index thread, IndexRange pixels, IndexRange rows, IndexRange columns,
                float* sums) const {  // NOLINT(readability-non-const-parameter): Output writes it.
    const simd::Rows<float> a{FloatsOf(scratch_) + thread * scratch_.shape()[1],
                              SpreadPitch(rows.size())};
    const simd::Rows<float> b{a[kChunk], SpreadPitch(columns.size())};
    const Index one_run[] = {0};
    ForEachBlock(pixels, kChunk, [&](IndexRange chunk) {
      for (Index group = 0; group < problem_.groups; ++group) {
        CopyChunk(chunk, group, rows, columns, a, b);
        simd::Output output{.result = {sums, columns_}};
        if (chunk.first != pixels.first) output.residual = {sums, columns_};
        ForEachBlock(rows, kBlockRows, [&](IndexRange block) {
          simd::ActiveKernels().multiply({.a = a.data + (block.first - rows.first),
                                          .row_pitch = 1,
                                          .rows = block.size(),
                                          .run_offsets = one_run,
                                          .run_length = chunk.size(),
                                          .step = a.pitch,
                                          .b = {b.data, b.pitch},
                                          .columns = columns.size()},
                                         output.From(group * rows_ + block.first, columns.first));
        });
      }
    });
  }

  void CopyChunk(IndexRange chunk, Index group, IndexRange rows, IndexRange columns,
                 simd::Rows<float> a, simd::Rows<float> b) const {
    std::array<Index, kChunk> offsets;
    patches_.Locate(chunk, offsets.data());
    const float* const dy = FloatsOf(call_.second) + group * rows_ + rows.first;
    const float* const x = patches_.corner(group);
    const Index length = patches_.run_length();
    const Index first_run = columns.first / length;
    for (Index i = 0; i < chunk.size(); ++i) {
      std::copy_n(dy + (chunk.first + i) * problem_.out_channels, rows.size(), a[i]);
      float* to = b[i];
      for (Index run = first_run; run * length < columns.last; ++run) {
        const float* const from = x + offsets[i] + patches_.run_offsets()[run];
        to = std::copy(from + std::max<Index>(columns.first - run * length, 0),
                       from + std::min(columns.last - run * length, length), to);
      }
    }
  }

  const ConvCall& call_;
  const ConvProblem& problem_;
  Patches patches_;
  Index pixels_;
  /// The filters of one group, and the size of each.
  Index rows_;
  Index columns_;
  Index threads_;
  Tensor scratch_;
};

class HostPatchProductAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_patches"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (call.direction != ConvDirection::kWeightGradient) return "not a weight gradient";
    return std::nullopt;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    PatchProductRun(ctx, call).Run(ctx);
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& HostPatchProduct() {
  static const HostPatchProductAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
