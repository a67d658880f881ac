#include <algorithm>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/detect/region_align.hpp"

namespace caffe {
namespace {

/// `given` is either kind of settings.
ops::AlignedGrid GridOfCells(ops::RegionSampling sampling, const auto& given) {
  PositiveSetting("pooled_h", given.pooled_h());
  PositiveSetting("pooled_w", given.pooled_w());
  return {sampling, given.pooled_h(), given.pooled_w(),
          PositiveSetting("spatial_scale", given.spatial_scale())};
}

ops::AlignedGrid AlignedGridOf(const LayerParameter& layer) {
  using enum ops::RegionSampling;
  if (layer.has_roi_align_param() == layer.has_roi_pooling_param()) {
    throw ConfigError(
        "needs either roi_align_param, for Mask R-CNN's means of cells, or roi_pooling_param, for "
        "Cascade R-CNN's samples at their corners");
  }
  if (layer.has_roi_pooling_param()) {
    ops::AlignedGrid grid = GridOfCells(kCorners, layer.roi_pooling_param());
    ++grid.rows;
    ++grid.columns;
    grid.padding = layer.roi_pooling_param().pad_ratio();
    return grid;
  }
  const ROIAlignParameter& given = layer.roi_align_param();
  ops::AlignedGrid grid = GridOfCells(given.aligned() ? kAlignedCells : kCells, given);
  grid.samples = std::max(given.sampling_ratio(), 0);
  if (grid.samples > ops::AlignedGrid::kMostSamples) {
    throw ConfigError("sampling_ratio is {}, but must be at most {}", grid.samples,
                      ops::AlignedGrid::kMostSamples);
  }
  return grid;
}

/// Samples the first bottom bilinearly on a grid over each region of the second, whose rows are
/// image, left, top, right and bottom. The regions' gradient is zero.
class ROIAlignLayer final : public BuiltinLayer {
 public:
  explicit ROIAlignLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(2),
                             .first_bottom_without_gradient = 1,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}),
        grid_(AlignedGridOf(settings())) {}

  void Reshape(Blobs bottom, Blobs top) override {
    RequirePlanes(bottom[0].shape(), "the first bottom");
    RequireRegions(bottom[1].shape());
    top[0].Reshape({bottom[1].shape()[0], bottom[0].shape()[1], grid_.rows, grid_.columns});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Format format = ChannelsLast(bottom[0].data().format(ctx).type);
    const Tensor x = bottom[0].data().Read(ctx, format);
    const Tensor places = ops::PlaceSamples(ctx, grid_, bottom[1].data().Read(ctx), x.shape()[0]);
    ops::AlignRegions(ctx, grid_, places, x, top[0].data().Write(ctx, format));
    if (ctx.backward_follows) Save(0, places);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (propagate_down[1]) bottom[1].diff().SetZero();
    if (!propagate_down[0]) return;
    const Format format = ChannelsLast(top[0].diff().format(ctx).type);
    const Tensor dy = top[0].diff().Read(ctx, format);
    ops::AlignRegionsGradient(ctx, grid_, saved(0), dy, bottom[0].diff().Write(ctx, format));
  }

 private:
  ops::AlignedGrid grid_;
};

CAFFE_REGISTER_LAYER(ROIAlign, ROIAlignLayer);

}  // namespace
}  // namespace caffe
