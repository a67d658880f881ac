#include <algorithm>

#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/winograd.hpp"

namespace caffe::ops {
namespace {

/// Works on a block of tiles at a time, and within it on a panel of output channels at a time, so
/// that no point goes out to memory.
class ImagesByPoints {
 public:
  ImagesByPoints(const Context& ctx, const ConvCall& call, const HostTiling& tiling)
      : call_(call),
        tiling_(tiling),
        form_(tiling.form()),
        inputs_(tiling.problem().in_channels),
        outputs_(tiling.problem().out_channels),
        // A row more keeps the points of a filter out of one set of the cache.
        filter_pitch_((inputs_ + 1) * kernels_.panel),
        threads_(ThreadsFor(CyclesOf(call))),
        filters_(ConvCache::Packed(call, &form_, [&] { return TransformFilters(ctx); })),
        block_size_(BlockSize()),
        sum_pitch_(SpreadPitch(block_size_ * kernels_.panel)),
        sums_(ctx.Allocate({threads_, form_.points(), sum_pitch_}, DataType::kFloat)),
        output_(OutputOf(call)) {}

  void Run(const Context& ctx) const {
    const IndexRange tiles{0, tiling_.count()};
    const bool shares_blocks = ProductGrid(tiles.size(), outputs_, threads_).splits_columns();
    HostTiling::Points points(block_size_, inputs_);
    const Index size = form_.points() * points.point_pitch;
    const Tensor scratch = ctx.Allocate({shares_blocks ? 1 : threads_, size}, DataType::kFloat);
    points.data = FloatsOf(scratch);
    if (shares_blocks) {
      return ForEachBlock(tiles, block_size_, [&](IndexRange block) { Share(block, points); });
    }
    ForEachPart(threads_, [&](Index part) {
      HostTiling::Points own = points;
      own.data += part * size;
      ForEachBlock(tiles.Part(part, threads_), block_size_, [&](IndexRange block) {
        Transform(block.first, {0, block.size()}, own);
        Mix(part, block.first, {0, block.size()}, {0, outputs_}, own);
      });
    });
  }

 private:
  /// Each block reads all the filters, so larger filters want larger blocks.
  Index BlockSize() const {
    constexpr Index kWeightsForATile = 25000;
    const Index wanted = std::clamp<Index>(filters_.count() / kWeightsForATile, 24, 132);
    return std::min(RoundUp(wanted, simd::kTileRows), tiling_.count());
  }

  /// (panel, point, input channel, panel's columns), and room for a point more.
  Tensor TransformFilters(const Context& ctx) const {
    const Index panel = kernels_.panel;
    const Index panels = CeilDiv(outputs_, panel);
    const Index filter_size = form_.taps * form_.taps * panel;
    Tensor filters = ctx.Allocate({panels * form_.points() + 1, filter_pitch_}, DataType::kFloat);
    const Tensor gathered = ctx.Allocate({threads_, inputs_, filter_size}, DataType::kFloat);
    ForEachPart(threads_, [&](Index part) {
      float* const taps = FloatsOf(gathered) + part * inputs_ * filter_size;
      const IndexRange share = IndexRange{0, panels}.Part(part, threads_);
      for (Index i = share.first; i < share.last; ++i) {
        GatherFilters(call_, 0, {i * panel, std::min((i + 1) * panel, outputs_)}, taps, filter_size,
                      panel);
        form_.transform_filters(
            taps, inputs_, {FloatsOf(filters) + i * form_.points() * filter_pitch_, filter_pitch_});
      }
    });
    return filters;
  }

  /// All threads work on one block.
  void Share(IndexRange block, const HostTiling::Points& points) const {
    ForEachPart(threads_, [&](Index part) {
      Transform(block.first, IndexRange{0, block.size()}.Part(part, threads_), points);
    });
    const ProductGrid grid(block.size(), outputs_, threads_);
    ForEachPart(grid.parts(), [&](Index part) {
      if (grid.rows(part).size() > 0) {
        Mix(part, block.first, grid.rows(part), grid.columns(part), points);
      }
    });
  }

  /// Slot 0 of `points` is for `first_tile`.
  void Transform(Index first_tile, IndexRange slots, const HostTiling::Points& points) const {
    const float* const x = FloatsOf(call_.first);
    for (Index slot = slots.first; slot < slots.last; ++slot) {
      tiling_.TransformImage(x, first_tile + slot, points, slot);
    }
  }

  void Mix(Index thread, Index first_tile, IndexRange slots, IndexRange columns,
           const HostTiling::Points& points) const {
    const Index panel = kernels_.panel;
    const Index one_run[] = {0};
    float* const sums = FloatsOf(sums_) + thread * form_.points() * sum_pitch_;
    simd::Product product{
        .row_pitch = points.tile_pitch,
        .rows = slots.size(),
        .run_offsets = one_run,
        .run_length = inputs_,
        .b = {FloatsOf(filters_) + columns.first / panel * form_.points() * filter_pitch_, panel},
        .panel_pitch = filter_pitch_};
    for (Index column = columns.first; column < columns.last; column += panel) {
      product.columns = std::min(panel, columns.last - column);
      for (Index point = 0; point < form_.points(); ++point, product.b.data += filter_pitch_) {
        product.a = points.At(point, slots.first);
        kernels_.multiply(product, {.result = {sums + point * sum_pitch_, panel}});
      }
      const simd::Output output = output_.From(0, column);
      for (Index i = 0; i < slots.size(); ++i) {
        tiling_.RestoreImage({sums + i * panel, sum_pitch_}, product.columns,
                             first_tile + slots.first + i, output);
      }
    }
  }

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  const ConvCall& call_;
  const HostTiling& tiling_;
  const simd::WinogradForm& form_;
  Index inputs_;
  Index outputs_;
  Index filter_pitch_;
  Index threads_;
  Tensor filters_;
  Index block_size_;
  Index sum_pitch_;
  /// For each thread, (point, tile, panel's columns).
  Tensor sums_;
  simd::Output output_;
};

}  // namespace

void ConvolveByPoints(const Context& ctx, const ConvCall& call, const HostTiling& tiling) {
  ImagesByPoints(ctx, call, tiling).Run(ctx);
}

}  // namespace caffe::ops
