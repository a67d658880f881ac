#include <algorithm>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/conv/fast_host/winograd.hpp"

namespace caffe::ops {
namespace {

/// For each point, the gradient of the filters' points is (the points of x, transposed) times (the
/// points of dy), summed over the tiles. Each chunk of tiles adds its share to the filters.
class WeightsByPoints {
 public:
  WeightsByPoints(const Context& ctx, const ConvCall& call, const HostTiling& tiling)
      : call_(call),
        tiling_(tiling),
        form_(tiling.form()),
        inputs_(call.problem.in_channels),
        outputs_(call.problem.out_channels),
        panels_(CeilDiv(outputs_, kernels_.panel)),
        filter_size_(form_.taps * form_.taps * kernels_.panel),
        threads_(ThreadsFor(CyclesOf(call))),
        x_(std::min(kChunk, tiling.count()), inputs_),
        dy_(std::min(kChunk, tiling.count()), outputs_),
        points_(ctx.Allocate({form_.points(), x_.point_pitch + dy_.point_pitch}, DataType::kFloat)),
        sum_pitch_(SpreadPitch(kBlockRows * kernels_.panel)),
        sums_(ctx.Allocate({threads_, form_.points(), sum_pitch_}, DataType::kFloat)),
        filters_(ctx.Allocate({panels_, inputs_, filter_size_}, DataType::kFloat)) {
    x_.data = FloatsOf(points_);
    dy_.data = x_.At(form_.points(), 0);
  }

  void Run(Context& ctx) const {
    const ProductGrid grid(inputs_, outputs_, threads_);
    ForEachBlock({0, tiling_.count()}, kChunk, [&](IndexRange chunk) {
      ForEachPart(threads_,
                  [&](Index part) { Transform(chunk.first, chunk.Part(part, threads_)); });
      ForEachPart(grid.parts(), [&](Index part) {
        const IndexRange columns = grid.columns(part);
        ForEachBlock(grid.rows(part), kBlockRows, [&](IndexRange rows) {
          for (Index column = columns.first; column < columns.last; column += kernels_.panel) {
            AddToFilters(part, chunk, rows, column);
          }
        });
      });
    });
    const PlainSums sums(ctx, call_);
    const Index length = call_.result.count() / outputs_;
    ForEachRange(panels_, inputs_ * filter_size_, [&](IndexRange range) {
      for (Index i = range.first; i < range.last; ++i) {
        const Index first = i * kernels_.panel;
        TransposeMatrix(length, std::min(kernels_.panel, outputs_ - first),
                        FloatsOf(filters_) + first * length, kernels_.panel,
                        sums.data() + first * length, length);
      }
    });
    sums.Finish();
  }

 private:
  static constexpr Index kChunk = 22 * simd::kTileRows;
  static constexpr Index kBlockRows = 11 * simd::kTileRows;

  void Transform(Index first_tile, IndexRange tiles) const {
    for (Index tile = tiles.first; tile < tiles.last; ++tile) {
      tiling_.TransformImage(FloatsOf(call_.first), tile, x_, tile - first_tile);
      tiling_.TransformGradient(FloatsOf(call_.second), tile, dy_, tile - first_tile);
    }
  }

  /// For some input channels, and the panel of output channels from `column` on.
  void AddToFilters(Index thread, IndexRange chunk, IndexRange rows, Index column) const {
    const Index panel = kernels_.panel;
    const Index one_run[] = {0};
    float* const sums = FloatsOf(sums_) + thread * form_.points() * sum_pitch_;
    for (Index point = 0; point < form_.points(); ++point) {
      kernels_.multiply({.a = x_.At(point, 0) + rows.first,
                         .row_pitch = 1,
                         .rows = rows.size(),
                         .run_offsets = one_run,
                         .run_length = chunk.size(),
                         .step = x_.tile_pitch,
                         .b = {dy_.At(point, 0) + column, dy_.tile_pitch},
                         .columns = std::min(panel, outputs_ - column)},
                        {.result = {sums + point * sum_pitch_, panel}});
    }
    float* const filters =
        FloatsOf(filters_) + (column / panel * inputs_ + rows.first) * filter_size_;
    if (chunk.first == 0) std::fill_n(filters, rows.size() * filter_size_, 0.0F);
    form_.restore_filters({sums, sum_pitch_}, rows.size(), filters);
  }

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  const ConvCall& call_;
  const HostTiling& tiling_;
  const simd::WinogradForm& form_;
  Index inputs_;
  Index outputs_;
  Index panels_;
  Index filter_size_;
  Index threads_;
  HostTiling::Points x_;
  HostTiling::Points dy_;
  Tensor points_;
  Index sum_pitch_;
  /// For each thread, (point, input channel, panel's columns).
  Tensor sums_;
  /// (panel, input channel, tap, panel's columns).
  Tensor filters_;
};

}  // namespace

void WeightGradientByPoints(Context& ctx, const ConvCall& call, const HostTiling& tiling) {
  WeightsByPoints(ctx, call, tiling).Run(ctx);
}

}  // namespace caffe::ops
