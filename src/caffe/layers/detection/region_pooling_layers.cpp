#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/detect/region_pool.hpp"

namespace caffe {
namespace {

/// Pools the first bottom over a grid of cells in each region of the second, whose rows are image,
/// left, top, right and bottom. The regions are read on the host, and their gradient is zero.
class RegionPoolingLayer : public BuiltinLayer {
 public:
  void Reshape(Blobs bottom, Blobs top) final {
    const Shape& regions = bottom[1].shape();
    RequirePlanes(bottom[0].shape(), "the first bottom");
    RequireRegions(regions);
    top[0].Reshape({regions[0], ChannelsFor(bottom[0].shape()[1]), grid_.rows, grid_.columns});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) final {
    format_ = ChannelsLast(bottom[0].data().format(ctx).type);
    const Tensor x = bottom[0].data().Read(ctx, format_);
    const Tensor cells = ops::LocateCells(ctx, grid_, bottom[1].data().ReadHost(), x.shape());
    Tensor winners;
    if (ctx.backward_follows && grid_.method == ops::RegionPooling::kMaximum) {
      winners = ctx.Allocate(top[0].shape(), ChannelsLast(DataType::kInt32));
    }
    ops::PoolRegions(ctx, grid_, cells, x, top[0].data().Write(ctx, format_), winners);
    if (!ctx.backward_follows) return;
    Save(kCells, cells);
    Save(kWinners, winners);
    pooled_ = {x.shape(), top[0].shape()};
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final {
    if (propagate_down[1]) bottom[1].diff().SetZero();
    if (!propagate_down[0]) return;
    if (pooled_ != std::pair(bottom[0].shape(), top[0].shape())) {
      throw ConfigError("backward needs a forward pass with the present shapes before it");
    }
    const Tensor dy = top[0].diff().Read(ctx, format_);
    ops::PoolRegionsGradient(ctx, grid_, saved(kCells), saved(kWinners), dy,
                             bottom[0].diff().Write(ctx, format_));
  }

 protected:
  RegionPoolingLayer(LayerBase& owner, const ops::RegionGrid& grid)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(2),
                             .first_bottom_without_gradient = 1,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}),
        grid_(grid) {
    PositiveSetting("spatial_scale", grid.scale);
  }

 private:
  enum Slot { kCells, kWinners };

  /// The top's channels.
  virtual Index ChannelsFor(Index bottom_channels) const = 0;

  ops::RegionGrid grid_;
  Format format_{};
  /// The shapes of the first bottom and the top that the saved tensors are for.
  std::pair<Shape, Shape> pooled_;
};

/// Each cell gives its maximum in each channel.
class ROIPoolingLayer final : public RegionPoolingLayer {
 public:
  explicit ROIPoolingLayer(LayerBase& owner)
      : RegionPoolingLayer(owner, GridFor(owner.layer_param().roi_pooling_param())) {}

 private:
  static ops::RegionGrid GridFor(const ROIPoolingParameter& given) {
    PositiveSetting("pooled_h", given.pooled_h());
    PositiveSetting("pooled_w", given.pooled_w());
    return {ops::RegionPooling::kMaximum, given.pooled_h(), given.pooled_w(),
            given.spatial_scale()};
  }

  Index ChannelsFor(Index bottom_channels) const override { return bottom_channels; }
};

/// Cell (i, j) gives, in channel k, its mean in channel (k * group_size + i) * group_size + j.
class PSROIPoolingLayer final : public RegionPoolingLayer {
 public:
  explicit PSROIPoolingLayer(LayerBase& owner)
      : RegionPoolingLayer(owner, GridFor(owner.layer_param().psroi_pooling_param())) {}

 private:
  static ops::RegionGrid GridFor(const PSROIPoolingParameter& given) {
    PositiveSetting("output_dim", given.output_dim());
    PositiveSetting("group_size", given.group_size());
    return {ops::RegionPooling::kPositionSensitive, given.group_size(), given.group_size(),
            given.spatial_scale()};
  }

  Index ChannelsFor(Index bottom_channels) const override {
    const PSROIPoolingParameter& given = settings().psroi_pooling_param();
    const Shape needed{given.output_dim(), given.group_size(), given.group_size()};
    if (bottom_channels == needed.count()) return given.output_dim();
    throw ConfigError("the first bottom has {} channels, but output_dim and group_size need {}",
                      bottom_channels, needed);
  }
};

CAFFE_REGISTER_LAYER(ROIPooling, ROIPoolingLayer);
CAFFE_REGISTER_LAYER(PSROIPooling, PSROIPoolingLayer);

}  // namespace
}  // namespace caffe
