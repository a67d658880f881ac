#include <cstdint>
#include <vector>

#include "caffe/core/transfer.hpp"
#include "caffe/graph/ops/pooling.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/layers/vision/pooling_windows.hpp"
#include "caffe/ops/copy/join.hpp"

namespace caffe {
namespace {

/// Spatial pyramid pooling: level i pools each channel into 2^i by 2^i bins, and a sample's levels
/// are flattened and joined. A pyramid of one level keeps its four axes.
class SPPLayer final : public BuiltinLayer {
 public:
  explicit SPPLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {
    constexpr std::uint32_t kTallest = 16;  // One more level would not fit in a blob.
    const std::uint32_t height = settings().spp_param().pyramid_height();
    if (height < 1 || height > kTallest) {
      throw ConfigError("spp_param.pyramid_height is {}, but must be from 1 to {}", height,
                        kTallest);
    }
    levels_.resize(height);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    RequirePlanes(shape);
    Index features = 0;
    for (int i = 0; i < height(); ++i) {
      const ops::PoolProblem problem = WithContext(fmt::format("pyramid level {}", i), [&] {
        return PoolProblemFor(LevelSettings(shape, Index{1} << i), phase(), shape);
      });
      levels_[i] = {problem, PooledShape(problem, shape), features};
      features += levels_[i].shape.count(1);
    }
    joined_shape_ = {shape[0], features};
    top[0].Reshape(height() == 1 ? levels_[0].shape : joined_shape_);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = ChannelsLast(bottom[0].data().format(ctx).type);
    const Tensor x = bottom[0].data().Read(ctx, format_);
    std::vector<ops::Part> parts;
    for (int i = 0; i < height(); ++i) {
      const Level& level = levels_[i];
      Tensor record;
      ops::PoolChoice choice;
      if (ctx.backward_follows && level.problem.chooses()) choice.record = &record;
      if (level.problem.method == ops::PoolMethod::kStochastic) choice.key = NextRandomKey();
      const Tensor pooled = ctx.Allocate(level.shape, format_);
      ops::Pool(ctx, level.problem, x, pooled, choice);
      if (ctx.backward_follows) Save(i, record);
      parts.push_back(level.AsPart(InFormat(ctx, pooled, RowMajor(ctx.real_type()))));
    }
    ops::CopyParts(ctx, ops::Towards::kWhole, 1, parts,
                   top[0].data().Write(ctx).Reshaped(joined_shape_));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor dy = top[0].diff().Read(ctx).Reshaped(joined_shape_);
    const Tensor dx = bottom[0].diff().Write(ctx, format_);
    for (int i = 0; i < height(); ++i) {
      const Level& level = levels_[i];
      graph::RequirePoolGradient(level.problem);
      const Tensor share = ctx.Allocate(level.shape, ctx.real_type());
      const ops::Part part = level.AsPart(share);
      ops::CopyParts(ctx, ops::Towards::kParts, 1, {&part, 1}, dy);
      ops::PoolGradient(ctx, level.problem, saved(i), InFormat(ctx, share, format_),
                        {dx, /*add=*/i > 0});
    }
  }

 private:
  struct Level {
    ops::Part AsPart(const Tensor& row_major) const {
      return {row_major.Reshaped({shape[0], shape.count(1)}), first_feature};
    }

    ops::PoolProblem problem;
    Shape shape;
    Index first_feature = 0;
  };

  int height() const { return static_cast<int>(levels_.size()); }

  /// Windows that tile the image in `bins` by `bins`, with what they overshoot padded on both
  /// sides.
  PoolingParameter LevelSettings(const Shape& shape, Index bins) const {
    PoolingParameter level;
    level.set_pool(static_cast<PoolingParameter::PoolMethod>(settings().spp_param().pool()));
    const auto window = [&](int axis) { return CeilDiv(shape[axis], bins); };
    const auto pad = [&](int axis) { return (window(axis) * bins - shape[axis] + 1) / 2; };
    level.set_kernel_h(static_cast<std::uint32_t>(window(2)));
    level.set_kernel_w(static_cast<std::uint32_t>(window(3)));
    level.set_stride_h(level.kernel_h());
    level.set_stride_w(level.kernel_w());
    level.set_pad_h(static_cast<std::uint32_t>(pad(2)));
    level.set_pad_w(static_cast<std::uint32_t>(pad(3)));
    return level;
  }

  std::vector<Level> levels_;
  Shape joined_shape_;
  Format format_{};
};

CAFFE_REGISTER_LAYER(SPP, SPPLayer);

}  // namespace
}  // namespace caffe
